//! A binary to the IR, in one pass. Ids become handles here, and nowhere else.

mod annotations;
mod entry;
mod function;
mod globals;
mod section;
mod synonyms;
mod trim;
mod used;

use crate::{
    Def, Environment, Error, Function, FunctionId, Module, Origin, Place, SourceLine, TypeId,
    Value, ValueId,
    binary::{IdMap, Instruction, Parser},
    check,
    error::{invalid, require},
    grammar::{self, Set},
};
pub(crate) use function::is_terminator;
pub(crate) use synonyms::is_synonym;
pub use trim::{trimmed_for, without_idle_layouts, without_unused};

use annotations::Annotations;
use section::Section;
use spirv::Op;
use std::{
    collections::{BTreeMap, HashSet},
    ops::Deref,
    sync::Arc,
};
use used::Used;

// Instructions of `NonSemantic.Shader.DebugInfo.100`.
const DEBUG_SOURCE: u32 = 35;
const DEBUG_LINE: u32 = 103;
const DEBUG_NO_LINE: u32 = 104;

/// A module that has passed the checker: its handles, types and operands can be relied on.
#[derive(Clone, Debug)]
pub struct Checked {
    module: Module,
    flaw: Option<Error>,
    is_whole: bool,
    passed_over: Vec<(String, Error)>,
}

impl Checked {
    /// Checks a module that was built only to be interpreted, and keeps its handles. It is not held
    /// to the capabilities that it declares, nor to the rules that only a compiler relies on.
    #[doc(hidden)]
    pub fn to_interpret(module: Module) -> Result<Self, Error> {
        for (ty, _) in module.types.iter() {
            check::declared_type(&module, ty)?;
        }
        for (_, function) in module.functions.iter() {
            check::control_flow(&module, function, &[])?;
        }
        check::meaning(&module)?;
        Ok(Self { module, flaw: None, is_whole: true, passed_over: Vec::new() })
    }

    /// The module, to edit. Write it and read it back to have it checked again.
    pub fn into_module(self) -> Module {
        self.module
    }

    /// A broken rule that leaves no doubt of what the module means. Such a module can be run, but
    /// it is invalid, so no compiler can be blamed for what it makes of it.
    pub fn flaw(&self) -> Option<&Error> {
        self.flaw.as_ref()
    }

    /// False if the binary has something that we do not model, so that only what its compute
    /// entry points use was read and checked.
    #[doc(hidden)]
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// The compute entry points that were left out, each with what it uses that we do not model.
    #[doc(hidden)]
    pub fn passed_over(&self) -> &[(String, Error)] {
        &self.passed_over
    }

    /// Why the entry point was left out, if it was.
    #[doc(hidden)]
    pub fn refusal_of(&self, entry: &str) -> Option<&Error> {
        self.passed_over.iter().find(|(name, _)| name == entry).map(|(_, error)| error)
    }
}

impl Deref for Checked {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.module
    }
}

/// Reads and checks a module. Each value comes after its operands, but for those of a phi.
/// What we do not model is passed over if no entry point uses it, and so are the graphics stages of
/// a module that has a compute entry point.
pub fn read(words: &[u32]) -> Result<Checked, Error> {
    match read_part(words, None) {
        Err(refusal) if refusal.is_unsupported() => trim::read_used(words, refusal),
        done => done,
    }
}

/// `None` stands for the whole module.
fn read_part(words: &[u32], part: Option<&Used>) -> Result<Checked, Error> {
    let (reader, instructions) = read_with(words, part, Twins::Merged)?;
    let facts = check::module(&reader.module, &reader.paraphrases)?;
    if reader.has_twins {
        let (reader, _) = read_with(words, part, Twins::Apart)?;
        check::module(&reader.module, &reader.paraphrases)?;
    }
    let Reader { module, entities, .. } = reader;
    let flaw =
        check::validity(&module, &facts, &check::Spelling::new(&module, &instructions, &entities))?;
    Ok(Checked { module, flaw, is_whole: part.is_none(), passed_over: Vec::new() })
}

/// What becomes of types that are declared alike. To the IR they are one type. To SPIR-V they are
/// not, so a module that has some is checked a second time with them kept apart.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Twins {
    Merged,
    Apart,
}

fn read_with<'a>(
    words: &'a [u32],
    part: Option<&Used>,
    twins: Twins,
) -> Result<(Reader<'a>, Vec<Instruction<'a>>), Error> {
    let mut parser = Parser::new(words)?;
    let mut reader = Reader::new(&parser, words.len(), part, twins);
    let mut instructions = Vec::new();
    while let Some(instruction) = parser.next_instruction()? {
        let instruction = match part {
            Some(part) => part.part_of(instruction),
            None => Some(instruction),
        };
        let Some(instruction) = instruction else { continue };
        reader.instruction(&instruction).map_err(|error| at(&instruction, error))?;
        instructions.push(instruction);
    }
    reader.finish().map_err(|error| error.or_at(Place::Word(words.len() as u32)))?;
    Ok((reader, instructions))
}

