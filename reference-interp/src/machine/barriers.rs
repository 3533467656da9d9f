//! Releases and acquires: fences, and the barriers and atomics that carry them between invocations.

use super::{Invocation, Machine, collective::Members};
use crate::{
    Stop,
    ordering::{Class, Clock, Reach, Semantics},
};
use assay_ir::spirv::MemoryModel;

/// What the writes in a release sequence have released.
#[derive(Clone, Default)]
pub struct Publication {
    /// By `Class`: to everyone, and to the workgroup or subgroup `team` alone.
    wide: [Clock; Class::COUNT],
    narrow: [Clock; Class::COUNT],
    team: Option<(Reach, [u32; 2])>,
}

impl Machine<'_> {
    pub(super) fn fence(
        &mut self,
        invocation: &mut Invocation,
        semantics: Semantics,
    ) -> Result<(), Stop> {
        self.acquire(invocation, semantics);
        release(invocation, semantics);
        self.pay_for_joins()
    }

    pub(super) fn barrier(
        &mut self,
        members: &mut Members,
        semantics: Semantics,
    ) -> Result<(), Stop> {
        members.iter_mut().for_each(|member| release(member, semantics));
        let subgroups: Vec<u32> =
            members.iter().map(|member| self.lane(member.id).subgroup).collect();
        for class in 0..Class::COUNT {
            let stays_in_subgroup = |member: &&mut Invocation| {
                member.views[class]
                    .released
                    .as_ref()
                    .is_some_and(|release| release.reach == Reach::Subgroup)
            };
            if members.iter().any(stays_in_subgroup) {
                let mut start = 0;
                for subgroup in subgroups.chunk_by(|a, b| a == b) {
                    self.exchange(&mut members[start..][..subgroup.len()], class, Reach::Subgroup);
                    start += subgroup.len();
                }
            }
            self.exchange(members, class, Reach::Workgroup);
        }
        // In the older memory models, a fence and then a barrier is how buffers are shared.
        let acquired = match self.module.memory_model {
            MemoryModel::Vulkan => semantics,
            _ => Semantics { acquires: true, classes: [true; Class::COUNT], ..semantics },
        };
        members.iter_mut().for_each(|member| self.acquire(member, acquired));
        self.pay_for_joins()
    }

    fn exchange(&mut self, members: &mut Members, class: usize, reach: Reach) {
        let releases = members
            .iter()
            .filter_map(|member| Some((member.id, member.views[class].released.as_ref()?)));
        let released = self.joiner.gather(releases.filter(|(_, release)| release.reach >= reach));
        for view in members.iter_mut().map(|member| &mut member.views[class]) {
            view.pending = self.joiner.join(&view.pending, &released);
        }
    }

    fn acquire(&mut self, invocation: &mut Invocation, semantics: Semantics) {
        self.note_acquire(invocation, semantics);
        for (view, is_named) in invocation.views.iter_mut().zip(semantics.classes) {
            if semantics.acquires && is_named {
                view.acquire(&mut self.joiner);
            }
        }
    }

    /// The workgroup and the subgroup of an invocation, as far as `reach` tells them apart.
    pub(super) fn team(&self, invocation: u32, reach: Reach) -> [u32; 2] {
        let subgroup = if reach <= Reach::Subgroup { self.lane(invocation).subgroup } else { 0 };
        [self.program.grid.group_of(invocation), subgroup]
    }

    /// An atomic has read a write that made this publication.
    pub(super) fn receive(
        &mut self,
        invocation: &mut Invocation,
        publication: &Publication,
        semantics: Semantics,
    ) {
        let is_in_team =
            publication.team.is_some_and(|(reach, team)| self.team(invocation.id, reach) == team);
        for (class, view) in invocation.views.iter_mut().enumerate() {
            let mut received = publication.wide[class].clone();
            if is_in_team {
                received = self.joiner.join(&received, &publication.narrow[class]);
            }
            let is_acquired = semantics.acquires && semantics.classes[class];
            let clock = if is_acquired { &mut view.known } else { &mut view.pending };
            *clock = self.joiner.join(clock, &received);
        }
    }

    /// Adds to a publication what an atomic write releases, by itself or through an earlier fence.
    pub(super) fn send(
        &mut self,
        invocation: &mut Invocation,
        publication: &mut Publication,
        semantics: Semantics,
    ) {
        for (class, view) in invocation.views.iter().enumerate() {
            let own = (semantics.releases && semantics.classes[class])
                .then(|| view.release(invocation.epoch, semantics));
            let Some(release) = own.as_ref().or(view.released.as_ref()) else { continue };
            let released = self.joiner.gather([(invocation.id, release)].into_iter());
            let clock = match release.reach {
                Reach::Invocation => continue,
                Reach::Device => &mut publication.wide[class],
                reach => {
                    let team = Some((reach, self.team(invocation.id, reach)));
                    if std::mem::replace(&mut publication.team, team) != team {
                        publication.narrow = Default::default();
                    }
                    &mut publication.narrow[class]
                }
            };
            *clock = self.joiner.join(clock, &released);
        }
        invocation.epoch = invocation.epoch.saturating_add(semantics.releases.into());
    }

    pub(super) fn pay_for_joins(&mut self) -> Result<(), Stop> {
        let work = std::mem::take(&mut self.joiner.work);
        self.spend(work / 4)
    }
}

fn release(invocation: &mut Invocation, semantics: Semantics) {
    for (view, is_named) in invocation.views.iter_mut().zip(semantics.classes) {
        if semantics.releases && is_named {
            view.released = Some(view.release(invocation.epoch, semantics));
        }
    }
    invocation.epoch = invocation.epoch.saturating_add(semantics.releases.into());
}
