//! The stages of a pipeline, and one pass through them.

use super::{Layout, primitives::Primitives};
use crate::{
    Completion, Doubt, DoubtKind, Memory, Settings, Site, Stop,
    grid::Grid,
    limits,
    machine::{EarlierPasses, Machine},
    program::{Ports, Program},
};
use assay_ir::{
    Checked, Draw, EntryPoint, Module, PipelineStage, Run, ValueId, spirv::ExecutionMode,
};
use std::sync::Arc;

pub struct Stage<'m> {
    pub module: &'m Module,
    pub entry: &'m EntryPoint,
    pub program: Program,
    pub ports: Arc<Ports>,
}

impl<'m> Stage<'m> {
    pub fn decode_all(
        modules: &[&'m Checked],
        (run, draw): (&Run, &Draw),
        memory: &Memory,
        settings: &Settings,
    ) -> Result<Vec<Self>, Stop> {
        let named = || modules.iter().zip(run.pipeline.stages());
        let entries = named().filter_map(|(module, stage)| module.entry_point(&stage.entry));
        let mut tessellating = entries.filter(|entry| super::tessellation::is_its_stage(entry));
        let patch_size =
            tessellating.find_map(|entry| number(entry, ExecutionMode::OutputVertices));
        let decode = |(&module, stage): (&&'m Checked, &assay_ir::Stage)| {
            if !module.is_graphics()
                && !module.is_whole()
                && module.entry_point(&stage.entry).is_none()
            {
                return Err(Stop::Unsupported(
                    "a draw from a module that also has a compute entry point".into(),
                ));
            }
            let entry = crate::program::entry_point(module, stage)?;
            let is_control = entry.stage == PipelineStage::TessellationControl;
            if is_control && patch_size.is_none() {
                return Err(Stop::BadRun("no stage says how many vertices a patch has".into()));
            }
            let local = patch_size.filter(|_| is_control).map(|size| [size, 1, 1]);
            let mut program =
                Program::decode(module, (run, stage), ([1; 3], local), memory, settings)?;
            let ports = program.code.ports.clone().ok_or_else(|| {
                Stop::BadRun(format!("the entry point `{}` is no stage of a draw", stage.entry))
            })?;
            let groups = match entry.stage {
                PipelineStage::Fragment => super::fragments::places(draw.frame),
                _ => [u32::MAX / program.grid.group_size, 1, 1],
            };
            program.grid = Grid::new(groups, program.grid.local.map(u64::from))?;
            Ok(Self { module, entry, program, ports })
        };
        named().map(decode).collect()
    }

    pub fn kind(&self) -> PipelineStage {
        self.entry.stage
    }

    pub fn has(&self, mode: ExecutionMode) -> bool {
        self.entry.literals(mode).is_some()
    }

    pub fn number(&self, mode: ExecutionMode) -> Option<u32> {
        number(self.entry, mode)
    }

    /// Whether it changes nothing but its outputs.
    pub fn is_pure(&self) -> bool {
        let objects = &self.program.objects;
        !objects.written[..objects.buffer_count()].contains(&true)
    }

    /// A variable, or the entry point.
    pub fn site(&self, variable: Option<ValueId>) -> Site {
        let nothing = ValueId::from_index(self.module.values.len());
        Site::new(self.module, variable.unwrap_or(nothing), None)
    }

    pub fn undefined(&self, rule: &str) -> Stop {
        crate::UndefinedBehaviour { site: self.site(None), rule: rule.into(), ..Default::default() }
            .into()
    }

    /// Only the last stage's sites keep their instructions, since a reader takes them for its module's.
    pub fn claim(&self, site: &mut Site) {
        if self.kind() != PipelineStage::Fragment {
            site.instruction = None;
            site.name = format!("{} of the {:?} stage", site.name, self.kind());
        }
    }
}

fn number(entry: &EntryPoint, mode: ExecutionMode) -> Option<u32> {
    entry.literals(mode)?.first().copied()
}

pub struct Pass<'p> {
    pub draw: &'p Draw,
    pub layout: Layout,
    pub memory: &'p mut Memory,
    pub settings: &'p Settings<'p>,
    pub doubt: Option<Doubt>,
    /// Of the stages that have run.
    completions: Vec<Completion>,
    /// For each of those and each buffer: the first byte that it wrote, and the end of what it touched.
    touched: Vec<Vec<(u64, u64)>>,
}

impl<'p> Pass<'p> {
    pub fn new(
        draw: &'p Draw,
        layout: Layout,
        memory: &'p mut Memory,
        settings: &'p Settings,
    ) -> Self {
        let (completions, touched) = Default::default();
        Self { draw, layout, memory, settings, doubt: None, completions, touched }
    }

