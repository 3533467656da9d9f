//! Debug information and other non-semantic instructions, which mean nothing to a run.

use super::{Spelling, order::Position};
use crate::{
    Error, ScalarType, Type,
    binary::Instruction,
    error::require,
    grammar::{self, Set},
};
use rspirv::grammar::OperandQuantifier;
use spirv::Op;

/// What an operand of `NonSemantic.Shader.DebugInfo.100` must be.
#[derive(Clone, Copy)]
enum Takes {
    Anything,
    Text,
    /// An unsigned 32-bit constant.
    Number,
    Integer,
    Constant,
    Core(&'static [Op]),
    AnyType,
    /// An instruction of the set, by its name.
    Debug(&'static [&'static str]),
    Either(&'static Takes, &'static Takes),
}

/// The leading operands of an instruction, and what each further one must be.
fn signature(name: &str) -> (&'static [Takes], Takes) {
    use Takes::*;
    const NONE: Takes = Debug(&["DebugInfoNone"]);
    const TYPE: Takes = Either(&AnyType, &NONE);
    const SOURCE: Takes = Debug(&["DebugSource"]);
    const FUNCTION: Takes = Debug(&["DebugFunction", "DebugFunctionDeclaration"]);
    const SIGNATURE: Takes = Debug(&["DebugTypeFunction"]);
    const LOCAL: Takes = Debug(&["DebugLocalVariable"]);
    const EXPRESSION: Takes = Debug(&["DebugExpression"]);
    const INLINED: Takes = Debug(&["DebugInlinedAt"]);
    const SCOPE: Takes = Debug(&[
        "DebugCompilationUnit",
        "DebugFunction",
        "DebugLexicalBlock",
        "DebugTypeComposite",
    ]);
    const SIZE: Takes = Either(&Constant, &NONE);
    const GLOBAL: Takes = Either(&SIZE, &Core(&[Op::Variable, Op::UntypedVariableKHR]));
    const STORAGE: Takes = Core(&[Op::Variable, Op::UntypedVariableKHR, Op::FunctionParameter]);
    const VARIABLE: Takes = Debug(&["DebugLocalVariable", "DebugGlobalVariable"]);
    match name {
        "DebugCompilationUnit" => (&[Number, Number, SOURCE], Number),
        "DebugSource" | "DebugSourceContinued" | "DebugStoragePath" => (&[], Text),
        "DebugBuildIdentifier" => (&[Text], Number),
        "DebugEntryPoint" => (&[FUNCTION, Debug(&["DebugCompilationUnit"])], Text),
        "DebugTypeBasic" => (&[Text, SIZE], Number),
        "DebugTypePointer" | "DebugTypeQualifier" => (&[TYPE], Number),
        "DebugTypeArray" => (&[TYPE], Either(&Integer, &VARIABLE)),
        "DebugTypeVector" => (&[Debug(&["DebugTypeBasic"])], Number),
        "DebugTypeMatrix" => (&[Debug(&["DebugTypeVector"]), Number], Constant),
        "DebugTypedef" => (&[Text, TYPE, SOURCE, Number, Number], SCOPE),
        "DebugTypeFunction" => (&[Number, Either(&TYPE, &Core(&[Op::TypeVoid]))], TYPE),
        "DebugTypeComposite" => (
            &[Text, Number, SOURCE, Number, Number, SCOPE, Text, SIZE, Number],
            Debug(&["DebugTypeMember", "DebugFunction", "DebugTypeInheritance"]),
        ),
        "DebugTypeMember" => (&[Text, TYPE, SOURCE, Number, Number, SIZE, SIZE, Number], Constant),
        "DebugGlobalVariable" => (
            &[Text, TYPE, SOURCE, Number, Number, SCOPE, Text, GLOBAL, Number],
            Debug(&["DebugTypeMember"]),
        ),
        "DebugFunction" | "DebugFunctionDeclaration" => {
            (&[Text, SIGNATURE, SOURCE, Number, Number, SCOPE, Text, Number, Number], FUNCTION)
        }
        "DebugFunctionDefinition" => (&[FUNCTION], Core(&[Op::Function])),
        "DebugLexicalBlock" => (&[SOURCE, Number, Number, SCOPE], Text),
        "DebugScope" => (&[SCOPE], INLINED),
        "DebugInlinedAt" => (&[Number, SCOPE], INLINED),
        "DebugLocalVariable" => (&[Text, TYPE, SOURCE, Number, Number, SCOPE], Number),
        "DebugDeclare" => (&[LOCAL, STORAGE, EXPRESSION], Integer),
        "DebugValue" => (&[LOCAL, Anything, EXPRESSION], Either(&Integer, &VARIABLE)),
        "DebugOperation" => (&[], Number),
        "DebugExpression" => (&[], Debug(&["DebugOperation"])),
        "DebugLine" => (&[SOURCE], Number),
        _ => (&[], Anything),
    }
}

/// The name of an instruction of one of the sets of debug information.
fn debug_name(instruction: &Instruction) -> Option<&'static str> {
    let set = instruction.set.filter(|&set| set.is_inert() && set != Set::DebugPrintf)?;
    Some(set.by_number(instruction.words[1])?.opname)
}

