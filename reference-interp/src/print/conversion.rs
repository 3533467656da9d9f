//! One conversion specification: what it takes, and the text that it makes of it.

use super::digits::Decimal;
use crate::decode_float;
use assay_ir::{FloatFormat, ScalarType};

#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    is_left: bool,
    /// What goes before a signed number that is not negative.
    plus: &'static str,
    is_alternative: bool,
    pads_with_zeros: bool,
    width: usize,
    precision: Option<usize>,
    /// 1 for a scalar.
    count: u32,
    /// What the length modifier says.
    bits: Option<u32>,
    letter: u8,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    Integer,
    Float,
    Character,
    String,
    Pointer,
}

fn take_while<'a>(rest: &mut &'a [u8], set: &[u8]) -> &'a [u8] {
    let length = rest.iter().take_while(|byte| set.contains(byte)).count();
    rest.split_off(..length).unwrap_or_default()
}

fn take_number(rest: &mut &[u8]) -> usize {
    let digits = take_while(rest, b"0123456789").iter().map(|digit| usize::from(digit - b'0'));
    digits.fold(0, |number, digit| number.saturating_mul(10).saturating_add(digit))
}

/// The number after this byte, if the byte comes next.
fn take_marked(rest: &mut &[u8], mark: u8) -> Option<usize> {
    *rest = rest.strip_prefix(&[mark])?;
    Some(take_number(rest))
}

