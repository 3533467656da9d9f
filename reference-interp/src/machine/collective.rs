//! Instructions that invocations run together: who must be there, and whether that is certain.

use super::{Invocation, Machine, subgroups::Team};
use crate::{
    Combiner, Scalar, Stop, UndefinedBehaviour,
    mix::mix,
    ordering::Reach,
    program::{Action, Collective, Detail, Reconvergence, Span},
};
use assay_ir::{Environment, Op, PipelineStage};
use std::collections::BTreeMap;

pub type Members<'m, 'a> = [&'m mut Invocation<'a>];

impl Machine<'_> {
    /// `members` stand at one dynamic instance, and are sorted by subgroup and lane.
    pub(super) fn meet(&mut self, members: &mut Members) -> Result<(), Stop> {
        let step = &self.program.code.steps[members[0].step as usize];
        let Action::Meet(collective) = &step.action else {
            return Err(Stop::Internal("invocations wait at no collective".into()));
        };
        self.here = (step.value, members[0].id);
        self.run_collective(collective, members).map_err(|stop| {
            let culprit = members.iter().find(|member| member.id == self.here.1);
            self.with_operands(stop, culprit.unwrap_or(&members[0]))
        })
    }

    fn run_collective(
        &mut self,
        collective: &Collective,
        members: &mut Members,
    ) -> Result<(), Stop> {
        if let Some(ports) = self.program.code.ports.as_deref()
            && (collective.scope == Reach::Subgroup || ports.stage == PipelineStage::Fragment)
        {
            return self.meet_in_draw(ports, collective, members);
        }
        let size = self.program.grid.group_size as usize;
        let is_uniform = members.len() == size && self.share_a_path(members);
        if let Detail::Derivative(combiner) = &collective.detail {
            return self.derivative(collective, combiner, members, is_uniform);
        }
        if collective.scope == Reach::Workgroup {
            self.require_all(members.len(), size, "workgroup")?;
            let lanes =
                members.iter().map(|member| self.program.grid.local_index(member.id)).collect();
            return self.run_team(
                collective,
                Team { lanes, size: size as u32, doubt: None },
                members,
            );
        }
        self.check_workgroup_uniform_id(collective, members)?;
        let is_uniform = is_uniform || self.stands_for_all(members);
        let lanes: Vec<_> = members.iter().map(|member| self.lane(member.id)).collect();
        let mut rest = members;
        for lanes in lanes.chunk_by(|a, b| a.subgroup == b.subgroup) {
            let Some(members) = rest.split_off_mut(..lanes.len()) else { break };
            self.here.1 = members[0].id;
            let group = self.program.grid.group_of(members[0].id);
            let population = self
                .program
                .lanes
                .as_ref()
                .map_or(0, |map| map.populations(group)[lanes[0].subgroup as usize]);
            let needs_all = self.needs_whole_subgroup(collective);
            if needs_all {
                self.require_all(members.len(), population as usize, "subgroup")?;
            }
            let is_certain = needs_all
                || self.settings.as_device
                || match self.program.reconvergence {
                    Reconvergence::Workgroup => is_uniform,
                    Reconvergence::Subgroup => {
                        members.len() == population as usize && self.share_a_path(members)
                    }
                    Reconvergence::Maximal => self.share_a_path(members),
                };
            let team = Team {
                lanes: lanes.iter().map(|lane| lane.lane).collect(),
                size: lanes[0].size,
                doubt: match is_certain {
                    true => None,
                    false => self.doubt_about(members, members.len() == population as usize),
                },
            };
            self.run_team(collective, team, members)?;
        }
        Ok(())
    }

    fn run_team(
        &mut self,
        collective: &Collective,
        team: Team,
        members: &mut Members,
    ) -> Result<(), Stop> {
        match &collective.detail {
            Detail::Barrier(semantics) => self.barrier(members, *semantics),
            Detail::Transfer(transfer) => {
                self.transfer_matrix(collective.op, transfer, &team, members)
            }
            Detail::MultiplyAdd(combiner, sizes) => {
                self.multiply_add(collective, combiner, *sizes, &team, members)
            }
            _ => self.group_operation(collective, &team, members),
        }
    }

    /// A subgroup barrier waits for every lane of a kernel (CLenv, "Validation Rules"), but for
    /// only the active ones of a shader. `OpGroup*` and cooperative matrices need all (SPIR-V
    /// 3.3.21, SPV_KHR_cooperative_matrix).
    fn needs_whole_subgroup(&self, collective: &Collective) -> bool {
        match collective.detail {
            Detail::Barrier(_) => self.module.environment() == Environment::OpenCl,
            Detail::Transfer(_) | Detail::MultiplyAdd(..) => true,
            _ => !collective.op.is_legal_in(Environment::Vulkan),
        }
    }

    pub(super) fn share_a_path(&self, members: &Members) -> bool {
        let path = |member: &Invocation| member.registers[self.program.code.path];
        members.iter().all(|member| path(member).is_exact() && path(member) == path(members[0]))
    }

    fn require_all(&self, present: usize, all: usize, scope: &str) -> Result<(), Stop> {
        if present == all {
            return Ok(());
        }
        Err(self.undefined(format!(
            "only {present} of the {all} invocations of the {scope} reach this instance of it"
        )))
    }

    /// Invocations at one instance need not be one that a target runs together, hence ambiguous.
    pub(super) fn check_uniform(
        &mut self,
        invocation: &mut Invocation,
        value: Span,
        scope: Reach,
    ) -> Result<(), Stop> {
        self.note_position(invocation)?;
        let scalars = &invocation.registers[value];
        if !scalars.iter().all(Scalar::is_exact) {
            return Ok(());
        }
        let team = if scope == Reach::Device { [0; 2] } else { self.team(invocation.id, scope) };
        let instance = invocation.position.iter().copied().chain(team.map(u64::from)).fold(0, mix);
        let found = scalars.iter().map(Scalar::bits).fold(0, mix);
        match self.uniform_values.insert(instance, found) {
            None => self.held_bytes += 4 * size_of::<u64>(),
            Some(earlier) if earlier == found => {}
            Some(_) => {
                let is_pointer = self.module.types.pointee(self.module[self.here.0].ty).is_some();
                let behaviour = self.behaviour(match is_pointer {
                    true => {
                        "invocations pick different descriptors, and it is not decorated NonUniform"
                    }
                    false => "it is decorated as uniform, but differs between invocations",
                });
                return Err(UndefinedBehaviour { ambiguous: true, ..behaviour }.into());
            }
        }
        self.spend(u64::from(value.len) / 4)
    }

    /// Vulkan asks for an id that is uniform in the subgroup or quad (valid usage 06277 and 06276),
    /// and SPIR-V 3.3.24 in the workgroup.
    fn check_workgroup_uniform_id(
        &mut self,
        collective: &Collective,
        members: &Members,
    ) -> Result<(), Stop> {
        let lanes_alike = match collective.op {
            Op::GroupNonUniformBroadcast => u32::MAX,
            Op::GroupNonUniformQuadBroadcast => 4,
            _ => return Ok(()),
        };
        let id = |member: &Invocation| member.registers[collective.args[1].start];
        let differ = |pair: &&[&mut Invocation]| {
            id(pair[0]).is_exact()
                && id(pair[1]).is_exact()
                && id(pair[0]).bits() != id(pair[1]).bits()
        };
        let unit = |member: &Invocation| {
            (self.lane(member.id).subgroup, self.lane(member.id).lane / lanes_alike)
        };
        match members.windows(2).filter(differ).map(|pair| unit(pair[0]) != unit(pair[1])).min() {
            Some(ambiguous) => Err(UndefinedBehaviour {
                ambiguous,
                ..self.behaviour("the lane to read is not uniform")
            }
            .into()),
            None => Ok(()),
        }
    }

    fn derivative(
        &mut self,
        collective: &Collective,
        combiner: &Combiner,
        members: &mut Members,
        is_uniform: bool,
    ) -> Result<(), Stop> {
        let grid = &self.program.grid;
        let quads = self
            .program
            .quads
            .ok_or_else(|| Stop::Unsupported("derivatives with no derivative groups".into()))?;
        let place = |member: &Invocation| quads.place(grid, grid.local_index(member.id));
        let mut groups: BTreeMap<u32, Vec<(u32, usize)>> = BTreeMap::new();
        for (index, member) in members.iter().enumerate() {
            let (quad, position) = place(member);
            groups.entry(quad).or_default().push((position, index));
        }
        if !is_uniform {
            // Control flow must be uniform in the quad (Vulkan, "Derivative Operations"), or in the
            // workgroup (SPV_KHR_compute_shader_derivatives).
            let ambiguous = groups.values().all(|quad| quad.len() == 4);
            return Err(UndefinedBehaviour {
                ambiguous,
                ..self.behaviour("a derivative is taken in non-uniform control flow")
            }
            .into());
        }
        for quad in groups.values_mut() {
            quad.sort_unstable();
            for component in 0..collective.to.len {
                let values: [Scalar; 4] = std::array::from_fn(|position| {
                    members[quad[position].1].registers[collective.args[0].at(component)]
                });
                for &(position, index) in &*quad {
                    members[index].registers[collective.to.at(component)] =
                        combiner.derivative(&values, position as usize);
                }
            }
        }
        Ok(())
    }
}
