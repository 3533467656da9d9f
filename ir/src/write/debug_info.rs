//! `NonSemantic.Shader.DebugInfo.100` for lines, functions and scalar variables, as glslang writes it.

use super::{
    Writer,
    stream::{Word, Word::Literal},
};
use crate::{BlockId, Def, FunctionId, ScalarType, SourceLine, ValueId};
use spirv::Op;

const SET: &str = "NonSemantic.Shader.DebugInfo.100";
/// For what has no line of its own.
const FILE: &str = "module";

#[derive(Clone, Copy)]
enum Debug {
    CompilationUnit = 1,
    TypeBasic = 2,
    TypeFunction = 8,
    Function = 20,
    Scope = 23,
    LocalVariable = 26,
    Declare = 28,
    Expression = 31,
    Source = 35,
    FunctionDefinition = 101,
    Line = 103,
    NoLine = 104,
}

impl Writer<'_> {
    /// A scope ends with its block, so each block states its own.
    pub(super) fn describe_block(&mut self, handle: FunctionId, block: BlockId) {
        let (scope, function) = (self.scope_of(handle), &self.module.functions[handle]);
        self.note(Debug::Scope, &[scope]);
        if block == function.order[0] {
            let defined = self.callee(handle);
            self.note(Debug::FunctionDefinition, &[scope, defined]);
            for (index, &variable) in function.variables.iter().enumerate() {
                self.describe_variable(variable, index, scope);
            }
        }
    }

    pub(super) fn describe_line(&mut self, line: Option<&SourceLine>) {
        let Some(SourceLine { file, line, column }) = line else {
            return self.note(Debug::NoLine, &[]);
        };
        let (source, [line, column]) = (self.source(file), self.numbers([*line.max(&1), *column]));
        self.note(Debug::Line, &[source, line, line, column, column]);
    }

    fn scope_of(&mut self, function: FunctionId) -> Word {
        const GLSL: u32 = 2;
        let (source, name) = (self.source(FILE), self.text(&format!("f{}", function.index())));
        let [version, dwarf, language, zero, line] = self.numbers([100, 4, GLSL, 0, 1]);
        let unit = self.declare(Debug::CompilationUnit, &[version, dwarf, source, language]);
        let void = self.once(Op::TypeVoid, None, []);
        let ty = self.declare(Debug::TypeFunction, &[zero, void]);
        self.declare(Debug::Function, &[name, ty, source, line, zero, unit, name, zero, line])
    }

    fn describe_variable(&mut self, variable: ValueId, index: usize, scope: Word) {
        let Def::Variable { data: Some(data), .. } = self.module[variable].def else { return };
        let Some((scalar, 1)) = self.module.types.shape(data) else { return };
        let encoding = match scalar {
            ScalarType::Bool => 2,
            ScalarType::Float(_) => 3,
            ScalarType::Int { signed: true, .. } => 4,
            ScalarType::Int { signed: false, .. } => 6,
        };
        let [size, encoding, zero, line] =
            self.numbers([scalar.bytes() as u32 * 8, encoding, 0, 1]);
        let [type_name, name] = [scalar.to_string(), format!("v{index}")].map(|it| self.text(&it));
        let (ty, source) =
            (self.declare(Debug::TypeBasic, &[type_name, size, encoding, zero]), self.source(FILE));
        let local =
            self.declare(Debug::LocalVariable, &[name, ty, source, line, zero, scope, zero]);
        let operands = [local, self.value(variable), self.declare(Debug::Expression, &[])];
        self.note(Debug::Declare, &operands);
    }

    fn source(&mut self, file: &str) -> Word {
        let file = self.text(file);
        self.declare(Debug::Source, &[file])
    }

    fn numbers<const N: usize>(&mut self, numbers: [u32; N]) -> [Word; N] {
        numbers.map(|number| self.integer(ScalarType::U32, number.into()))
    }

    /// Among the globals, and only once.
    fn declare(&mut self, kind: Debug, operands: &[Word]) -> Word {
        let (void, set) = (self.once(Op::TypeVoid, None, []), self.import(SET));
        self.once(Op::ExtInst, Some(void), [&[set, Literal(kind as u32)], operands].concat())
    }

    /// In the current block.
    fn note(&mut self, kind: Debug, operands: &[Word]) {
        let (void, set, id) = (self.once(Op::TypeVoid, None, []), self.import(SET), self.fresh());
        let head = [void, Word::Id(id), set, Literal(kind as u32)];
        self.sections.functions.push(Op::ExtInst, [&head, operands].concat());
    }
}