impl Spelling<'_, '_> {
    /// Front ends in use have broken each of these rules.
    pub(in crate::check) fn debug_information(&self) -> Result<(), Error> {
        let (mut position, mut function) = (Position::Globals, None);
        self.each(|instruction| {
            position.admits(instruction)?;
            if instruction.opcode == Op::Function {
                function = instruction.result;
            }
            if instruction.set.is_some_and(Set::is_inert) {
                placed(instruction, position)?;
                self.inert(instruction, function)?;
            }
            position = position.after(instruction);
            Ok(())
        })
    }

    fn inert(&self, instruction: &Instruction, function: Option<u32>) -> Result<(), Error> {
        let result = instruction.result_type.and_then(|id| self.ty(id));
        require!(
            result == Some(&Type::Void) || result.is_some() && debug_name(instruction).is_none(),
            "its result type must be void"
        );
        // OpenCL's sets may refer ahead with no opcode to say so.
        let may_look_ahead = instruction.opcode == Op::ExtInstWithForwardRefsKHR
            || matches!(instruction.set, Some(Set::OpenClDebugInfo | Set::DebugInfo));
        for operand in instruction.operands.iter().filter(|each| grammar::is_id(each.kind)) {
            let id = operand.word();
            require!(
                (self.definition(id))
                    .is_some_and(|found| may_look_ahead || found.offset < instruction.offset),
                "the id {id} is not defined before it is used"
            );
        }
        match instruction.set {
            Some(Set::ShaderDebugInfo) => self.shader_debug_info(instruction, function),
            _ => Ok(()),
        }
    }

    fn shader_debug_info(
        &self,
        instruction: &Instruction,
        function: Option<u32>,
    ) -> Result<(), Error> {
        let Some(row) = Set::ShaderDebugInfo.by_number(instruction.words[1]) else { return Ok(()) };
        let (name, ids) = (row.opname, &instruction.words[2..]);
        let required = row.operands.iter().filter(|each| each.quantifier == OperandQuantifier::One);
        require!(ids.len() >= required.count(), "{name} has too few operands");
        let (leading, further) = signature(name);
        let repeats =
            row.operands.iter().any(|each| each.quantifier == OperandQuantifier::ZeroOrMore);
        let known = ids.iter().take(if repeats { ids.len() } else { row.operands.len() });
        for (&id, &takes) in known.zip(leading.iter().chain(std::iter::repeat(&further))) {
            require!(self.is(id, takes), "{name} cannot take the id {id} there");
        }
        let number = |id| self.value(id).and_then(|value| self.module.constant_bits(value));
        match (name, ids) {
            ("DebugLine", &[_, first, last, start, end, ..]) => require!(
                number(first) > Some(0)
                    && (number(first), number(start)) <= (number(last), number(end)),
                "DebugLine must start on a line, and before it ends"
            ),
            ("DebugTypeVector" | "DebugTypeMatrix", &[_, count, ..]) => {
                require!(matches!(number(count), Some(1..=4)), "{name} must have 1 to 4 parts")
            }
            ("DebugFunctionDefinition", &[_, defined, ..]) => {
                require!(Some(defined) == function, "{name} must be in the function that it names")
            }
            _ => {}
        }
        Ok(())
    }

    fn is(&self, id: u32, takes: Takes) -> bool {
        let value = self.value(id);
        let is_constant = value.is_some_and(|value| self.module[value].def.is_constant());
        let name = self.definition(id).and_then(debug_name);
        match takes {
            Takes::Anything => true,
            Takes::Text => self.opcode(id) == Some(Op::String),
            Takes::Number => {
                self.opcode(id) == Some(Op::Constant)
                    && value.and_then(|value| self.module.shape(value))
                        == Some((ScalarType::U32, 1))
            }
            Takes::Integer => self.is_integer(id),
            Takes::Constant => is_constant,
            Takes::Core(opcodes) => self.opcode(id).is_some_and(|found| opcodes.contains(&found)),
            Takes::AnyType => match name {
                Some("DebugTypeMember" | "DebugTypeInheritance") => false,
                Some(name) => name.starts_with("DebugType"),
                // One of a later version.
                None => {
                    self.definition(id).is_some_and(|found| found.set == Some(Set::ShaderDebugInfo))
                }
            },
            Takes::Debug(names) => name.is_some_and(|name| names.contains(&name)),
            Takes::Either(&left, &right) => self.is(id, left) || self.is(id, right),
        }
    }
}

fn placed(instruction: &Instruction, position: Position) -> Result<(), Error> {
    let is_outside = matches!(position, Position::Globals | Position::BetweenFunctions);
    let is_placed = match debug_name(instruction) {
        Some(
            "DebugScope"
            | "DebugNoScope"
            | "DebugDeclare"
            | "DebugValue"
            | "DebugLine"
            | "DebugNoLine"
            | "DebugFunctionDefinition",
        ) => !is_outside,
        Some(_) => position == Position::Globals,
        None => is_outside || position.is_in_block(),
    };
    require!(is_placed, "it is out of place");
    Ok(())
}
