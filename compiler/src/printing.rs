//! The host's half of `printf`: from the records that the device stored to text.
//!
//! A record that does not fit its format gives some text all the same.

/// The words that the device's buffer holds, and the bytes that the host makes of them. More is lost.
const CAPACITY: usize = 1 << 20;
const WIDEST_FIELD: usize = 4096;

#[derive(Default)]
pub struct PrintBuffer {
    /// The index of a format, and each scalar of its arguments.
    records: Vec<(u64, Vec<u64>)>,
    words: usize,
}

impl PrintBuffer {
    pub fn store(&mut self, format: u64, arguments: Vec<u64>) {
        self.words = self.words.saturating_add(1 + arguments.len());
        if self.words <= CAPACITY {
            self.records.push((format, arguments));
        }
    }

    pub fn text(&self, strings: &[Vec<u8>]) -> Vec<u8> {
        let string = |index: u64| strings.get(index as usize).map_or(&[][..], Vec::as_slice);
        let mut text = Vec::new();
        for (format, arguments) in &self.records {
            let (mut bytes, mut arguments) =
                (string(*format).iter().copied(), arguments.iter().copied());
            while let Some(byte) = bytes.next().filter(|_| text.len() < CAPACITY) {
                match (byte == b'%').then(|| Spec::read(&mut bytes)).filter(|it| it.kind != b'%') {
                    None => text.push(byte),
                    Some(spec) => {
                        let words = arguments.by_ref().take(spec.lanes.max(1));
                        let fields =
                            Vec::from_iter(words.map(|word| spec.show(word, string(word))));
                        text.extend(fields.join(&b','));
                    }
                }
            }
        }
        text
    }
}

#[derive(Default)]
struct Spec {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
    lanes: usize,
    length: Vec<u8>,
    kind: u8,
}

impl Spec {
    fn read(bytes: &mut impl Iterator<Item = u8>) -> Self {
        let (mut spec, mut place) = (Self::default(), b'%');
        for byte in bytes {
            let grown = |old: usize| (old * 10 + usize::from(byte - b'0')).min(WIDEST_FIELD);
            match (byte, place) {
                (b'-' | b'+' | b' ' | b'#' | b'0', b'%') if spec.width == 0 => {
                    spec.flags.push(byte)
                }
                (b'0'..=b'9', b'%') => spec.width = grown(spec.width),
                (b'0'..=b'9', b'.') => spec.precision = spec.precision.map(grown),
                (b'0'..=b'9', _) => spec.lanes = grown(spec.lanes),
                (b'.', _) => (spec.precision, place) = (Some(0), byte),
                (b'v', _) => place = byte,
                (b'h' | b'l', _) => spec.length.push(byte),
                _ => return Self { kind: byte, ..spec },
            }
        }
        spec
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn show(&self, word: u64, string: &[u8]) -> Vec<u8> {
        let mut field = match self.kind {
            b'c' => vec![word as u8],
            b's' => string.iter().copied().take(self.precision.unwrap_or(usize::MAX)).collect(),
            b'p' => format!("{word:#x}").into(),
            b'd' | b'i' | b'o' | b'u' | b'x' => self.whole(word).into(),
            b'X' => self.whole(word).to_uppercase().into(),
            b'A'..=b'Z' => self.real(f64::from_bits(word)).to_uppercase().into(),
            _ => self.real(f64::from_bits(word)).into(),
        };
        let (spaces, at) =
            (self.width.saturating_sub(field.len()), if self.has(b'-') { field.len() } else { 0 });
        field.splice(at..at, vec![b' '; spaces]);
        field
    }

    fn sign(&self, is_negative: bool) -> String {
        let flag = [b'+', b' '].into_iter().find(|&flag| self.has(flag)).map(char::from);
        String::from_iter(is_negative.then_some('-').or(flag))
    }

    /// What a field with this prefix must fill with zeros.
    fn filled(&self, prefix: &str) -> usize {
        if self.has(b'0') && !self.has(b'-') { self.width.saturating_sub(prefix.len()) } else { 0 }
    }

    fn whole(&self, word: u64) -> String {
        let (signed, unsigned) = match &self.length[..] {
            b"hh" => ((word as i8).into(), (word as u8).into()),
            b"h" => ((word as i16).into(), (word as u16).into()),
            b"l" => (word as i64, word),
            _ => ((word as i32).into(), u64::from(word as u32)),
        };
        let (prefix, mut digits) = match self.kind {
            b'u' => (String::new(), format!("{unsigned}")),
            b'o' => (String::new(), format!("{unsigned:o}")),
            b'x' | b'X' => {
                ("0x".repeat((self.has(b'#') && unsigned > 0).into()), format!("{unsigned:x}"))
            }
            _ => (self.sign(signed < 0), format!("{}", signed.unsigned_abs())),
        };
        if unsigned == 0 && self.precision == Some(0) {
            digits.clear();
        }
        if self.kind == b'o' && self.has(b'#') && !digits.starts_with('0') {
            digits.insert(0, '0');
        }
        format!("{prefix}{digits:0>0$}", self.precision.unwrap_or(self.filled(&prefix)))
    }

    fn real(&self, number: f64) -> String {
        let (sign, size, wanted) =
            (self.sign(number.is_sign_negative()), number.abs(), self.precision.unwrap_or(6));
        if !size.is_finite() {
            return sign + if size.is_nan() { "nan" } else { "inf" };
        }
        let exponential = |places: usize| {
            let text = format!("{size:.places$e}");
            let (digits, power) = text.split_once('e').unwrap_or_default();
            (digits.to_owned(), power.parse::<i64>().ok())
        };
        let (mut digits, power) = match self.kind.to_ascii_lowercase() {
            b'f' => (format!("{size:.wanted$}"), None),
            b'g' => match exponential(wanted.max(1) - 1) {
                (_, Some(power @ -4..)) if power < wanted.max(1) as i64 => {
                    (format!("{size:.0$}", (wanted.max(1) as i64 - 1 - power) as usize), None)
                }
                large => large,
            },
            _ => exponential(wanted),
        };
        match (self.has(b'#'), digits.contains('.')) {
            (true, false) => digits.push('.'),
            (false, true) if self.kind.eq_ignore_ascii_case(&b'g') => {
                digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
            }
            _ => {}
        }
        digits.extend(
            power.map(|power| format!("e{}{:02}", if power < 0 { '-' } else { '+' }, power.abs())),
        );
        format!("{sign}{digits:0>0$}", self.filled(&sign))
    }
}