impl Conversion {
    /// From what follows the `%`. The error is why the behaviour is undefined.
    pub fn parse(mut rest: &[u8]) -> Result<Self, &'static str> {
        const INVALID: &str = "is no conversion that OpenCL has";
        let flags = take_while(&mut rest, b"-+ #0");
        let (width, precision) = (take_number(&mut rest), take_marked(&mut rest, b'.'));
        let count = match take_marked(&mut rest, b'v') {
            None => 1,
            Some(count @ (2 | 3 | 4 | 8 | 16)) => count as u32,
            Some(_) => return Err(INVALID),
        };
        let bits = match take_while(&mut rest, b"hl") {
            b"" if count == 1 => None,
            b"hh" => Some(8),
            b"h" => Some(16),
            b"hl" if count > 1 => Some(32),
            b"l" => Some(64),
            _ => return Err(INVALID),
        };
        let &[letter] = rest else { return Err(INVALID) };
        let has = |flag| flags.contains(&flag);
        let this = Self {
            is_left: has(b'-'),
            plus: if has(b'+') { "+" } else { &" "[..has(b' ').into()] },
            is_alternative: has(b'#'),
            pads_with_zeros: has(b'0'),
            width,
            precision,
            count,
            bits,
            letter,
        };
        let is_plain = bits.is_none() && !this.is_alternative && !this.pads_with_zeros;
        let is_defined = match letter {
            b'd' | b'i' | b'u' => !this.is_alternative,
            b'o' | b'x' | b'X' => true,
            _ if this.takes() == Takes::Float => bits.is_none() || count > 1 && bits != Some(8),
            b's' => is_plain,
            b'c' | b'p' => is_plain && precision.is_none(),
            _ => false,
        };
        is_defined.then_some(this).ok_or(INVALID)
    }

    pub fn takes(self) -> Takes {
        match self.letter.to_ascii_lowercase() {
            b'a' | b'e' | b'f' | b'g' => Takes::Float,
            b'c' => Takes::Character,
            b's' => Takes::String,
            b'p' => Takes::Pointer,
            _ => Takes::Integer,
        }
    }

    pub fn longest_field(self) -> usize {
        self.width.max(self.precision.filter(|_| self.letter != b's').unwrap_or(0))
    }

    /// A narrow scalar comes promoted, and a vector as it is.
    pub fn suits(self, ty: ScalarType, count: u32) -> bool {
        let is_sized = match (count, ty) {
            (1, ScalarType::Float(format)) => format.bits() >= 32,
            (1, _) => ty.bits() == self.bits.unwrap_or(32).max(32),
            _ => Some(ty.bits()) == self.bits,
        };
        let is_of_class = match ty {
            ScalarType::Int { .. } => matches!(self.takes(), Takes::Integer | Takes::Character),
            ScalarType::Float(format) => self.takes() == Takes::Float && format.is_ieee(),
            ScalarType::Bool => false,
        };
        count == self.count && is_sized && is_of_class
    }

    /// `bytes` end with their first null, if they have one.
    pub fn string(self, bytes: &[u8]) -> Result<Vec<u8>, &'static str> {
        let most = self.precision.unwrap_or(usize::MAX);
        let text = match bytes.strip_suffix(&[0]) {
            Some(text) => &text[..most.min(text.len())],
            None => bytes.get(..most).ok_or("is given a string with no null")?,
        };
        Ok(self.field("", text, false))
    }

    /// The text of one component, and whether no other is allowed.
    pub fn number(self, ty: ScalarType, bits: u64) -> (Vec<u8>, bool) {
        let (mut text, is_exact) = match ty {
            ScalarType::Float(format) => self.float(format, bits),
            // A device may well hand its text on as a C string.
            _ if self.letter == b'c' => (self.field("", &[bits as u8], false), bits as u8 != 0),
            _ => (self.integer(bits), true),
        };
        if self.letter.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        (text, is_exact)
    }

    fn integer(self, bits: u64) -> Vec<u8> {
        let spare = 64 - self.bits.unwrap_or(32);
        let (signed, unsigned) = ((bits << spare) as i64 >> spare, bits << spare >> spare);
        let (prefix, digits) = match self.letter {
            b'd' | b'i' => {
                (if signed < 0 { "-" } else { self.plus }, signed.unsigned_abs().to_string())
            }
            b'u' => ("", unsigned.to_string()),
            b'o' => ("", format!("{unsigned:o}")),
            _ => (
                if self.is_alternative && unsigned != 0 { "0x" } else { "" },
                format!("{unsigned:x}"),
            ),
        };
        let digits = digits.trim_start_matches('0');
        let leads_with_zero = self.letter == b'o' && self.is_alternative;
        let least = self.precision.unwrap_or(1).max(digits.len() + usize::from(leads_with_zero));
        let zeros = self.pads_with_zeros && self.precision.is_none();
        self.field(prefix, format!("{digits:0>least$}").as_bytes(), zeros)
    }

    /// Nothing says which way digits are rounded, how infinities, NaNs and `%a` are spelled, or that a
    /// subnormal survives its promotion.
    fn float(self, format: FloatFormat, bits: u64) -> (Vec<u8>, bool) {
        let number = decode_float(format, bits);
        let sign = if number.is_sign_negative() { "-" } else { self.plus };
        let exponent = bits >> format.fraction_bits() & ((1 << format.exponent_bits()) - 1);
        if !number.is_finite() {
            return (
                self.field(sign, number.abs().to_string().to_lowercase().as_bytes(), false),
                false,
            );
        }
        let (decimal, precision) = (Decimal::of(number.abs()), self.precision.unwrap_or(6));
        let (text, is_exact) = match self.letter.to_ascii_lowercase() {
            b'f' => decimal.fixed(precision, self.is_alternative),
            b'e' => decimal.scientific(precision, self.is_alternative),
            b'g' => decimal.general(precision.max(1), self.is_alternative),
            _ => ("0x?p?".into(), false),
        };
        let is_normal = exponent != 0 || number == 0.0;
        (self.field(sign, text.as_bytes(), self.pads_with_zeros), is_exact && is_normal)
    }

    fn field(self, prefix: &str, body: &[u8], zeros: bool) -> Vec<u8> {
        let (prefix, room) =
            (prefix.as_bytes(), self.width.saturating_sub(prefix.len() + body.len()));
        match (self.is_left, zeros) {
            (true, _) => [prefix, body, &b" ".repeat(room)].concat(),
            (false, true) => [prefix, &b"0".repeat(room), body].concat(),
            (false, false) => [&b" ".repeat(room), prefix, body].concat(),
        }
    }
}
