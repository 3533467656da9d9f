//! The literal strings of a kernel: arrays of bytes in constant memory.

use crate::{Decoration, Def, Inst, Length, Module, Op, ScalarType, Type, ValueId};
use spirv::StorageClass;

const BYTE: ScalarType = ScalarType::unsigned(8);

impl Module {
    /// The variable whose start a pointer is, if no run is needed to tell.
    pub fn variable_at(&self, mut pointer: ValueId) -> Option<ValueId> {
        use Op::*;
        // Operands come before their users, so this ends.
        while let Some(inst) = self[pointer].inst() {
            let (&base, indices) = inst.args.split_first()?;
            let stays = matches!(
                inst.op,
                AccessChain
                    | InBoundsAccessChain
                    | PtrAccessChain
                    | InBoundsPtrAccessChain
                    | Bitcast
                    | CopyObject
            ) && indices.iter().all(|&index| self.constant_bits(index) == Some(0));
            pointer = stays.then_some(base)?;
        }
        self.is_global_variable(pointer).then_some(pointer)
    }

    /// The bytes of the literal that a pointer is the start of, up to and with its first null.
    pub fn string_at(&self, pointer: ValueId) -> Option<Vec<u8>> {
        let variable = &self[self.variable_at(pointer)?];
        let Def::Variable { initializer: Some(contents), .. } = variable.def else { return None };
        (self.types.storage_class(variable.ty)? == StorageClass::UniformConstant).then_some(())?;
        let byte = |&part: &ValueId| match self.shape(part) {
            Some((ScalarType::Int { bits: 8, .. }, 1)) => Some(self.constant_bits(part)? as u8),
            _ => None,
        };
        let mut bytes: Vec<u8> = match &self[contents].def {
            Def::Null => vec![0],
            Def::Composite(parts) => parts.iter().map(byte).collect::<Option<_>>()?,
            _ => vec![byte(&contents)?],
        };
        bytes.truncate(bytes.iter().position(|&byte| byte == 0).map_or(bytes.len(), |end| end + 1));
        Some(bytes)
    }

    /// A variable that holds the text and a null.
    pub fn add_string(&mut self, text: &[u8]) -> ValueId {
        let parts = text.iter().chain(&[0]).map(|&byte| self.constant(BYTE, byte.into())).collect();
        let (element, length) = (self.types.scalar(BYTE), Length::Fixed(text.len() as u64 + 1));
        let ty = self.types.intern(Type::Array { element, length, stride: None });
        let initializer = Some(self.add(ty, Def::Composite(parts)));
        let pointer = self.types.pointer(StorageClass::UniformConstant, ty);
        let variable = self.add(pointer, Def::Variable { data: Some(ty), initializer });
        self[variable].decorations.push(Decoration::Flag(spirv::Decoration::Constant));
        variable
    }

    /// A pointer to the first byte of such a variable, as a front end makes it. It must then be placed.
    pub fn add_string_start(&mut self, variable: ValueId) -> ValueId {
        let (byte, zero) = (self.types.scalar(BYTE), self.constant(ScalarType::U32, 0));
        let ty = self.types.pointer(StorageClass::UniformConstant, byte);
        self.add(ty, Def::Inst(Inst::new(Op::InBoundsPtrAccessChain, &[variable, zero, zero])))
    }

    /// The calls of `printf` that would be written.
    pub fn prints(&self) -> Vec<ValueId> {
        let is_print = |&value: &ValueId| self[value].op() == Some(Op::ClPrintf);
        match self.values.handles().any(|value| is_print(&value)) {
            true => self.reachable_values().into_iter().filter(is_print).collect(),
            false => Vec::new(),
        }
    }
}