pub(crate) fn at(instruction: &Instruction, error: Error) -> Error {
    if error.place().is_some() {
        return error;
    }
    error
        .about(format_args!("Op{}", grammar::of(instruction.opcode).opname))
        .at(Place::Word(instruction.offset))
}

/// What an id stands for.
#[derive(Clone)]
pub(crate) enum Entity {
    Type(TypeId),
    /// A pointer type that is announced, and not yet declared.
    Forward(TypeId),
    /// The result type and the parameter types.
    Signature(TypeId, Arc<[TypeId]>),
    /// With the function that it belongs to, unless it is global.
    Value(ValueId, Option<FunctionId>),
    /// A string, or the source file of that name in debug information.
    Text(Arc<str>),
    Group,
    Other,
}

struct Reader<'a> {
    module: Module,
    section: Section,
    entities: IdMap<Entity>,
    /// Calls and entry points name functions that come later.
    functions: BTreeMap<u32, FunctionId>,
    annotations: Annotations,
    /// Entry points and their modes, which are read last.
    deferred: Vec<Instruction<'a>>,
    /// The types that a module may declare only once.
    unique_types: HashSet<(Op, &'a [u32])>,
    line: Option<SourceLine>,
    open: Option<function::Open<'a>>,
    has_memory_model: bool,
    /// It has entry points, and none that a dispatch runs. Otherwise graphics are passed over.
    is_graphics: bool,
    twins: Twins,
    has_twins: bool,
    /// The values that stand for synonyms, in order. What they need is not what the module does.
    paraphrases: Vec<ValueId>,
    replicas_left: u64,
}

impl<'a> Reader<'a> {
    fn new(parser: &Parser, size: usize, part: Option<&Used>, twins: Twins) -> Self {
        let mut module = Module::new(Environment::Vulkan, parser.version);
        let void = module.types.void();
        let functions = (parser.ahead().filter(|&(opcode, _)| opcode == Op::Function as u32))
            .filter_map(|(_, words)| words.get(1).copied())
            .filter(|&id| part.is_none_or(|part| part.has(id)))
            .map(|id| (id, module.functions.push(Function::new(void))))
            .collect();
        let stages = Vec::from_iter(
            (parser.ahead().filter(|&(opcode, _)| opcode == Op::EntryPoint as u32))
                .filter_map(|(_, words)| entry::stage_of(*words.first()?)),
        );
        Self {
            module,
            is_graphics: !stages.is_empty() && stages.iter().all(|stage| stage.is_graphics()),
            section: Section::Capabilities,
            entities: IdMap::new(size),
            functions,
            annotations: Annotations::new(size),
            deferred: Vec::new(),
            unique_types: HashSet::new(),
            line: None,
            open: None,
            has_memory_model: false,
            twins,
            has_twins: false,
            paraphrases: Vec::new(),
            replicas_left: synonyms::MOST_REPLICAS,
        }
    }

    fn instruction(&mut self, instruction: &Instruction<'a>) -> Result<(), Error> {
        let section = Section::of(instruction, self.section);
        require!(section >= self.section, "it is out of place: it belongs before {}", self.section);
        require!(
            self.has_memory_model || section <= Section::MemoryModel,
            "OpMemoryModel must come before it"
        );
        self.section = section;
        let words = instruction.words;
        match instruction.opcode {
            Op::Capability => {
                self.module.capabilities.extend(spirv::Capability::from_u32(words[0]))
            }
            Op::Extension => drop(self.module.extensions.insert(instruction.operands[0].string())),
            Op::ExtInstImport => self.import(instruction)?,
            Op::MemoryModel => self.memory_model(words[0], words[1])?,
            Op::EntryPoint | Op::ExecutionMode | Op::ExecutionModeId => self.defer(instruction)?,
            Op::String => {
                self.define(instruction, Entity::Text(instruction.operands[0].string().into()))?
            }
            Op::Source if words.len() > 2 => drop(self.text(words[2])?),
            Op::Source | Op::SourceContinued | Op::SourceExtension | Op::ModuleProcessed => {}
            Op::Line => {
                self.line = Some(SourceLine {
                    file: self.text(words[0])?,
                    line: words[1],
                    column: words[2],
                })
            }
            Op::NoLine => self.line = None,
            Op::Undef => self.undefined(instruction)?,
            _ if instruction.set.is_some_and(Set::is_inert) => {
                self.debug_information(instruction)?
            }
            _ if section < Section::Globals => self.annotation(instruction)?,
            _ if section == Section::Globals => self.global(instruction)?,
            _ => self.code(instruction)?,
        }
        Ok(())
    }

