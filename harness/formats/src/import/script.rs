//! What both script languages share: the case as it grows, its limits, and requirements.

use super::{Imported, quote, read_bytes, shader::Shader};
use anyhow::{Context, ensure};
use assay_ir::{Environment, Feature, Run, ScalarType, Version};
use assay_oracle::{
    case::{Buffer, Case, Claim, Expectation, MAX_BUFFER_BYTES, Step},
    host::room,
};
use std::path::Path;

/// Bounds what `REPEAT` may unroll to: a step counts once, and once for each value and descriptor in it.
const MOST_STEP_PARTS: usize = 16 << 20;
const MOST_STEPS: usize = 100_000;

/// Where a script is.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub path: &'a Path,
    /// The folder that the files which it names must be in.
    pub root: &'a Path,
}

impl Place<'_> {
    pub fn file_name(self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn read_beside(self, name: &str) -> anyhow::Result<Vec<u8>> {
        let folder = self.path.parent().unwrap_or(Path::new(""));
        let path = folder
            .join(name)
            .canonicalize()
            .with_context(|| format!("cannot read {}", quote(name)))?;
        ensure!(
            path.starts_with(self.root.join(".").canonicalize()?),
            "{} is outside the folder that was given",
            quote(name)
        );
        ensure!(path.is_file(), "{} is not a file", quote(name));
        read_bytes(&path)
    }
}

pub(super) struct Script {
    pub case: Case,
    pub shaders: Vec<Shader>,
    /// The version of SPIR-V for shaders that name none.
    pub version: Version,
    buffer_bytes: usize,
    step_parts: usize,
}

impl Script {
    pub fn new() -> Self {
        Self {
            case: Case::new("script", Environment::Vulkan),
            shaders: Vec::new(),
            version: Version::v1(0),
            buffer_bytes: 0,
            step_parts: 0,
        }
    }

    /// Takes the name of a feature, a property or an extension. Most say nothing that the module does not.
    pub fn require(&mut self, name: &str) {
        let feature = match name.rsplit(['.', '_']).next().unwrap_or(name) {
            "maintenance4" => Feature::Maintenance4,
            "maintenance8" => Feature::Maintenance8,
            "maintenance9" => Feature::Maintenance9,
            "robustBufferAccess" => Feature::RobustBufferAccess,
            "robustBufferAccess2" => Feature::RobustBufferAccess2,
            "robustImageAccess" => Feature::RobustImageAccess,
            "robustImageAccess2" => Feature::RobustImageAccess2,
            _ if name == "VK_KHR_spirv_1_4" => {
                return self.version = self.version.max(Version::v1(4));
            }
            _ => return,
        };
        self.case.requires.insert(feature);
    }

    pub fn add_shader(&mut self, mut shader: Shader) -> anyhow::Result<usize> {
        ensure!(
            shader.module.environment() == Environment::Vulkan,
            "the shader is an OpenCL kernel"
        );
        if self.shaders.iter().any(|other| other.name == shader.name) {
            shader.name = format!("{} ({})", shader.name, self.shaders.len());
        }
        self.shaders.push(shader);
        Ok(self.shaders.len() - 1)
    }

    pub fn add_buffer(&mut self, name: String, element: ScalarType) -> usize {
        self.case.buffers.push(Buffer::new(name, element, Vec::new()));
        self.case.buffers.len() - 1
    }

    /// The buffer's bytes, with zeros added until there are at least `size`.
    pub fn grow(&mut self, buffer: usize, size: usize) -> anyhow::Result<&mut [u8]> {
        let bytes = &mut self.case.buffers[buffer].bytes;
        self.buffer_bytes = self.buffer_bytes.saturating_add(size.saturating_sub(bytes.len()));
        ensure!(
            self.buffer_bytes <= MAX_BUFFER_BYTES,
            "the buffers hold more than the limit of 1 GiB"
        );
        if size > bytes.capacity() {
            // Doubling, for data that comes a value at a time, is worth its waste only while it is small.
            let capacity = size.max((2 * bytes.capacity()).min(size + room::LARGE / 4));
            room::with(capacity, || {
                match bytes.len() {
                    // Zeroed pages cost nothing until they are written.
                    0 => *bytes = vec![0; size],
                    length => bytes.reserve_exact(capacity - length),
                }
                Ok(())
            })?;
        }
        bytes.resize(bytes.len().max(size), 0);
        Ok(bytes)
    }

    pub fn size(&self, buffer: usize) -> usize {
        self.case.buffers[buffer].bytes.len()
    }

    /// Counts steps against the limits before they are made.
    pub fn reserve(&mut self, steps: &[Step], times: usize) -> anyhow::Result<()> {
        let parts = |step: &Step| match step {
            Step::Expect(Expectation { claim: Claim::Values { values, .. }, .. }) => values.len(),
            Step::Run(run) => {
                run.bindings.descriptors.len()
                    + run.bindings.images.len()
                    + run.stage().specializations.len()
            }
            _ => 0,
        };
        self.step_parts = self
            .step_parts
            .saturating_add(steps.iter().map(parts).sum::<usize>().saturating_mul(times));
        ensure!(
            steps.len().saturating_mul(times) <= MOST_STEPS - self.case.steps.len(),
            "the script is past the limit of {MOST_STEPS} steps"
        );
        self.has_room_for(0)
    }

    /// Whether this many more values may be expected.
    pub fn has_room_for(&self, values: usize) -> anyhow::Result<()> {
        ensure!(
            self.step_parts.saturating_add(values) <= MOST_STEP_PARTS,
            "the script is past the limit of {MOST_STEP_PARTS} expected values"
        );
        Ok(())
    }

    pub fn step(&mut self, step: Step) -> anyhow::Result<()> {
        self.reserve(std::slice::from_ref(&step), 1)?;
        self.case.steps.push(step);
        Ok(())
    }

    pub fn run(&mut self, run: Run) -> anyhow::Result<()> {
        let (module, entry) = (&self.shaders[run.stage().module].module, &run.stage().entry);
        ensure!(
            module.entry_point(entry).is_some() || module.refusal_of(entry).is_some(),
            "the shader has no entry point {}",
            quote(entry)
        );
        self.step(Step::Run(run))
    }

    pub fn expect(&mut self, buffer: usize, claim: Claim, line: u32) -> anyhow::Result<()> {
        if let Claim::Values { element, values, .. } = &claim {
            let size = self.size(buffer);
            let fits =
                values.iter().all(|&(offset, _)| offset.saturating_add(element.bytes()) <= size);
            ensure!(fits, "the values reach past the buffer's {size} bytes");
        }
        let mut expectation = Expectation::new(buffer, claim);
        expectation.line = Some(line);
        self.step(Step::Expect(expectation))
    }

    pub fn finish(mut self) -> anyhow::Result<Imported> {
        ensure!(!self.case.steps.is_empty(), "the script runs nothing, and expects nothing");
        for buffer in self
            .case
            .buffers
            .iter_mut()
            .filter(|buffer| !buffer.bytes.len().is_multiple_of(buffer.element.bytes()))
        {
            buffer.element = ScalarType::unsigned(8);
        }
        Ok(Imported::new(self.case, self.shaders))
    }
}

/// The newest SPIR-V that Vulkan `1.N` takes.
pub(super) fn spirv_of_vulkan(version: &str) -> Option<Version> {
    Some(Version::v1(match version {
        "1.0" => 0,
        "1.1" => 3,
        "1.1spv1.4" => 4,
        "1.2" => 5,
        "1.3" | "1.4" => 6,
        _ => return None,
    }))
}
