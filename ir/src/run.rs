//! A run: a pipeline, its bindings and its work, over resources.
//!
//! A run names modules and buffers by their indices and holds neither, so it stays small, and the same
//! value serves for a tool's output and for the buffers as an earlier run left them.

use crate::{Draw, Image, ImageDescriptor, Primitives};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// What a compiler is asked to build and execute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    pub pipeline: Pipeline,
    pub bindings: Bindings,
    pub work: Work,
    /// Where each invocation stores three 32-bit words: its subgroup's id, its lane and the subgroup
    /// size. Invocation `i` of workgroup `g` has entry `g * workgroup size + i`, both counted with x fastest.
    pub lane_record: Option<Region>,
    /// Where the results of atomics are stored, each in a place of its own.
    pub atomic_records: Vec<Region>,
}

/// One stage or more, in the order in which they execute. A dispatch has one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pipeline {
    first: Stage,
    later: Vec<Stage>,
}

/// An entry point, the modules that are linked to make it, and how it is specialized. The entry point
/// says which stage of a pipeline it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stage {
    /// The index of the module that has the entry point.
    pub module: usize,
    /// The indices of the modules that are linked with it. Only a kernel can have any.
    pub libraries: Vec<usize>,
    pub entry: String,
    /// Bits by `SpecId`. The module gives each its width.
    pub specializations: BTreeMap<u32, u64>,
    /// Vulkan only. A kernel asks for a size with an execution mode.
    pub subgroups: SubgroupRequest,
}

/// How the stages reach the resources.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bindings {
    /// Vulkan only.
    pub descriptors: Vec<Descriptor>,
    /// Vulkan only: images, texel buffers and samplers.
    #[serde(default)]
    pub images: Vec<ImageDescriptor>,
    /// Vulkan only: the index of the buffer whose bytes are pushed.
    pub push_constants: Option<usize>,
    /// OpenCL only, in the order of the kernel's parameters.
    pub arguments: Vec<Argument>,
    /// Vulkan only: the addresses that are written into buffers before the work starts.
    #[serde(default)]
    pub addresses: Vec<DeviceAddress>,
}

/// Eight bytes that hold the device address of a buffer, which only the target knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceAddress {
    /// The index of the buffer that holds the address, which may be that of the push constants.
    pub holder: usize,
    /// The byte of the holder at which the address starts.
    pub at: usize,
    /// The index of the buffer that it points into.
    pub buffer: usize,
    /// How many bytes into that buffer it points.
    pub offset: u64,
}

/// What makes a pipeline execute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Work {
    Dispatch(Dispatch),
    Draw(Box<Draw>),
}

/// A grid of workgroups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Dispatch {
    /// Counts workgroups, not invocations.
    pub groups: [u32; 3],
    /// The workgroup size of a kernel that declares none.
    pub local: Option<[u32; 3]>,
}

/// What runs read and write, as it is at one moment. Each kind has a table of its own, so an index
/// never names a resource of the wrong kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Resources {
    pub buffers: Vec<Vec<u8>>,
    /// What the kernel printed in the run that left them so. `None` leaves that unchecked.
    #[serde(default)]
    pub printed: Option<Vec<u8>>,
}

/// Some bytes of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Region {
    pub buffer: usize,
    pub offset: usize,
    pub length: usize,
}

