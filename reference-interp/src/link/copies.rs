//! Whether two definitions are the same but for their handles, with all that they refer to.

use super::Symbol;
use assay_ir::{Def, FunctionId, Module, ValueId};
use std::collections::BTreeMap;

pub fn are_alike(module: &Module, first: Symbol, second: Symbol) -> bool {
    let [mut first, mut second] = [first, second].map(|root| {
        let mut walk = Walk { module, numbers: BTreeMap::new(), met: Vec::new() };
        walk.number(root);
        walk
    });
    let mut next = 0;
    while let (Some(&a), Some(&b)) = (first.met.get(next), second.met.get(next)) {
        let is_alike = match (a, b) {
            // Such as an export, which shares its constants with the copy in its own module alone.
            _ if a == b => true,
            (Symbol::Value(a), Symbol::Value(b)) => first.value(a) == second.value(b),
            (Symbol::Function(a), Symbol::Function(b)) => first.function(a) == second.function(b),
            _ => false,
        };
        if !is_alike {
            return false;
        }
        next += 1;
    }
    true
}

/// Numbers what a definition refers to in the order in which it is met.
struct Walk<'a> {
    module: &'a Module,
    numbers: BTreeMap<Symbol, usize>,
    met: Vec<Symbol>,
}

impl Walk<'_> {
    fn number(&mut self, symbol: Symbol) -> usize {
        *self.numbers.entry(symbol).or_insert_with(|| {
            self.met.push(symbol);
            self.met.len() - 1
        })
    }

    fn renumber(&mut self, value: &mut ValueId) {
        *value = ValueId::from_index(self.number(Symbol::Value(*value)));
    }

    fn value(&mut self, id: ValueId) -> assay_ir::Value {
        let own = &self.module[id];
        let mut value = assay_ir::Value::new(own.ty, own.def.clone());
        value.def.for_each_operand_mut(|operand| self.renumber(operand));
        if let Def::Call(callee, _) = &mut value.def {
            *callee = FunctionId::from_index(self.number(Symbol::Function(*callee)));
        }
        for mut decoration in own.decorations.iter().cloned() {
            if let assay_ir::Decoration::Id(_, operand) = &mut decoration {
                self.renumber(operand);
            }
            value.decorations.push(decoration);
        }
        value
    }

    fn function(&mut self, id: FunctionId) -> assay_ir::Function {
        let mut function = self.module.functions[id].clone();
        function.name = None;
        function
            .parameters
            .iter_mut()
            .chain(&mut function.variables)
            .for_each(|it| self.renumber(it));
        for &block in &function.order {
            let block = &mut function.blocks[block];
            block
                .body
                .iter_mut()
                .chain(block.terminator.operand_mut())
                .for_each(|it| self.renumber(it));
        }
        function
    }
}
