//! The styles of a float, from all its decimal digits. Each says whether it shows them all. One that
//! does not is cut off, which is one way to round.

/// No f64 has more significant digits.
const MOST_DIGITS: usize = 767;

pub struct Decimal {
    /// With no zero at either end, so none for 0.
    digits: Vec<u8>,
    /// The power of ten of the first.
    exponent: isize,
}

impl Decimal {
    /// The number is finite, and not negative.
    pub fn of(number: f64) -> Self {
        let text = format!("{number:.MOST_DIGITS$e}");
        let (digits, exponent) = text.split_once('e').unwrap_or_default();
        let digits = digits.replace('.', "").trim_end_matches('0').into();
        Self { digits, exponent: exponent.parse().unwrap_or(0) }
    }

    /// The digits after the point that it takes to show the number, if the first has this power.
    fn places(&self, exponent: isize) -> usize {
        (self.digits.len() as isize - 1 - exponent).max(0) as usize
    }

    fn with_point(&self, exponent: isize, places: usize, keeps_point: bool) -> (String, bool) {
        let digit = |power: isize| {
            let found = usize::try_from(exponent - power).ok().and_then(|at| self.digits.get(at));
            char::from(*found.unwrap_or(&b'0'))
        };
        let mut text: String = (0..=exponent.max(0)).rev().map(digit).collect();
        text.extend((places > 0 || keeps_point).then_some('.'));
        text.extend((1..=places as isize).map(|place| digit(-place)));
        (text, self.places(exponent) <= places)
    }

    pub fn fixed(&self, places: usize, keeps_point: bool) -> (String, bool) {
        self.with_point(self.exponent, places, keeps_point)
    }

    pub fn scientific(&self, places: usize, keeps_point: bool) -> (String, bool) {
        let (text, is_exact) = self.with_point(0, places, keeps_point);
        (format!("{text}e{:+03}", self.exponent), is_exact)
    }

    pub fn general(&self, significant: usize, keeps_zeros: bool) -> (String, bool) {
        let places = |exponent: isize| {
            let most = (significant as isize - 1 - exponent) as usize;
            if keeps_zeros { most } else { most.min(self.places(exponent)) }
        };
        match (-4..significant as isize).contains(&self.exponent) {
            true => self.fixed(places(self.exponent), keeps_zeros),
            false => self.scientific(places(0), keeps_zeros),
        }
    }
}
