//! A parsed shader to a kernel. What all drivers share is here; each [`Model`] adds its own.

mod alu;
pub mod float;
mod flow;
pub mod integer;
pub mod matrix;
mod memory;
mod subgroup;

pub use memory::Place;

use crate::{
    Result, changed,
    code::{Code, Word, Words},
    driver::{DriverMemory, Model},
    text::{Definition, Header, Intrinsic, Shader},
    unknown,
};
use assay_ir::{
    BlockId, Build, EntryPoint, ExecutionMode, LocalSize, Module, Op, PipelineStage, ScalarType,
    Terminator, ValueId,
    spirv::{BuiltIn, ExecutionMode as Mode},
};
use smallvec::smallvec;
use std::{cell::RefCell, collections::BTreeMap};

pub const ENTRY: &str = "main";

pub struct Lifter<'c> {
    pub code: &'c Code,
    pub header: &'c Header,
    pub subgroup_size: u32,
    model: &'c dyn Model,
    driver_memory: &'c DriverMemory,
    /// Holds what is computed once for each invocation.
    prologue: BlockId,
    built_ins: RefCell<Vec<(BuiltIn, Words<'c>)>>,
    variables: memory::Variables,
}

/// An intrinsic, with its sources lifted.
pub struct Call<'a, 'c> {
    pub intrinsic: &'a Intrinsic<'a>,
    pub name: &'a str,
    sources: &'a [Words<'c>],
    defines: Option<Definition>,
}

/// The module, and the values that each line defines.
pub fn kernel(
    shader: &Shader,
    model: &dyn Model,
    driver_memory: &DriverMemory,
    subgroup_size: u32,
) -> Result<(Module, BTreeMap<usize, Vec<ValueId>>)> {
    let (code, header) = (Code::new(), &shader.header);
    let prologue = code.writer().cursor.block;
    let lifter = Lifter {
        code: &code,
        header,
        subgroup_size,
        model,
        driver_memory,
        prologue,
        built_ins: RefCell::default(),
        variables: memory::Variables::default(),
    };
    let results = flow::function(&lifter, &shader.body)?;
    drop(lifter);
    let mut writer = code.into_writer();
    writer.end(Terminator::Return(None));
    let mut modes = Vec::new();
    for bits in [16, 32, 64] {
        let mode = |mode| ExecutionMode::Plain(mode, vec![bits]);
        modes.extend(header.flushes(bits).then(|| mode(Mode::DenormFlushToZero)));
        modes.extend(header.rounds_toward_zero(bits).then(|| mode(Mode::RoundingModeRTZ)));
    }
    writer.module.entry_points.push(EntryPoint {
        name: ENTRY.into(),
        stage: PipelineStage::Kernel,
        function: writer.cursor.function,
        local_size: LocalSize::Fixed(header.workgroup_size),
        modes,
    });
    Ok((writer.module, results))
}