    pub fn draw(mut self, stages: &[Stage]) -> Result<Completion, Stop> {
        let cut_short = match self.run_stages(stages) {
            Ok(()) => false,
            // The draw may have gone astray at the doubt, so what it met afterwards proves nothing.
            Err(Stop::Undefined(_)) if self.doubt.is_some() => true,
            Err(stop) => return Err(stop),
        };
        let executed = self.executed();
        let activity = &mut self.memory.activity;
        activity.executed = executed;
        for (buffer, extent) in activity.extents.iter_mut().enumerate() {
            *extent = self.touched.iter().map(|stage| stage[buffer].1).max().unwrap_or(0);
        }
        self.completions.resize_with(stages.len(), Completion::default);
        let last = self.completions.pop().unwrap_or_default();
        let (doubt, earlier) = (self.doubt, self.completions);
        Ok(Completion { doubt, cut_short, executed, earlier, used_lanes: false, ..last })
    }

    fn run_stages(&mut self, stages: &[Stage]) -> Result<(), Stop> {
        use PipelineStage::*;
        let fragment = stages.last().filter(|stage| stage.kind() == Fragment);
        let shaping = &stages[..stages.len() - usize::from(fragment.is_some())];
        let (mut primitives, mut tasks) = (Primitives::default(), None);
        for (index, stage) in shaping.iter().enumerate() {
            match stage.kind() {
                Vertex => primitives = self.shade_vertices(stage)?,
                TessellationControl => primitives = self.control_patches(stage, &primitives)?,
                TessellationEvaluation => {
                    primitives = self.tessellate([&shaping[index - 1], stage], &primitives)?
                }
                Geometry => primitives = self.shade_primitives(stage, &primitives)?,
                Task => tasks = Some(self.run_tasks(stage)?),
                _ => primitives = self.run_meshes(stage, tasks.take())?,
            }
        }
        match shaping.last() {
            Some(last) => self.rasterize(last, fragment, &primitives),
            None => Ok(()),
        }
    }

    fn executed(&self) -> u64 {
        self.completions.iter().map(|completion| completion.executed).sum()
    }

    /// Lends a stage's machine to what drives it.
    pub fn with_machine<T>(
        &mut self,
        stage: &Stage,
        drive: impl FnOnce(&mut Machine) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let settings = Settings { fuel: self.settings.fuel - self.executed(), ..*self.settings };
        let mut learnt = EarlierPasses::default();
        let mut machine = Machine::new(stage.module, &stage.program, &settings, &mut learnt);
        machine.inherit_doubt(self.doubt.clone());
        machine.batch.quad_origin = self.layout.quad_origin;
        machine.begin(self.memory);
        let driven = drive(&mut machine);
        let ended = driven.as_ref().map(drop).map_err(Stop::clone);
        let mut completion = machine.finish(self.memory, ended).map_err(|mut stop| {
            if let Stop::Undefined(behaviour) = &mut stop {
                [&mut behaviour.site]
                    .into_iter()
                    .chain(&mut behaviour.other)
                    .for_each(|it| stage.claim(it));
            }
            stop
        })?;
        if learnt.count() > 0 {
            return Err(Stop::Unsupported(
                "a draw that reads just outside a buffer under robustBufferAccess".into(),
            ));
        }
        if let Some(doubt) = completion.doubt.take() {
            self.suspect(stage, doubt);
        }
        self.completions.push(completion);
        self.note_touches(stage);
        driven
    }

    pub fn suspect(&mut self, stage: &Stage, mut doubt: Doubt) {
        stage.claim(&mut doubt.site);
        doubt.cause.iter_mut().for_each(|cause| stage.claim(&mut cause.site));
        self.doubt.get_or_insert(doubt);
    }

    /// Nothing orders the stages of a draw (Vulkan, "Shader Memory Access Ordering").
    fn note_touches(&mut self, stage: &Stage) {
        let buffers = self.memory.buffers.iter().zip(&self.memory.activity.extents).enumerate();
        let touched = Vec::from_iter(buffers.map(|(buffer, (contents, &extent))| {
            let mut pieces =
                contents.pieces().take_while(|_| stage.program.objects.written[buffer]);
            let first =
                pieces.find(|piece| piece.writer.is_some_and(|it| it.stage == stage.kind()));
            (first.map_or(u64::MAX, |piece| piece.offset.into()), extent)
        }));
        let mut pairs = self.touched.iter().flat_map(|earlier| earlier.iter().zip(&touched));
        if pairs.any(|(earlier, own)| earlier.0 < own.1 || own.0 < earlier.1) {
            let rule = "one stage writes a buffer that another uses, and nothing orders them";
            let kind = DoubtKind::PossiblyUndefined(rule.into());
            self.suspect(stage, Doubt { site: stage.site(None), kind, cause: None });
        }
        self.touched.push(touched);
    }
}

/// The id of the next invocation of a stage, given how many there have been.
pub fn next_id(count: &mut u32, more: u32) -> Result<u32, Stop> {
    if u64::from(*count) + u64::from(more) > limits::INVOCATIONS_OF_A_STAGE {
        let what = "invocations in a stage before the fragments";
        return Err(Stop::limit(what, limits::INVOCATIONS_OF_A_STAGE));
    }
    *count += more;
    Ok(*count - more)
}