/// A buffer at a Vulkan binding.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Descriptor {
    pub set: u32,
    pub binding: u32,
    /// The place in a descriptor array, or 0.
    pub element: u32,
    pub kind: DescriptorKind,
    /// An index into the buffers of the [`Resources`]. One buffer may be bound several times.
    pub buffer: usize,
    pub offset: u64,
    /// `None` reaches to the end of the buffer.
    pub range: Option<u64>,
    /// Makes the descriptor a dynamic one, and is added to `offset`.
    pub dynamic_offset: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DescriptorKind {
    Storage,
    Uniform,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Argument {
    /// A pointer to the buffer with this index.
    Buffer(usize),
    /// The bytes of the buffer with this index, passed by value.
    Value(usize),
    /// A pointer to this many bytes of local memory.
    Local(u64),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SubgroupRequest {
    pub size: Option<SubgroupSize>,
    pub full: bool,
    pub varying: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SubgroupSize {
    Exactly(u32),
    Smallest,
    Largest,
}

impl Run {
    /// A run that binds nothing and records nothing.
    pub fn new(pipeline: Pipeline, work: Work) -> Self {
        let bindings = Bindings::default();
        Self { pipeline, bindings, work, lane_record: None, atomic_records: Vec::new() }
    }

    /// A dispatch of one entry point of the module with this index.
    pub fn compute(module: usize, entry: impl Into<String>, groups: [u32; 3]) -> Self {
        Self::new(Pipeline::new(Stage::new(module, entry)), Work::Dispatch(Dispatch::new(groups)))
    }

    /// What the model can say of this run, and nothing can execute.
    #[doc(hidden)]
    pub fn unsupported(&self) -> Option<&'static str> {
        if self.dispatch().is_some() && !self.pipeline.later.is_empty() {
            return Some("a pipeline of several stages");
        }
        if self.reuses_an_attachment() {
            return Some("an attachment that the same draw uses in another way");
        }
        let written = self.draw().map(|_| self.bindings.writable_buffers()).unwrap_or_default();
        if self.draw().is_some_and(|draw| draw.inputs().any(|input| written.contains(&input))) {
            return Some("vertex data or indices that the same draw can write");
        }
        if self.bindings.splits_a_write() {
            return Some("a buffer that is written, and is bound as an image and in another way");
        }
        let is_linked = self.pipeline.stages().any(|stage| !stage.libraries.is_empty());
        (is_linked && self.draw().is_some()).then_some("a draw with a stage of several modules")
    }

    /// As [`Self::unsupported`], for what cannot draw.
    #[doc(hidden)]
    pub fn unsupported_without_draws(&self) -> Option<&'static str> {
        self.draw().map(|_| "a draw").or_else(|| self.unsupported())
    }

    fn reuses_an_attachment(&self) -> bool {
        let is_reused = |image: &Image| self.buffers().filter(|&it| it == image.buffer).count() > 1;
        self.draw().is_some_and(|draw| draw.attachments().any(is_reused))
    }

    /// The first stage, which is the only one of a dispatch that is not [`Self::unsupported`].
    #[doc(hidden)]
    pub fn stage(&self) -> &Stage {
        &self.pipeline.first
    }

    #[doc(hidden)]
    pub fn stage_mut(&mut self) -> &mut Stage {
        &mut self.pipeline.first
    }

    #[doc(hidden)]
    pub fn dispatch(&self) -> Option<&Dispatch> {
        match &self.work {
            Work::Dispatch(dispatch) => Some(dispatch),
            Work::Draw(_) => None,
        }
    }

    #[doc(hidden)]
    pub fn draw(&self) -> Option<&Draw> {
        match &self.work {
            Work::Draw(draw) => Some(draw),
            Work::Dispatch(_) => None,
        }
    }

    #[doc(hidden)]
    pub fn draw_mut(&mut self) -> Option<&mut Draw> {
        match &mut self.work {
            Work::Draw(draw) => Some(draw),
            Work::Dispatch(_) => None,
        }
    }

    /// The workgroups that it launches. A draw of vertices counts as one.
    #[doc(hidden)]
    pub fn groups(&self) -> [u32; 3] {
        match &self.work {
            Work::Dispatch(dispatch) => dispatch.groups,
            Work::Draw(draw) => match draw.primitives {
                Primitives::Mesh(groups) => groups,
                Primitives::Vertices(_) => [1; 3],
            },
        }
    }

    /// A draw of vertices stays as it is.
    #[doc(hidden)]
    pub fn set_groups(&mut self, groups: [u32; 3]) {
        match &mut self.work {
            Work::Dispatch(dispatch) => dispatch.groups = groups,
            Work::Draw(draw) if draw.vertices().is_none() => {
                draw.primitives = Primitives::Mesh(groups);
            }
            Work::Draw(_) => {}
        }
    }

    /// The workgroup size of a kernel that declares none.
    #[doc(hidden)]
    pub fn local(&self) -> Option<[u32; 3]> {
        self.dispatch()?.local
    }

    /// A draw stays as it is.
    #[doc(hidden)]
    pub fn set_local(&mut self, local: Option<[u32; 3]>) {
        if let Work::Dispatch(dispatch) = &mut self.work {
            dispatch.local = local;
        }
    }

    /// The index of each buffer, once for each time that the bindings or a draw name it.
    pub fn buffers(&self) -> impl Iterator<Item = usize> {
        let attached = self.attachments().map(|image| image.buffer);
        self.bindings
            .buffers()
            .chain(attached)
            .chain(self.draw().into_iter().flat_map(Draw::inputs))
    }

    pub fn buffers_mut(&mut self) -> impl Iterator<Item = &mut usize> {
        let drawn = match &mut self.work {
            Work::Draw(draw) => draw.buffers_mut(),
            Work::Dispatch(_) => Vec::new(),
        };
        self.bindings.buffers_mut().chain(drawn)
    }

    /// The buffers that it can change, with those of its attachments.
    pub fn writable_buffers(&self) -> BTreeSet<usize> {
        let mut writable = self.bindings.writable_buffers();
        writable.extend(self.attachments().map(|image| image.buffer));
        writable
    }

    /// The attachment whose texels this buffer holds.
    #[doc(hidden)]
    pub fn attachment(&self, buffer: usize) -> Option<&Image> {
        self.attachments().find(|image| image.buffer == buffer)
    }

    /// None for a dispatch.
    #[doc(hidden)]
    pub fn attachments(&self) -> impl Iterator<Item = &Image> {
        self.draw().into_iter().flat_map(Draw::attachments)
    }

    /// Whether the two differ in their work and their records at most.
    #[doc(hidden)]
    pub fn is_set_up_like(&self, other: &Self) -> bool {
        self.pipeline == other.pipeline && self.bindings == other.bindings
    }

    /// The places where the program writes down what the device decided.
    #[doc(hidden)]
    pub fn records(&self) -> impl Iterator<Item = Region> {
        self.atomic_records.iter().chain(&self.lane_record).copied()
    }
}

impl Pipeline {
    pub fn new(first: Stage) -> Self {
        Self { first, later: Vec::new() }
    }

    /// Adds a stage after the others.
    pub fn push(&mut self, stage: Stage) {
        self.later.push(stage);
    }

    pub fn stages(&self) -> impl Iterator<Item = &Stage> {
        std::iter::once(&self.first).chain(&self.later)
    }

    pub fn stages_mut(&mut self) -> impl Iterator<Item = &mut Stage> {
        std::iter::once(&mut self.first).chain(&mut self.later)
    }

    /// The stage at this place, or the last.
    #[doc(hidden)]
    pub fn stage(&self, index: usize) -> &Stage {
        self.stages().take(index.saturating_add(1)).last().unwrap_or(&self.first)
    }

    /// The index of each module, once for each time that a stage names it.
    pub fn modules(&self) -> impl Iterator<Item = usize> {
        self.stages().flat_map(Stage::modules)
    }

    pub fn modules_mut(&mut self) -> impl Iterator<Item = &mut usize> {
        (self.stages_mut())
            .flat_map(|stage| [&mut stage.module].into_iter().chain(&mut stage.libraries))
    }
}

impl Stage {
    /// An entry point of one module, with nothing specialized.
    pub fn new(module: usize, entry: impl Into<String>) -> Self {
        Self {
            module,
            libraries: Vec::new(),
            entry: entry.into(),
            specializations: BTreeMap::new(),
            subgroups: SubgroupRequest::default(),
        }
    }

    /// The index of the module with the entry point, and then those of the libraries.
    pub fn modules(&self) -> impl Iterator<Item = usize> {
        [self.module].into_iter().chain(self.libraries.iter().copied())
    }
}

/// The descriptors at each set and binding, in the order of their elements.
pub type DescriptorArrays<'a> = BTreeMap<(u32, u32), Vec<&'a Descriptor>>;

impl Bindings {
    /// The index of each buffer, once for each time that it is bound, holds an address or has one.
    pub fn buffers(&self) -> impl Iterator<Item = usize> {
        let passed = self.arguments.iter().filter_map(|argument| match *argument {
            Argument::Buffer(buffer) | Argument::Value(buffer) => Some(buffer),
            Argument::Local(_) => None,
        });
        let addressed = self.addresses.iter().flat_map(|each| [each.holder, each.buffer]);
        let passed = passed.chain(addressed);
        let described = self.descriptors.iter().map(|each| each.buffer);
        let texels = self.bound_images().map(|image| image.buffer);
        passed.chain(described).chain(texels).chain(self.push_constants)
    }

    pub fn buffers_mut(&mut self) -> impl Iterator<Item = &mut usize> {
        let passed = self.arguments.iter_mut().filter_map(|argument| match argument {
            Argument::Buffer(buffer) | Argument::Value(buffer) => Some(buffer),
            Argument::Local(_) => None,
        });
        let addressed = self.addresses.iter_mut().flat_map(|it| [&mut it.holder, &mut it.buffer]);
        let passed = passed.chain(addressed);
        let described = self.descriptors.iter_mut().map(|each| &mut each.buffer);
        let images = self.images.iter_mut().filter_map(|each| each.bound.image_mut());
        let texels = images.map(|image| &mut image.buffer);
        passed.chain(described).chain(texels).chain(&mut self.push_constants)
    }

    /// The buffers that a stage can change through them.
    pub fn writable_buffers(&self) -> BTreeSet<usize> {
        let storage = self.descriptors.iter().filter(|each| each.kind == DescriptorKind::Storage);
        let pointed_to = self.arguments.iter().filter_map(|argument| match *argument {
            Argument::Buffer(buffer) => Some(buffer),
            Argument::Value(_) | Argument::Local(_) => None,
        });
        let pointed_to = pointed_to.chain(self.addresses.iter().map(|each| each.buffer));
        let images = self.images.iter().filter(|each| each.bound.is_storage());
        let texels = images.filter_map(|each| Some(each.bound.image()?.buffer));
        storage.map(|each| each.buffer).chain(texels).chain(pointed_to).collect()
    }

    #[doc(hidden)]
    pub fn descriptor_arrays(&self) -> DescriptorArrays<'_> {
        let mut arrays = DescriptorArrays::new();
        for descriptor in &self.descriptors {
            arrays.entry((descriptor.set, descriptor.binding)).or_default().push(descriptor);
        }
        arrays.values_mut().for_each(|array| array.sort_by_key(|descriptor| descriptor.element));
        arrays
    }
}

