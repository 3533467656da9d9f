//! Draws: a pipeline whose stages hand varyings on, and whose fragment stage shows what it got.
//!
//! One generator writes the stages in turn, each as a module with buffers of its own, since nothing
//! orders the stages of a draw. The vertex and the fragment stage may also hold the checks of other
//! profiles (`guests`).

mod fragment;
mod guests;
mod locations;
mod mesh;
mod ports;
mod results;
mod scene;
mod sources;
mod stores;
mod varying;
mod vertices;

pub use fragment::Extra;
pub use scene::Route;
pub use sources::Source;
pub use stores::Placement;
pub use varying::{Form, Manner};

use crate::{
    Profile,
    config::draw as config,
    dice::Dice,
    expression::{Pool, Solver},
    float_controls::FloatControls,
    grid::Grid,
    profile,
    program::{ENTRY, Generator, Ids, new_module},
    support::Support,
    swarm::{self, Swarm},
};
use arbitrary::Unstructured;
use assay_ir::{ExecutionMode, Features, LocalSize, Pipeline, PipelineStage, Stage, Work, spirv};
use assay_oracle::case::{Case, CaseModule};
use scene::Scene;
use varying::Link;

/// Whether the case of these bytes is a draw. Its last two decide, which no long input is read up to,
/// so the cases that are no draws are those that a generator without draws would give.
pub fn is_chosen(bytes: &[u8], asked: &[Profile], features: &Features) -> bool {
    let meant = profile::meant(asked);
    if !meant.contains(&Profile::Varying) || !Profile::Varying.is_testable(features) {
        return false;
    }
    let needs_dispatch = |&it: &Profile| {
        it != Profile::Varying && !guests::fits_a_stage(it) && it.is_testable(features)
    };
    let odds = match () {
        () if Profile::ALL.iter().all(|it| meant.contains(it)) => config::IN_THE_MIX,
        () if meant.iter().any(needs_dispatch) => config::BESIDE_DISPATCHES,
        () => return true,
    };
    Unstructured::new(&bytes[bytes.len().saturating_sub(2)..]).chance(odds)
}

pub fn case<'a>(mut dice: Unstructured<'a>, asked: &[Profile], features: &'a Features) -> Case {
    let support = swarm::draw_support(&mut dice, features, asked);
    let guests = guests::draw_profiles(&mut dice, support, asked);
    let profiles = if guests.is_empty() { &[Profile::Varying] } else { &guests[..] };
    let swarm = Swarm::draw(&mut dice, support, profiles, &[]);
    with_swarm(dice, support, swarm, !guests.is_empty())
}

/// The profiles of the checks that an aimed case may hold, if such a case is to be a draw.
pub fn aimed_guests(asked: &[Profile], features: &Features) -> Option<Vec<Profile>> {
    let is_asked = asked.contains(&Profile::Varying)
        && asked.len() < Profile::ALL.len()
        && Profile::Varying.is_testable(features);
    let among = if asked.len() > 1 { asked } else { Profile::ALL };
    // An aim at atomics is at what they return, which a stage cannot check.
    let fits = |&it: &Profile| guests::fits_a_stage(it) && it != Profile::Atomic;
    is_asked.then(|| among.iter().copied().filter(fits).collect())
}

pub fn with_swarm<'a>(
    mut dice: Unstructured<'a>,
    support: Support<'a>,
    mut swarm: Swarm,
    has_guests: bool,
) -> Case {
    let scene = Scene::draw(&mut dice, support);
    // In that model the barrier of a patch would have to name its outputs.
    swarm.vulkan_memory_model &= !scene.has(PipelineStage::TessellationControl);
    // Only workgroups, and checks that no stage holds, have a use for these.
    (swarm.explicit_layout, swarm.untyped_pointers) = (false, false);
    if !has_guests && dice.chance(config::NO_FLOAT_CONTROLS) {
        swarm.floats = FloatControls::none();
    }
    let hosts = guests::draw_hosts(&mut dice, support, &scene, has_guests);
    let mut generator = Generator::with_grid(dice, support, swarm, Grid::row(1));
    generator.run.work = Work::Draw(Box::new(scene.state()));
    generator.write_stages(&scene, &hosts)
}

/// Such as `tessellation-control`.
pub fn stage_name(stage: PipelineStage) -> String {
    format!("{stage:?}").replace("Tessellation", "tessellation-").to_lowercase()
}

impl Generator<'_> {
    fn write_stages(mut self, scene: &Scene, hosts: &[PipelineStage]) -> Case {
        let (mut modules, mut stages, mut link) = (Vec::new(), Vec::new(), Link::default());
        for (index, &stage) in scene.stages.iter().enumerate() {
            self.begin_stage(scene, stage);
            self.interface.later_stages = scene.stages.len() - 1 - index;
            let is_host = hosts.contains(&stage);
            link = match stage {
                PipelineStage::Vertex => self.vertex_stage(scene, is_host),
                PipelineStage::TessellationControl => self.control_stage(scene, &link),
                PipelineStage::TessellationEvaluation => self.evaluation_stage(scene, &link),
                PipelineStage::Geometry => self.geometry_stage(scene, &link),
                PipelineStage::Task => self.task_stage(scene),
                PipelineStage::Mesh => self.mesh_stage(scene),
                _ => self.fragment_stage(scene, &link, is_host),
            };
            modules.push(CaseModule::new(stage_name(stage), self.finish_module()));
            stages.push(std::mem::replace(self.run.stage_mut(), Stage::new(index + 1, ENTRY)));
        }
        let mut stages = stages.into_iter();
        self.run.pipeline = Pipeline::new(stages.next().expect("a pipeline has a stage"));
        stages.for_each(|stage| self.run.pipeline.push(stage));
        self.into_case(modules)
    }

    /// Starts a new module. The buffers, the bindings and the checks so far stay.
    fn begin_stage(&mut self, scene: &Scene, stage: PipelineStage) {
        self.grid = Grid::row(match stage {
            PipelineStage::Fragment => scene.fragments(),
            _ => scene.vertices(),
        });
        (self.module, self.cursor) = new_module(self.support, &self.swarm, &self.grid);
        self.main = self.cursor.function;
        let entry = &mut self.module.entry_points[0];
        (entry.stage, entry.local_size) = (stage, LocalSize::AtLaunch);
        self.solver = Solver::new(&self.module, self.support.features, &self.swarm.floats);
        (self.pool, self.ids) = (Pool::default(), Ids::default());
        (self.scattered, self.spec_ids) = (false, 0);
        self.interface.alignments.clear();
    }

    /// The stage that is being written, unless the case is a dispatch.
    pub fn graphics_stage(&self) -> Option<PipelineStage> {
        Some(self.module.entry_points[0].stage).filter(|stage| stage.is_graphics())
    }

    fn add_mode(&mut self, mode: spirv::ExecutionMode, literals: &[u32]) {
        self.module.entry_points[0].modes.push(ExecutionMode::Plain(mode, literals.to_vec()));
    }
}
