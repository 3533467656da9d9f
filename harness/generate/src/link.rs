//! The `link` profile: which cases have it, and how a finished program is spread over modules.

use crate::{
    Profile, config::link as config, dice::Dice, program::Generator, support::Support, swarm::Swarm,
};
use assay_ir::{Def, Module, ValueId, spirv::StorageClass};
use assay_oracle::{
    case::CaseModule,
    linking::{Layout, Linked, Symbol},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    Private,
    Exported,
    /// `LinkOnceODR`.
    Copied,
}

/// It goes by the last bytes, which no program gets to, so that all other cases stay as they are.
pub fn is_due(entropy: &[u8], asked: &[Profile], support: Support) -> bool {
    let share = if asked.is_empty() || asked == Profile::ALL { config::SHARE } else { asked.len() };
    let ticket = entropy.last_chunk().map_or(0, |&bytes| u16::from_le_bytes(bytes));
    crate::profile::meant(asked).contains(&Profile::Link)
        && Profile::Link.fits(support)
        && usize::from(ticket) % share == share - 1
}

pub fn swarm(dice: &mut impl Dice, support: Support) -> Swarm {
    let mut swarm = Swarm::draw(dice, support, config::HOSTS, &[]);
    swarm.profiles.insert(0, Profile::Link);
    swarm.guests.clear();
    swarm
}

impl Generator<'_> {
    /// The modules that link to the program.
    pub(crate) fn spread(&mut self) -> Vec<CaseModule> {
        let (strings, mut dice) = (self.point_at_strings(), self.dice.fork());
        let modules = 1 + dice.weighted(config::LIBRARIES);
        let has_bare_imports = dice.chance(config::BARE_IMPORTS);
        let mut layout = Layout { modules, symbols: Default::default() };
        for symbol in Symbol::all_in(&self.module) {
            let (weights, kind) = match symbol {
                Symbol::Function(function) if function != self.main => {
                    (config::FUNCTIONS, "function")
                }
                Symbol::Variable(it)
                    if self.class_of(it) == StorageClass::UniformConstant
                        && !strings.contains(&it) =>
                {
                    (config::TABLES, "table")
                }
                _ => continue,
            };
            let is_offered = |sharing| sharing != Sharing::Copied || self.support.links_once();
            let home = match dice.weighted_where(weights, is_offered) {
                _ if uses_workgroup_memory(&self.module, symbol) => Some(0),
                // One in three is called back from a library, if any needs it.
                Some(Sharing::Exported) => {
                    Some(if dice.below(3) == 0 { 0 } else { 1 + dice.below(modules - 1) })
                }
                Some(Sharing::Copied) => None,
                _ => continue,
            };
            let name = format!("{kind}_{}", layout.symbols.len());
            layout.symbols.insert(symbol, Linked { name, home, has_bare_imports });
        }
        self.run.stage_mut().libraries = (1..modules).collect();
        let finish = |(index, mut part): (usize, Module)| {
            name_privates(&mut dice, &mut part, &layout);
            part.declare_requirements();
            let name = if index == 0 { "program".into() } else { format!("library-{index}") };
            CaseModule::new(name, assay_ir::write(&part))
        };
        layout.split(&self.module).into_iter().enumerate().map(finish).collect()
    }

    /// Until here `printf` takes the variables themselves, so that no reshaping hides them from a
    /// compiler. Gives those variables.
    fn point_at_strings(&mut self) -> Vec<ValueId> {
        let (module, mut strings) = (&mut self.module, Vec::new());
        let prints = module.prints();
        for function in module.reachable_functions() {
            for block in module.functions[function].order.clone() {
                let mut body = Vec::new();
                for value in std::mem::take(&mut module.functions[function].blocks[block].body) {
                    let mut def = module[value].def.clone();
                    def.for_each_operand_mut(|operand| {
                        if prints.contains(&value) && module.is_global_variable(*operand) {
                            strings.push(*operand);
                            *operand = module.add_string_start(*operand);
                            body.push(*operand);
                        }
                    });
                    module[value].def = def;
                    body.push(value);
                }
                module.functions[function].blocks[block].body = body;
            }
        }
        strings
    }
}

/// Such a function stays with the kernel, since a copy of the variable would be other memory.
fn uses_workgroup_memory(module: &Module, symbol: Symbol) -> bool {
    let Symbol::Function(function) = symbol else { return false };
    let mut operands =
        module.functions[function].instructions().flat_map(|it| module[it].def.operands());
    operands.any(|it| {
        matches!(module[it].def, Def::Variable { .. })
            && module.types.storage_class(module[it].ty) == Some(StorageClass::Workgroup)
    })
}

/// Every module counts its private symbols from 0, so their names clash between modules and never
/// within one.
fn name_privates(dice: &mut impl Dice, part: &mut Module, layout: &Layout) {
    let own = Symbol::all_in(part);
    let mut foreign =
        layout.symbols.iter().filter(|(it, _)| !own.contains(it)).map(|(_, it)| it.name.clone());
    let is_private = |symbol: &&Symbol| match **symbol {
        _ if layout.symbols.contains_key(symbol) => false,
        Symbol::Function(function) => part.entry_points.iter().all(|it| it.function != function),
        Symbol::Variable(it) => {
            part.types.storage_class(part[it].ty) == Some(StorageClass::UniformConstant)
        }
    };
    for (index, symbol) in Vec::from_iter(own.iter().filter(is_private)).into_iter().enumerate() {
        let borrowed = dice.chance(config::NAMED_LIKE_AN_EXPORT).then(|| foreign.next()).flatten();
        symbol.rename(part, Some(&borrowed.unwrap_or_else(|| format!("private_{index}"))));
    }
}