impl DeviceAddress {
    pub const BYTES: usize = 8;

    pub fn new(holder: usize, at: usize, buffer: usize, offset: u64) -> Self {
        Self { holder, at, buffer, offset }
    }

    /// The bytes that hold it.
    pub fn place(&self) -> Region {
        Region { buffer: self.holder, offset: self.at, length: Self::BYTES }
    }
}

impl Dispatch {
    pub fn new(groups: [u32; 3]) -> Self {
        Self { groups, local: None }
    }
}

impl Resources {
    pub fn new(buffers: Vec<Vec<u8>>) -> Self {
        Self { buffers, printed: None }
    }

    /// Where the interpreter has a buffer, for a module that makes pointers from integers.
    #[doc(hidden)]
    pub fn address_of(buffer: usize) -> u64 {
        (buffer as u64 + 1) << 40
    }

    #[doc(hidden)]
    pub fn buffer_lengths(&self) -> Vec<usize> {
        self.buffers.iter().map(Vec::len).collect()
    }
}

impl Region {
    pub fn contains(&self, buffer: usize, offset: usize) -> bool {
        self.buffer == buffer && offset >= self.offset && offset - self.offset < self.length
    }
}

impl Descriptor {
    /// A whole buffer, bound for storage in set 0.
    pub fn storage(binding: u32, buffer: usize) -> Self {
        Self {
            set: 0,
            binding,
            element: 0,
            kind: DescriptorKind::Storage,
            buffer,
            offset: 0,
            range: None,
            dynamic_offset: None,
        }
    }
}
