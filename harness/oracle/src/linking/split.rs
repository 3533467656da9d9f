//! Spreads one program over several modules that link to it again.

use assay_ir::{
    Decoration, Decorations, Def, FunctionId, Module, ValueId,
    spirv::{self, Capability, LinkageType},
};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symbol {
    Function(FunctionId),
    Variable(ValueId),
}

/// How modules share a symbol.
#[derive(Clone, Debug)]
pub struct Linked {
    pub name: String,
    /// The module that exports it. With none, each that needs it has a `LinkOnceODR` copy.
    pub home: Option<usize>,
    /// Its imports leave out the parameter attributes, which count only in the definition.
    pub has_bare_imports: bool,
}

/// A symbol that is not listed is private, and each module that needs it has its own.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The first has the entry points.
    pub modules: usize,
    pub symbols: BTreeMap<Symbol, Linked>,
}

impl Symbol {
    /// The functions and global variables that would be written.
    pub fn all_in(module: &Module) -> BTreeSet<Self> {
        let variables =
            module.reachable_values().into_iter().filter(|&it| module.is_global_variable(it));
        let functions = module.reachable_functions().into_iter();
        functions.map(Self::Function).chain(variables.map(Self::Variable)).collect()
    }

    pub fn decorations(self, module: &Module) -> &[Decoration] {
        match self {
            Self::Function(function) => &module.functions[function].decorations,
            Self::Variable(variable) => &module[variable].decorations,
        }
    }

    fn decorations_mut(self, module: &mut Module) -> &mut Vec<Decoration> {
        match self {
            Self::Function(function) => &mut module.functions[function].decorations,
            Self::Variable(variable) => &mut module[variable].decorations,
        }
    }

    pub fn rename(self, module: &mut Module, name: Option<&str>) {
        match self {
            Self::Function(function) => module.functions[function].name = name.map(Into::into),
            Self::Variable(variable) => module[variable].name = name.map(Into::into),
        }
    }

    fn parameters(self, module: &Module) -> &[ValueId] {
        match self {
            Self::Function(function) => &module.functions[function].parameters,
            Self::Variable(_) => &[],
        }
    }

    fn has_attributes(self, module: &Module) -> bool {
        self.parameters(module).iter().any(|&it| module[it].decorations.iter().any(is_attribute))
    }

    fn make_import(self, module: &mut Module, is_bare: bool) {
        for parameter in self.parameters(module).to_vec() {
            module[parameter].decorations.retain(|it| is_attribute(it) && !is_bare);
        }
        match self {
            Self::Function(function) => {
                module.functions[function].order.clear();
                module.functions[function].variables.clear();
            }
            Self::Variable(variable) => {
                if let Def::Variable { initializer, .. } = &mut module[variable].def {
                    *initializer = None;
                }
            }
        }
    }
}

fn is_attribute(decoration: &Decoration) -> bool {
    decoration.kind() == spirv::Decoration::FuncParamAttr
}

impl Layout {
    /// Takes the linkage out of the program that these modules were linked to.
    pub fn take(program: &mut Module, modules: &[&Module]) -> Self {
        let (mut homes, mut attributed) = (BTreeMap::new(), BTreeSet::new());
        for (index, module) in modules.iter().enumerate() {
            for symbol in Symbol::all_in(module) {
                match symbol.decorations(module).linkage() {
                    Some((name, LinkageType::Export)) => _ = homes.insert(name, index),
                    Some((name, LinkageType::Import)) if symbol.has_attributes(module) => {
                        attributed.insert(name);
                    }
                    _ => {}
                }
            }
        }
        let mut symbols = BTreeMap::new();
        for symbol in Symbol::all_in(program) {
            let Some((name, _)) = symbol.decorations(program).linkage() else { continue };
            let (home, has_bare_imports) = (homes.get(name).copied(), !attributed.contains(name));
            symbols.insert(symbol, Linked { name: name.into(), home, has_bare_imports });
            symbol.decorations_mut(program).retain(|it| !matches!(it, Decoration::Linkage(..)));
        }
        Self { modules: modules.len(), symbols }
    }

    /// Each module declares all that the program does. What the entry points do not reach is in none.
    pub fn split(&self, program: &Module) -> Vec<Module> {
        let live = Symbol::all_in(program);
        let symbols = || self.symbols.iter().filter(|(symbol, _)| live.contains(symbol));
        let part = |index| {
            let mut module = program.clone();
            if index > 0 {
                module.entry_points.clear();
                module.functions.handles().for_each(|it| module.functions[it].is_kept = false);
            }
            if self.modules > 1 {
                module.capabilities.insert(Capability::Linkage);
            }
            for (symbol, linked) in symbols() {
                let kind = match linked.home {
                    None => continue,
                    Some(home) if home == index => LinkageType::Export,
                    Some(_) => {
                        symbol.make_import(&mut module, linked.has_bare_imports);
                        LinkageType::Import
                    }
                };
                symbol
                    .decorations_mut(&mut module)
                    .push(Decoration::Linkage(linked.name.clone(), kind));
            }
            let needed = Symbol::all_in(&module);
            for (symbol, linked) in
                symbols().filter(|(it, linked)| linked.home.is_none() && needed.contains(it))
            {
                let copy = Decoration::Linkage(linked.name.clone(), LinkageType::LinkOnceODR);
                symbol.decorations_mut(&mut module).push(copy);
            }
            module
        };
        (0..self.modules).map(part).collect()
    }
}
