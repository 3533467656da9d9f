//! `printf`, in the kernel and in the functions that it calls. Each text is exact.

use crate::{config::link as config, dice::Dice, program::Generator, shape::Shape, values::Domain};
use assay_ir::{Build, FloatFormat, Op, ScalarType, ValueId};
use assay_reference::encode_float;

const WORDS: [&str; 8] = ["", " ", "a", "x=", ", ", "100%% ", "\\n", "\t\"b\" "];
const LITERALS: [&str; 4] = ["", "s", "two words", "%d"];

/// Floats that every type holds, and that need no rounding at [`DIGITS`] or more, in any style.
const QUARTERS: [f64; 10] = [0.0, -0.0, 1.0, -1.0, 0.25, -2.5, 7.75, 10.0, 100.0, -512.0];
const DIGITS: u32 = 3;

/// A format, and what it takes.
#[derive(Default)]
struct Call {
    format: String,
    args: Vec<Argument>,
}

enum Argument {
    Number(ValueId),
    Literal(&'static str),
}

impl Generator<'_> {
    pub(super) fn print_check(&mut self) -> Option<String> {
        // Every check of a case has the same printer, so that its text has an order.
        let (index, last) = (self.flat_index(), u64::from(self.grid.invocations() - 1));
        let prints = match self.dice.chance(config::SEVERAL_PRINTERS) {
            true => self.compare_with(Op::ULessThan, index, 3),
            false => self.compare_with(Op::IEqual, index, last / 2),
        };
        let calls = Vec::from_iter((0..self.dice.within(2..=3)).map(|_| self.draw_call()));
        self.when(prints, |g| {
            for (index, call) in calls.iter().enumerate() {
                let numbers = call.args.iter().filter_map(|arg| match *arg {
                    Argument::Number(value) => Some(value),
                    Argument::Literal(_) => None,
                });
                let numbers = Vec::from_iter(numbers);
                let status = match index == 1 || g.dice.coin() {
                    true => g.outline(&numbers, |g, numbers| Some(g.print(call, numbers))),
                    false => g.print(call, &numbers),
                };
                if g.dice.chance(config::STATUS_IS_STORED) {
                    g.output(status);
                }
            }
        });
        Some("printf".to_owned())
    }

    fn print(&mut self, call: &Call, mut numbers: &[ValueId]) -> ValueId {
        let mut args = vec![self.module.add_string(call.format.as_bytes())];
        for arg in &call.args {
            args.extend(match arg {
                Argument::Number(_) => numbers.split_off_first().copied(),
                Argument::Literal(text) => Some(self.module.add_string(text.as_bytes())),
            });
        }
        self.op(Op::ClPrintf, Shape::U32, &args)
    }

    fn draw_call(&mut self) -> Call {
        let mut call = Call::default();
        for _ in 0..self.dice.weighted(config::CONVERSIONS) {
            call.format += self.dice.pick(&WORDS);
            let (conversion, arg) = match self.dice.below(10) {
                0 => {
                    (self.options("-", Some(0)) + "s", Argument::Literal(self.dice.pick(&LITERALS)))
                }
                1 => (self.options("-", None) + "c", Argument::Number(self.character())),
                2..=4 => self.float_conversion(),
                _ => self.integer_conversion(),
            };
            call.format += &format!("%{conversion}");
            call.args.push(arg);
        }
        call.format += self.dice.pick(&["\n", ".\n", ";"]);
        call
    }

    /// Some of these flags, perhaps a width, and perhaps a precision of at least so much.
    fn options(&mut self, flags: &str, least: Option<u32>) -> String {
        let mut text =
            String::from_iter(flags.chars().filter(|_| self.dice.chance(config::OPTION)));
        if self.dice.chance(config::OPTION) {
            text += &self.dice.within(1..=14).to_string();
        }
        if let Some(least) = least.filter(|_| self.dice.chance(config::OPTION)) {
            text += &format!(".{}", least + self.dice.within(0..=6));
        }
        text
    }

    fn character(&mut self) -> ValueId {
        let offset = self.draw_input(Shape::U32, Domain::Below(26));
        // Only its low byte counts.
        let first = self.dice.pick(&[0x41, 0x61, 0x161]);
        self.with_constant(Op::IAdd, offset, first)
    }

    /// The vector specifier and the length modifier of a vector.
    fn vector_of(&mut self, scalar: ScalarType) -> Option<(String, Shape)> {
        let count =
            self.dice.pick_where(&[2, 3, 4, 8, 16], |count| self.support.has_count(count))?;
        let length = ["hh", "h", "hl", "l"][scalar.bytes().ilog2() as usize];
        self.dice
            .chance(config::VECTOR)
            .then(|| (format!("v{count}{length}"), Shape::vector(scalar, count)))
    }

    fn integer_conversion(&mut self) -> (String, Argument) {
        let (letter, scalar) = (self.dice.pick(b"diouxX"), self.swarm.int(&mut self.dice));
        let options = self.options(if b"diu".contains(&letter) { "-+ 0" } else { "-#0" }, Some(0));
        let (length, shape) = self.vector_of(scalar).unwrap_or_else(|| {
            let promoted = Shape::scalar(ScalarType::unsigned(scalar.bits().max(32)));
            (["hh", "h", "", "l"][scalar.bytes().ilog2() as usize].into(), promoted)
        });
        (
            format!("{options}{length}{}", char::from(letter)),
            Argument::Number(self.draw_input(shape, Domain::Any)),
        )
    }

    fn float_conversion(&mut self) -> (String, Argument) {
        let offered = |format| self.support.has_type(ScalarType::Float(format));
        let has_doubles = offered(FloatFormat::F64);
        let format = self.dice.pick_where(&FloatFormat::IEEE, offered).unwrap_or(FloatFormat::F32);
        let (length, shape) = self.vector_of(ScalarType::Float(format)).unwrap_or_else(|| {
            let is_double = has_doubles && format != FloatFormat::F32;
            (
                String::new(),
                Shape::scalar(ScalarType::Float(if is_double {
                    FloatFormat::F64
                } else {
                    FloatFormat::F32
                })),
            )
        });
        let format = shape.format().unwrap_or(format);
        let bits = Vec::from_iter(
            (0..shape.count).map(|_| encode_float(format, self.dice.pick(&QUARTERS))),
        );
        let value = if self.dice.coin() {
            self.constant(shape, &bits)
        } else {
            self.uniform_input(shape, &bits)
        };
        let (options, letter) = (self.options("-+ #0", Some(DIGITS)), self.dice.pick(b"fFeEgG"));
        (format!("{options}{length}{}", char::from(letter)), Argument::Number(value))
    }
}
