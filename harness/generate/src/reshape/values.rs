//! Values that take the long way to their uses: through variables and copies.

use super::{Reshaper, may_move};
use crate::{config::reshape as config, dice::Dice};
use assay_ir::{
    Build, Def, Inst, Op, Type, ValueId,
    spirv::{Capability, StorageClass},
};
use std::collections::BTreeMap;

impl Reshaper<'_> {
    pub(super) fn keep_in_variables(&mut self) {
        for block in self.function().order.clone() {
            for phi in self.function().blocks[block].body.clone() {
                if self.module.shape(phi).is_some() && self.dice.chance(config::PHI_IN_MEMORY) {
                    self.demote(phi);
                }
            }
            let mut body = std::mem::take(&mut self.function().blocks[block].body);
            body.sort_by_key(|&value| !self.is_phi(value));
            self.function().blocks[block].body = body;
        }
        let (odds, mut homes) = (self.dice.weighted(config::IN_MEMORY), BTreeMap::new());
        self.rewrite(|this, value| {
            this.replace_operands(value, |this, operand| Some(this.load(*homes.get(&operand)?)));
            this.current().body.push(value);
            if this.module.shape(value).is_some()
                && may_move(&this.module[value])
                && this.dice.chance(odds)
            {
                let home = this.variable(StorageClass::Function, this.module[value].ty, None);
                this.store(home, value);
                homes.insert(value, home);
            }
        });
    }

    /// Turns a phi into a load of what each predecessor stores.
    fn demote(&mut self, phi: ValueId) {
        let Def::Phi(incoming) = self.module[phi].def.clone() else { return };
        let home = self.variable(StorageClass::Function, self.module[phi].ty, None);
        for (block, value) in incoming {
            self.cursor.block = block;
            self.store(home, value);
        }
        self.module[phi].def = Def::Inst(Inst::new(Op::Load, &[home]));
    }

    pub(super) fn copy_operands(&mut self) {
        self.rewrite(|this, value| {
            let is_access = matches!(this.module[value].op(), Some(Op::Load | Op::Store));
            this.replace_operands(value, |this, operand| {
                let ty = this.module[operand].ty;
                match this.module.types.storage_class(ty) {
                    Some(class) if is_access && class != StorageClass::Input => this
                        .dice
                        .chance(config::POINTER_COPY)
                        .then(|| this.copy_pointer(operand))?,
                    None if may_move(&this.module[operand])
                        && this.dice.chance(config::VALUE_COPY) =>
                    {
                        this.support
                            .offers(Op::CopyObject)
                            .then(|| this.inst(ty, Op::CopyObject, &[operand], &[]))
                    }
                    _ => None,
                }
            });
            this.current().body.push(value);
        });
    }

    fn copy_pointer(&mut self, pointer: ValueId) -> Option<ValueId> {
        let ty = self.module[pointer].ty;
        if self.may_be_stored(pointer) && self.dice.coin() {
            let home = self.variable(StorageClass::Function, ty, None);
            self.store(home, pointer);
            return Some(self.load(home));
        }
        let is_typed = self.module.types.pointee(ty).is_some();
        let op = if is_typed && self.dice.coin() { Op::AccessChain } else { Op::CopyObject };
        self.support.offers(op).then(|| self.inst(ty, op, &[pointer], &[]))
    }

    /// A shader's variable pointer may not point at or into a matrix, so only those to the elements
    /// of a buffer's plain arrays become one.
    fn may_be_stored(&self, pointer: ValueId) -> bool {
        let types = &self.module.types;
        let is_plain_element = || {
            let &[base, member, _] = &self.module[pointer].inst()?.args[..] else { return None };
            let member = types
                .part(types.pointee(self.module[base].ty)?, self.module.constant_bits(member)?)?;
            matches!(types[member], Type::Array { element, .. } if types.shape(element).is_some())
                .then_some(())
        };
        // `spirv-val` takes a pointer that a stored value was loaded through for a variable one too.
        let may_mislead = self.module.is_graphics()
            && types.iter().any(|(_, ty)| matches!(ty, Type::Matrix { .. }));
        !self.support.is_vulkan()
            || !may_mislead
                && types.storage_class(self.module[pointer].ty) == Some(StorageClass::StorageBuffer)
                && self.support.can(Capability::VariablePointersStorageBuffer)
                && is_plain_element().is_some()
    }

    /// Hands over each instruction but the phis, with the cursor where it was, to be put back.
    fn rewrite(&mut self, mut write: impl FnMut(&mut Self, ValueId)) {
        for block in self.function().order.clone() {
            if self.is_pinned(block) {
                continue;
            }
            self.cursor.block = block;
            for value in std::mem::take(&mut self.current().body) {
                if self.is_phi(value) {
                    self.current().body.push(value)
                } else {
                    write(self, value)
                }
            }
        }
    }

    fn replace_operands(
        &mut self,
        user: ValueId,
        mut replace: impl FnMut(&mut Self, ValueId) -> Option<ValueId>,
    ) {
        let mut def = self.module[user].def.clone();
        def.for_each_operand_mut(|operand| *operand = replace(self, *operand).unwrap_or(*operand));
        self.module[user].def = def;
    }
}
