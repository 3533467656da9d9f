//! What both script languages share: the case as it grows, its limits, and requirements.

use super::{Imported, clear::Fill, quote, read_bytes, shader::Shader, unsupported};
use anyhow::{Context, bail, ensure};
use assay_ir::{Environment, Feature, PipelineStage, Run, ScalarType, Stage, Version};
use assay_oracle::{
    case::{Buffer, Case, Claim, Expectation, MAX_BUFFER_BYTES, Probe, Step},
    host::room,
};
use std::{collections::BTreeSet, path::Path};

/// Bounds what `REPEAT` may unroll to: a step counts once, and once for each value and descriptor in it.
const MOST_STEP_PARTS: usize = 16 << 20;
/// A probe is short, and only takes time.
const PIXELS_IN_A_PART: usize = 16;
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
    /// A requirement that changes how draws behave, in a way that we do not model.
    pub beyond_draws: Option<&'static str>,
    /// The clears that come before any step has their buffer.
    pub fills: Vec<(usize, Fill)>,
    /// The buffers that later clears are copied from.
    pub clear_sources: Vec<(usize, Fill)>,
    /// The buffers that some step names, so that their first contents are settled.
    used: BTreeSet<usize>,
    own_names: BTreeSet<String>,
    buffer_bytes: usize,
    step_parts: usize,
}

impl Script {
    pub fn new() -> Self {
        Self {
            case: Case::new("script", Environment::Vulkan),
            shaders: Vec::new(),
            version: Version::v1(0),
            beyond_draws: None,
            fills: Vec::new(),
            clear_sources: Vec::new(),
            used: BTreeSet::new(),
            own_names: BTreeSet::new(),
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
            "depthClampZeroOne" => Feature::DepthClampZeroOne,
            _ if name == "VK_EXT_depth_range_unrestricted" => {
                return self.beyond_draws = Some("depths outside 0 to 1");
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

    /// One that the script does not name. It is numbered unless it is the first of its kind.
    pub fn add_own_buffer(&mut self, name: &str, element: ScalarType) -> usize {
        let number = self.case.buffers.len();
        let is_taken = !self.own_names.insert(name.to_owned());
        let name = if is_taken { format!("{name} ({number})") } else { name.to_owned() };
        self.add_buffer(format!("the {name}"), element)
    }

    pub fn is_used(&self, buffer: usize) -> bool {
        self.used.contains(&buffer)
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
            Step::Expect(Expectation { claim: Claim::Pixels(probe), .. }) => {
                probe.size[0] as usize * probe.size[1] as usize / PIXELS_IN_A_PART
            }
            Step::Run(run) => {
                run.buffers().count()
                    + run.bindings.images.len()
                    + run.pipeline.stages().map(|it| it.specializations.len()).sum::<usize>()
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
        ensure!(
            self.step_parts <= MOST_STEP_PARTS,
            "the script is past the limit of {MOST_STEP_PARTS} expected values"
        );
        Ok(())
    }

    pub fn step(&mut self, step: Step) -> anyhow::Result<()> {
        self.reserve(std::slice::from_ref(&step), 1)?;
        match &step {
            Step::Run(run) => self.used.extend(run.buffers()),
            Step::Copy { from, to } => self.used.extend([from, to]),
            Step::Expect(Expectation { buffer, claim, .. }) => match claim {
                Claim::SameBytes { other } | Claim::CloseTo { other, .. } => {
                    self.used.extend([buffer, other])
                }
                _ => self.used.extend([buffer]),
            },
            _ => {}
        }
        self.case.steps.push(step);
        Ok(())
    }

    pub fn dispatch(&mut self, run: Run) -> anyhow::Result<()> {
        self.check_entry(PipelineStage::Compute, run.stage())?;
        self.step(Step::Run(run))
    }

    pub fn check_entry(&self, kind: PipelineStage, stage: &Stage) -> anyhow::Result<()> {
        let (module, name) = (&self.shaders[stage.module].module, &stage.entry);
        let named = Vec::from_iter(module.entry_points.iter().filter(|entry| entry.name == *name));
        match (&named[..], module.refusal_of(name)) {
            ([first, ..], _) if first.stage == kind => Ok(()),
            ([], Some(_)) => Ok(()),
            ([], None) => bail!("the shader has no entry point {}", quote(name)),
            ([only], None) => {
                bail!("{} is of the stage {:?}, and not {kind:?}", quote(name), only.stage)
            }
            _ => Err(unsupported("entry points of one name in one module")),
        }
    }

    pub fn probe(&mut self, buffer: usize, probe: Probe, line: u32) -> anyhow::Result<()> {
        if !Probe::can_read(probe.format) {
            return Err(unsupported("colours in packed formats"));
        }
        probe.check(self.size(buffer))?;
        self.expect(buffer, Claim::Pixels(probe), line)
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
        self.write_clears();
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
