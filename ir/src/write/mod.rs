//! The IR to a binary.

mod debug_info;
mod function;
mod globals;
mod stream;

use crate::{
    Decoration, EntryPoint, ExecutionMode, FunctionId, LocalSize, Module, ScalarType, ValueId,
    Version,
    reach::{Interfaces, Item, Reach},
};
use spirv::{Op, StorageClass};
use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};
use stream::{Id, Section, Word, Word::Literal, Words, string};

/// Writes what the entry points and exports reach, with equal constants merged.
/// The capabilities and extensions are those that the module declares.
pub fn write(module: &Module) -> Vec<u32> {
    let reach = Reach::written(module);
    let mut writer = Writer::new(module);
    writer.declare_globals(&reach);
    let (imported, defined): (Vec<_>, Vec<_>) =
        reach.functions.iter().partition(|&&function| module.functions[function].order.is_empty());
    imported.into_iter().chain(defined).for_each(|function| writer.function(function));
    writer.entry_points();
    writer.finish()
}

struct Writer<'a> {
    module: &'a Module,
    id_count: u32,
    types: Vec<Option<Id>>,
    values: Vec<Option<Id>>,
    functions: Vec<Option<Id>>,
    /// Whether each constant that is declared can be specialized.
    specializable: Vec<bool>,
    /// The declarations that exist once, by their opcode and operands.
    unique: HashMap<(Op, Words), Id>,
    sets: HashMap<&'static str, Id>,
    texts: HashMap<Arc<str>, Id>,
    sections: Sections,
}

#[derive(Default)]
struct Sections {
    imports: Section,
    entry_points: Section,
    modes: Section,
    strings: Section,
    names: Section,
    annotations: Section,
    globals: Section,
    functions: Section,
}

impl<'a> Writer<'a> {
    fn new(module: &'a Module) -> Self {
        Self {
            module,
            id_count: 0,
            types: vec![None; module.types.len()],
            values: vec![None; module.values.len()],
            functions: vec![None; module.functions.len()],
            specializable: vec![false; module.values.len()],
            unique: HashMap::new(),
            sets: HashMap::new(),
            texts: HashMap::new(),
            sections: Sections::default(),
        }
    }

    fn fresh(&mut self) -> Id {
        self.id_count += 1;
        Id(self.id_count - 1)
    }

    fn slot(&mut self, item: Item) -> &mut Option<Id> {
        match item {
            Item::Function(function) => &mut self.functions[function.index()],
            Item::Value(value) => &mut self.values[value.index()],
            Item::Type(ty) => &mut self.types[ty.index()],
        }
    }

    fn id(&mut self, item: Item) -> Id {
        self.slot(item).unwrap_or_else(|| {
            let id = self.fresh();
            *self.slot(item).insert(id)
        })
    }

    fn value(&mut self, value: ValueId) -> Word {
        Word::Id(self.id(Item::Value(value)))
    }

    fn ty(&mut self, ty: crate::TypeId) -> Word {
        Word::Id(self.id(Item::Type(ty)))
    }

    fn callee(&mut self, function: FunctionId) -> Word {
        Word::Id(self.id(Item::Function(function)))
    }

