//! Functions, blocks and instructions.

use super::{
    Writer,
    stream::{Id, Word, Word::Literal, Words, string},
};
use crate::{
    BlockId, Def, Encoding, FunctionId, Inst, Merge, ScalarType, SourceLine, Terminator, ValueId,
    binary::Number,
    grammar::{self, Expected, Set},
};
use smallvec::smallvec;
use spirv::Op;

/// The ids of a function's blocks, which follow each other.
#[derive(Clone, Copy)]
struct Labels(u32);

impl Labels {
    fn of(self, block: BlockId) -> Word {
        Word::Id(Id(self.0 + block.index() as u32))
    }
}

impl Writer<'_> {
    pub(super) fn function(&mut self, handle: FunctionId) {
        let module = self.module;
        let function = &module.functions[handle];
        let labels = Labels(self.id_count);
        self.id_count += function.blocks.len() as u32;
        let (id, result) = (self.callee(handle), self.ty(function.result));
        let parameters: Words =
            function.parameters.iter().map(|&parameter| self.ty(module[parameter].ty)).collect();
        let signature = self.once(Op::TypeFunction, None, [result].into_iter().chain(parameters));
        self.sections
            .functions
            .push(Op::Function, [result, id, Literal(function.control.bits()), signature]);
        self.annotate(id, function.name.as_deref(), &function.decorations);
        function.parameters.iter().for_each(|&parameter| self.instruction(parameter, labels));
        for (index, &block) in function.order.iter().enumerate() {
            self.sections.functions.push(Op::Label, [labels.of(block)]);
            if index == 0 {
                function.variables.iter().for_each(|&variable| self.instruction(variable, labels));
            }
            self.block(handle, block, labels);
        }
        self.sections.functions.push(Op::FunctionEnd, []);
    }

    fn block(&mut self, function: FunctionId, handle: BlockId, labels: Labels) {
        let module = self.module;
        let block = &module.functions[function].blocks[handle];
        let (mut line, mut body) = (&None, &block.body[..]);
        if module.has_debug_info {
            // Nothing may come between the phis, not even what has no semantics.
            let phis = body.iter().take_while(|&&it| matches!(module[it].def, Def::Phi(_))).count();
            body[..phis].iter().for_each(|&phi| self.instruction(phi, labels));
            self.describe_block(function, handle);
            body = &body[phis..];
        }
        for &value in body {
            if module[value].line != *line {
                line = &module[value].line;
                self.line(line.as_ref());
            }
            self.instruction(value, labels);
        }
        if body.last().and_then(|&last| module[last].op()).is_some_and(crate::Op::ends_invocation) {
            return;
        }
        match block.merge {
            Some(Merge::Selection { merge, control }) => {
                self.sections
                    .functions
                    .push(Op::SelectionMerge, [labels.of(merge), Literal(control.bits())]);
            }
            Some(Merge::Loop { merge, continuing, control, ref parameters }) => {
                let head = [labels.of(merge), labels.of(continuing), Literal(control.bits())];
                self.sections.functions.push(
                    Op::LoopMerge,
                    head.into_iter().chain(parameters.iter().copied().map(Literal)),
                );
            }
            None => {}
        }
        let (opcode, words) = self.terminator(&block.terminator, labels);
        self.sections.functions.push(opcode, words);
    }

    fn line(&mut self, line: Option<&SourceLine>) {
        match line {
            _ if self.module.has_debug_info => self.describe_line(line),
            None => self.sections.functions.push(Op::NoLine, []),
            Some(SourceLine { file, line, column }) => {
                let file = self.text(file);
                self.sections.functions.push(Op::Line, [file, Literal(*line), Literal(*column)]);
            }
        }
    }

    pub(super) fn text(&mut self, text: &str) -> Word {
        Word::Id(self.texts.get(text).copied().unwrap_or_else(|| {
            let id = self.fresh();
            self.texts.insert(text.into(), id);
            self.sections.strings.push(Op::String, [Word::Id(id)].into_iter().chain(string(text)));
            id
        }))
    }

    pub(super) fn import(&mut self, set: &'static str) -> Word {
        Word::Id(self.sets.get(set).copied().unwrap_or_else(|| {
            let id = self.fresh();
            self.sets.insert(set, id);
            self.sections
                .imports
                .push(Op::ExtInstImport, [Word::Id(id)].into_iter().chain(string(set)));
            id
        }))
    }

    fn terminator(&mut self, terminator: &Terminator, labels: Labels) -> (Op, Words) {
        match *terminator {
            Terminator::Branch(target) => (Op::Branch, smallvec![labels.of(target)]),
            Terminator::Conditional { condition, accept, reject } => (
                Op::BranchConditional,
                smallvec![self.value(condition), labels.of(accept), labels.of(reject)],
            ),
            Terminator::Switch { selector, default, ref cases } => {
                let number = Number(
                    self.module.shape(selector).map_or(ScalarType::U32, |(scalar, _)| scalar),
                );
                let mut words: Words = smallvec![self.value(selector), labels.of(default)];
                for &(literal, target) in cases {
                    words.extend(number.encode(literal).map(Literal).chain([labels.of(target)]));
                }
                (Op::Switch, words)
            }
            Terminator::Return(Some(value)) => (Op::ReturnValue, smallvec![self.value(value)]),
            Terminator::Return(None) => (Op::Return, Words::new()),
            Terminator::Unreachable => (Op::Unreachable, Words::new()),
        }
    }

    fn instruction(&mut self, handle: ValueId, labels: Labels) {
        let module = self.module;
        let value = &module[handle];
        let (opcode, operands) = match &value.def {
            Def::Parameter => (Op::FunctionParameter, Words::new()),
            Def::Variable { .. } => self.variable_operands(handle),
            Def::Phi(incoming) => (
                Op::Phi,
                incoming
                    .iter()
                    .flat_map(|&(block, value)| [self.value(value), labels.of(block)])
                    .collect(),
            ),
            Def::Call(function, arguments) => {
                let callee = self.callee(*function);
                (
                    Op::FunctionCall,
                    [callee]
                        .into_iter()
                        .chain(arguments.iter().map(|&argument| self.value(argument)))
                        .collect(),
                )
            }
            // Types that a binary told apart may be one type here, and OpCopyLogical needs two.
            Def::Inst(inst)
                if inst.op == crate::Op::CopyLogical
                    && inst.args.iter().all(|&source| module[source].ty == value.ty) =>
            {
                (Op::CopyObject, self.operands(inst))
            }
            Def::Inst(inst) => self.operation(inst),
            // Constants are declared among the globals, wherever they are listed.
            _ => return,
        };
        if !grammar::has_result(grammar::of(opcode)) {
            return self.sections.functions.push(opcode, operands);
        }
        let (ty, id) = (self.ty(value.ty), self.value(handle));
        self.sections.functions.push(opcode, [ty, id].into_iter().chain(operands));
        self.annotate(id, value.name.as_deref(), &value.decorations);
    }

    fn operation(&mut self, inst: &Inst) -> (Op, Words) {
        let mut words = self.operands(inst);
        let (set, number) = match inst.op.row().encoding {
            Encoding::Core(opcode) => return (opcode, words),
            Encoding::Glsl(number) => (Set::GLSL_NAME, number as u32),
            Encoding::OpenCl(number) => (Set::OPENCL_NAME, number as u32),
        };
        words.insert_from_slice(0, &[self.import(set), Literal(number)]);
        (Op::ExtInst, words)
    }

    /// Interleaves the values and the literals as the grammar orders them.
    pub(super) fn operands(&mut self, inst: &Inst) -> Words {
        let type_operand = inst.type_operand.map(|ty| self.ty(ty));
        let ids: Words = type_operand
            .into_iter()
            .chain(inst.args.iter().map(|&value| self.value(value)))
            .collect();
        if inst.literals.is_empty() {
            return ids;
        }
        let (mut ids, mut literals) = (&ids[..], &inst.literals[..]);
        let mut expected = Expected::of(inst.op);
        let mut words = Words::new();
        while let Ok(Some(kind)) = expected
            .next(|kind| if grammar::is_id(kind) { !ids.is_empty() } else { !literals.is_empty() })
        {
            if grammar::is_id(kind) {
                words.extend(ids.split_off_first().copied());
            } else if let Some(&literal) = literals.split_off_first() {
                expected.follow(kind, literal);
                words.push(Literal(literal));
            }
        }
        words
    }
}
