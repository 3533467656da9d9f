//! Links the modules of a stage into the one program that they mean (SPIR-V 2.13).
//!
//! An import binds to the one export of its name, and must have its type. Function control and
//! parameter attributes are the definition's. Copies of a `LinkOnceODR` symbol stand for each other.
//! All else is private to its module, whatever its `OpName`.

mod append;
mod copies;

use assay_ir::{
    Checked, Decorations, Def, FunctionId, Module, TypeId, ValueId, spirv::LinkageType,
};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LinkError {
    #[error("{0}")]
    Invalid(String),
    #[error("the interpreter does not support {0}")]
    Unsupported(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Symbol {
    Function(FunctionId),
    Value(ValueId),
}

/// One module's use of a name.
struct Mention<'a> {
    module: &'a str,
    kind: LinkageType,
    symbol: Symbol,
}

/// Takes each module with its name, the one with the entry point first. The definitions keep their linkage.
pub fn link(modules: &[(&str, &Checked)]) -> Result<Vec<u32>, LinkError> {
    let Some(((_, first), libraries)) = modules.split_first() else { return Ok(Vec::new()) };
    let mut whole = Module::new(first.environment(), first.version);
    let (mut names, mut entries) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for &(name, module) in modules {
        if !module.is_whole() {
            return Err(LinkError::Unsupported(format!(
                "all that is in `{name}`, so cannot link it"
            )));
        }
        if let Some(entry) = module.entry_points.iter().find(|entry| !entries.insert(&entry.name)) {
            return Err(LinkError::Invalid(format!(
                "two modules have a kernel named {:?}",
                entry.name
            )));
        }
        let place = append::append(&mut whole, module)?;
        let functions = module
            .functions
            .iter()
            .map(|(id, it)| (&it.decorations, Symbol::Function(place.function(id))));
        let values =
            module.values.iter().map(|(id, it)| (&it.decorations, Symbol::Value(place.value(id))));
        for (decorations, symbol) in functions.chain(values) {
            if let Some((linked, kind)) = decorations.linkage() {
                names.entry(linked).or_default().push(Mention { module: name, kind, symbol });
            }
        }
    }
    // The first module's handles are as they were.
    whole.entry_points.clone_from(&first.entry_points);
    whole.version = libraries.iter().map(|(_, it)| it.version).fold(first.version, Ord::max);
    let mut bound = BTreeMap::new();
    for (name, mentions) in &names {
        let definition = definition(&whole, name, mentions)?;
        bound.extend(
            mentions.iter().map(|it| (it.symbol, definition)).filter(|(from, to)| from != to),
        );
    }
    redirect(&mut whole, &bound);
    for (name, mentions) in &names {
        let mut copies = mentions.iter().filter(|it| it.kind == LinkageType::LinkOnceODR);
        if let Some(kept) = copies.next()
            && !copies.all(|other| copies::are_alike(&whole, kept.symbol, other.symbol))
        {
            return Err(LinkError::Unsupported(format!(
                "copies of {name:?} that differ, of which a linker may keep any"
            )));
        }
    }
    for &symbol in bound.keys() {
        match symbol {
            Symbol::Function(function) => whole.functions[function].decorations.clear(),
            Symbol::Value(value) => whole[value].decorations.clear(),
        }
    }
    Ok(assay_ir::write(&whole))
}

fn definition(whole: &Module, name: &str, mentions: &[Mention]) -> Result<Symbol, LinkError> {
    let invalid = |why| Err(LinkError::Invalid(why));
    let of = |kind| mentions.iter().filter(move |it| it.kind == kind);
    let mut definitions = of(LinkageType::Export).chain(of(LinkageType::LinkOnceODR));
    let Some(first) = definitions.next() else {
        return invalid(format!(
            "`{}` imports {name:?}, which no module exports",
            mentions[0].module
        ));
    };
    if let (LinkageType::Export, Some(second)) = (first.kind, definitions.next()) {
        return invalid(format!("both `{}` and `{}` define {name:?}", first.module, second.module));
    }
    if let Some(other) =
        mentions.iter().find(|it| type_of(whole, it.symbol) != type_of(whole, first.symbol))
    {
        return invalid(format!(
            "{name:?} has one type in `{}` and another in `{}`",
            first.module, other.module
        ));
    }
    // SPV_KHR_linkonce_odr lets a compiler discard a copy that its own module does not need.
    if first.kind == LinkageType::LinkOnceODR && of(LinkageType::Import).next().is_some() {
        return Err(LinkError::Unsupported(format!(
            "an import of {name:?}, whose LinkOnceODR copies a compiler may discard"
        )));
    }
    Ok(first.symbol)
}

/// A function's result type, if it is one, and then the types of the parameters or of the variable.
fn type_of(whole: &Module, symbol: Symbol) -> (Option<TypeId>, Vec<TypeId>) {
    match symbol {
        Symbol::Value(variable) => (None, vec![whole[variable].ty]),
        Symbol::Function(function) => {
            let function = &whole.functions[function];
            (Some(function.result), function.parameters.iter().map(|&it| whole[it].ty).collect())
        }
    }
}

fn redirect(whole: &mut Module, bound: &BTreeMap<Symbol, Symbol>) {
    let rebind = |value: &mut ValueId| {
        if let Some(&Symbol::Value(definition)) = bound.get(&Symbol::Value(*value)) {
            *value = definition;
        }
    };
    for value in whole.values.handles() {
        whole[value].def.for_each_operand_mut(rebind);
        if let Def::Call(callee, _) = &mut whole[value].def
            && let Some(&Symbol::Function(definition)) = bound.get(&Symbol::Function(*callee))
        {
            *callee = definition;
        }
    }
    for function in whole.functions.handles() {
        let blocks = &mut whole.functions[function].blocks;
        blocks
            .handles()
            .for_each(|block| blocks[block].terminator.operand_mut().into_iter().for_each(rebind));
    }
}