    fn annotate<'d>(
        &mut self,
        target: Word,
        name: Option<&str>,
        decorations: impl IntoIterator<Item = &'d Decoration>,
    ) {
        if let Some(name) = name {
            self.sections.names.push(Op::Name, [target].into_iter().chain(string(name)));
        }
        decorations.into_iter().for_each(|decoration| self.decorate(target, None, decoration));
    }

    fn decorate(&mut self, target: Word, member: Option<u32>, decoration: &Decoration) {
        let mut words = Words::from_iter([target].into_iter().chain(member.map(Literal)));
        words.push(Literal(decoration.kind() as u32));
        match decoration {
            Decoration::Flag(_) => {}
            Decoration::Number(_, number) => words.push(Literal(*number)),
            Decoration::Id(_, value) => words.push(self.value(*value)),
            Decoration::Text(_, text) => words.extend(string(text)),
            Decoration::BuiltIn(built_in) => words.push(Literal(*built_in as u32)),
            Decoration::Rounding(mode) => words.push(Literal(*mode as u32)),
            Decoration::FastMath(flags) => words.push(Literal(flags.bits())),
            Decoration::Linkage(name, kind) => {
                words.extend(string(name).chain([Literal(*kind as u32)]))
            }
        }
        let opcode = match (decoration, member) {
            (Decoration::Id(..), _) => Op::DecorateId,
            (Decoration::Text(..), None) => Op::DecorateString,
            (Decoration::Text(..), Some(_)) => Op::MemberDecorateString,
            (_, None) => Op::Decorate,
            (_, Some(_)) => Op::MemberDecorate,
        };
        self.sections.annotations.push(opcode, words);
    }

    fn entry_points(&mut self) {
        let module = self.module;
        let interfaces = Interfaces::new(module);
        let mut with_modes = BTreeSet::new();
        for entry in &module.entry_points {
            let mut words = vec![Literal(entry.stage.model() as u32), self.callee(entry.function)];
            words.extend(string(&entry.name));
            let listed = interfaces
                .of(entry)
                .into_iter()
                .filter(|&variable| module.belongs_in_interface(variable));
            words.extend(listed.map(|variable| self.value(variable)));
            self.sections.entry_points.push(Op::EntryPoint, words);
            // Modes belong to the function, which entry points may share.
            if with_modes.insert(entry.function) {
                self.modes(entry);
            }
        }
    }

    fn modes(&mut self, entry: &EntryPoint) {
        use spirv::ExecutionMode as Mode;
        if let LocalSize::Ids(sizes) = entry.local_size {
            let sizes = sizes.map(|size| self.value(size));
            self.mode(entry, Op::ExecutionModeId, Mode::LocalSizeId, sizes);
        } else if entry.local_size != LocalSize::AtLaunch {
            // The built-in overrides the mode, but some tools look for the mode all the same.
            let sizes = self.module.default_local_size(entry).unwrap_or([1; 3]);
            self.mode(entry, Op::ExecutionMode, Mode::LocalSize, sizes.map(Literal));
        }
        for mode in &entry.modes {
            match mode {
                ExecutionMode::Plain(mode, literals) => {
                    self.mode(
                        entry,
                        Op::ExecutionMode,
                        *mode,
                        literals.iter().copied().map(Literal),
                    );
                }
                ExecutionMode::FastMathDefault(ty, flags) => {
                    let operands =
                        [self.scalar_type(*ty), self.integer(ScalarType::U32, flags.bits().into())];
                    self.mode(entry, Op::ExecutionModeId, Mode::FPFastMathDefault, operands);
                }
            }
        }
    }

    fn mode(
        &mut self,
        entry: &EntryPoint,
        opcode: Op,
        mode: spirv::ExecutionMode,
        operands: impl IntoIterator<Item = Word>,
    ) {
        let head = [self.callee(entry.function), Literal(mode as u32)];
        self.sections.modes.push(opcode, head.into_iter().chain(operands));
    }

    fn finish(self) -> Vec<u32> {
        let module = self.module;
        let mut requirements = Section::default();
        for &capability in &module.capabilities {
            requirements.push(Op::Capability, [Literal(capability as u32)]);
        }
        for extension in &module.extensions {
            requirements.push(Op::Extension, string(extension));
        }
        let mut model = Section::default();
        model.push(
            Op::MemoryModel,
            [module.addressing as u32, module.memory_model as u32].map(Literal),
        );
        let Sections {
            imports,
            entry_points,
            modes,
            strings,
            names,
            annotations,
            globals,
            functions,
        } = self.sections;
        let sections = [
            requirements,
            imports,
            model,
            entry_points,
            modes,
            strings,
            names,
            annotations,
            globals,
            functions,
        ];
        stream::link(module.version, self.id_count, &sections)
    }
}

impl Module {
    /// Whether `OpEntryPoint` lists this global variable when it is used.
    pub(crate) fn belongs_in_interface(&self, variable: ValueId) -> bool {
        let class = self.types.storage_class(self[variable].ty);
        self.version >= Version::v1(4)
            || matches!(class, Some(StorageClass::Input | StorageClass::Output))
    }
}