impl<'c> Lifter<'c> {
    fn intrinsic(&self, call: &Call<'_, 'c>) -> Result<Words<'c>> {
        let families = [Self::system_value, Self::memory, Self::subgroup];
        let mut words = self.model.intrinsic(self, call)?;
        for family in families {
            if words.is_none() {
                words = family(self, call)?;
            }
        }
        let Some(words) = words else { return unknown(format_args!("@{}", call.name)) };
        call.intrinsic.require_all_read()?;
        Ok(words)
    }

    fn system_value(&self, call: &Call<'_, 'c>) -> Result<Option<Words<'c>>> {
        let constants = |values: &[u32]| values.iter().map(|&value| self.code.u32(value)).collect();
        let words: Words = match call.name {
            "load_local_invocation_id" => self.built_in(BuiltIn::LocalInvocationId),
            "load_workgroup_id" => self.built_in(BuiltIn::WorkgroupId),
            "load_num_workgroups" => self.built_in(BuiltIn::NumWorkgroups),
            "load_workgroup_size" => constants(&self.header.workgroup_size),
            "load_base_workgroup_id" => constants(&[0; 3]),
            "load_local_invocation_index" => smallvec![self.local_index()],
            "load_subgroup_invocation" => smallvec![self.lane()],
            "load_subgroup_id" => smallvec![self.subgroup_id()],
            "load_subgroup_size" => constants(&[self.subgroup_size]),
            "load_num_subgroups" => constants(&[self.subgroup_count()]),
            _ => return Ok(None),
        };
        let bits = call.result()?.bits;
        Ok(Some(call.leading(&words)?.iter().map(|word| word.resized(bits)).collect()))
    }

    /// Writes code that runs once, before the shader's own.
    fn in_prologue<T>(&self, write: impl FnOnce() -> T) -> T {
        let block = std::mem::replace(&mut self.code.writer().cursor.block, self.prologue);
        let result = write();
        self.code.writer().cursor.block = block;
        result
    }

    /// Three ids or sizes, in 32 bits each.
    pub fn built_in(&self, which: BuiltIn) -> Words<'c> {
        if let Some((_, words)) = self.built_ins.borrow().iter().find(|known| known.0 == which) {
            return words.clone();
        }
        let words: Words = self.in_prologue(|| {
            let ty = self.code.writer().module.types.vector(ScalarType::unsigned(64), 3);
            let vector = self.code.writer().load_built_in(which, ty);
            self.code.parts(vector, 64, 3).iter().map(|part| part.resized(32)).collect()
        });
        self.built_ins.borrow_mut().push((which, words.clone()));
        words
    }

    /// The lanes are filled in this order, with x fastest.
    pub fn local_index(&self) -> Word<'c> {
        self.index_of(&self.built_in(BuiltIn::LocalInvocationId))
    }

    pub fn index_of(&self, id: &[Word<'c>]) -> Word<'c> {
        let [width, height, _] = self.header.workgroup_size;
        match self.header.invocations() == width {
            true => id[0],
            false => (id[2] * u64::from(height) + id[1]) * u64::from(width) + id[0],
        }
    }

    /// The local id on hardware that gives each quad of lanes a square of two by two.
    pub fn local_id_in_squares(&self) -> Words<'c> {
        let [width, height, _] = self.header.workgroup_size.map(u64::from);
        let (index, quads_in_row) = (self.local_index(), width.div_ceil(2));
        let x = ((index >> 2).binary(Op::UMod, quads_in_row) << 1) | (index & 1);
        let row = ((index >> 2).binary(Op::UDiv, quads_in_row) << 1) | ((index >> 1) & 1);
        smallvec![x, row.binary(Op::UMod, height), row.binary(Op::UDiv, height)]
    }

    pub fn lane(&self) -> Word<'c> {
        self.local_index() & u64::from(self.subgroup_size - 1)
    }

    pub fn subgroup_id(&self) -> Word<'c> {
        self.local_index() >> u64::from(self.subgroup_size.ilog2())
    }

    pub fn subgroup_count(&self) -> u32 {
        self.header.invocations().div_ceil(self.subgroup_size)
    }
}

impl<'c> Call<'_, 'c> {
    pub fn result(&self) -> Result<Definition> {
        self.defines.map_or_else(|| self.misshapen(), Ok)
    }

    pub fn vector(&self, index: usize) -> Result<&[Word<'c>]> {
        self.sources.get(index).map_or_else(|| self.misshapen(), |source| Ok(&source[..]))
    }

    pub fn scalar(&self, index: usize) -> Result<Word<'c>> {
        match *self.vector(index)? {
            [word] => Ok(word),
            _ => self.misshapen(),
        }
    }

    /// The `base` index, or 0 if there is none.
    pub fn base(&self) -> Result<u64> {
        self.intrinsic.number_or_zero("base")
    }

    /// As many of the words as the result has components.
    pub fn leading(&self, words: &[Word<'c>]) -> Result<Words<'c>> {
        words
            .get(..self.result()?.components)
            .map_or_else(|| self.misshapen(), |all| Ok(all.into()))
    }

    /// Refuses a further source, which might change what the intrinsic does.
    pub fn require_sources(&self, count: usize) -> Result<()> {
        if self.sources.len() == count { Ok(()) } else { self.misshapen() }
    }

    pub fn misshapen<T>(&self) -> Result<T> {
        changed(format_args!("@{} has other sources or results", self.name))
    }
}