    fn import(&mut self, instruction: &Instruction) -> Result<(), Error> {
        let name = instruction.operands[0].string();
        if Set::named(&name) == Set::Unknown {
            require!(name.starts_with("SPV_"), "{name:?} is not an instruction set");
            return Err(Error::unsupported(format_args!("the instruction set {name:?}")));
        }
        // glslang may leave this set's `OpExtension` out, and spirv-val asks for none.
        if name == Set::TRINARY_NAME {
            self.module.extensions.insert(name);
        }
        self.define(instruction, Entity::Other)
    }

    fn memory_model(&mut self, addressing: u32, model: u32) -> Result<(), Error> {
        require!(
            !std::mem::replace(&mut self.has_memory_model, true),
            "the module has one already"
        );
        let known =
            spirv::AddressingModel::from_u32(addressing).zip(spirv::MemoryModel::from_u32(model));
        (self.module.addressing, self.module.memory_model) =
            known.ok_or_else(|| invalid!("unknown models"))?;
        match self.module.addressing {
            spirv::AddressingModel::Physical32 => Err(Error::unsupported("32-bit addresses")),
            _ => Ok(()),
        }
    }

    /// Keeps the source lines of `NonSemantic.Shader.DebugInfo.100`, and drops the rest.
    fn debug_information(&mut self, instruction: &Instruction) -> Result<(), Error> {
        let mut entity = Entity::Other;
        if instruction.set == Some(Set::ShaderDebugInfo) {
            self.module.has_debug_info = true;
            match instruction.words[1..] {
                [DEBUG_SOURCE, file, ..] => entity = Entity::Text(self.text(file)?),
                [DEBUG_LINE, source, line, _, column, ..] => {
                    let number = |id| self.constant(id).map_or(0, |bits| bits as u32);
                    self.line = Some(SourceLine {
                        file: self.text(source)?,
                        line: number(line),
                        column: number(column),
                    });
                }
                [DEBUG_NO_LINE] => self.line = None,
                _ => {}
            }
        }
        self.define(instruction, entity)
    }

    fn finish(&mut self) -> Result<(), Error> {
        require!(self.has_memory_model, "the module ends before its OpMemoryModel");
        require!(self.open.is_none(), "the module ends inside a function");
        self.finish_annotations()?;
        self.entry_points()
    }

    fn define(&mut self, instruction: &Instruction, entity: Entity) -> Result<(), Error> {
        let Some(id) = instruction.result else { return Ok(()) };
        require!(self.entities.insert(id, entity).is_none(), "its result is defined twice");
        Ok(())
    }

    fn add_value(
        &mut self,
        instruction: &Instruction,
        def: Def,
        owner: Option<FunctionId>,
    ) -> Result<ValueId, Error> {
        let ty = match instruction.result_type {
            Some(id) => self.ty(id)?,
            None => self.module.types.void(),
        };
        let mut value = Value::new(ty, def);
        value.origin =
            Some(Origin { word_offset: instruction.offset, result_id: instruction.result });
        value.line = self.line.clone();
        if let Some(id) = instruction.result {
            (value.name, value.decorations) = self.annotations.take_for_value(id)?;
        }
        let value = self.module.values.push(value);
        self.define(instruction, Entity::Value(value, owner))?;
        Ok(value)
    }

    fn entity(&self, id: u32) -> Result<&Entity, Error> {
        self.entities
            .get(id)
            .ok_or_else(|| invalid!("the id {id} is not defined before it is used"))
    }

    fn ty(&self, id: u32) -> Result<TypeId, Error> {
        match *self.entity(id)? {
            Entity::Type(ty) | Entity::Forward(ty) => Ok(ty),
            Entity::Signature(..)
                if self.module.capabilities.contains(&spirv::Capability::FunctionPointersINTEL) =>
            {
                Err(Error::unsupported("function pointers"))
            }
            _ => Err(invalid!("the id {id} is not the type of a value")),
        }
    }

    fn value(&self, id: u32) -> Result<ValueId, Error> {
        let Entity::Value(value, owner) = *self.entity(id)? else {
            return Err(invalid!("the id {id} is not a value"));
        };
        let is_visible = owner.is_none() || owner == self.open.as_ref().map(|open| open.handle);
        require!(is_visible, "the id {id} belongs to another function");
        Ok(value)
    }

    fn constant(&self, id: u32) -> Result<u64, Error> {
        let value = self.value(id)?;
        match self.module[value].def {
            Def::SpecConstant(_) | Def::SpecOp(_) => {
                Err(Error::unsupported("a specialization constant in this place"))
            }
            _ => self
                .module
                .constant_bits(value)
                .ok_or_else(|| invalid!("the id {id} is not a scalar constant")),
        }
    }

    fn text(&self, id: u32) -> Result<Arc<str>, Error> {
        match self.entity(id)? {
            Entity::Text(text) => Ok(text.clone()),
            _ => Err(invalid!("the id {id} is not a string")),
        }
    }

    fn function(&self, id: u32) -> Result<FunctionId, Error> {
        self.functions.get(&id).copied().ok_or_else(|| invalid!("the id {id} is not a function"))
    }
}
