//! The table of the kinds of check. A check may use earlier results, and writes outputs of its own.

mod address;
mod aggregate;
mod arithmetic;
mod atomic;
mod constants;
mod divergent;
mod exchange;
mod flow;
mod ids;
mod image;
mod library;
mod links;
mod matrix;
mod pointers;
mod pressure;
mod print;
mod related;
mod strength;
mod subgroup;
mod total;
mod traffic;
mod tree;
mod views;

pub use address::{AddressStyle, Route, Spelling};
pub use flow::Statement;
pub use image::Consumer;
pub use matrix::takes_matrices;
pub use strength::Factor;
pub use traffic::Access;
pub use tree::{Part, Tree};

use super::{
    Profile,
    aim::Lead,
    config::{self, check as odds},
    dice::Dice,
    draws, expression,
    program::Generator,
    shape::Shape,
    values::Domain,
};
use assay_ir::{
    Build, Family, Op, Terminator,
    spirv::{BuiltIn, Scope},
};

/// Who must run a check together.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Participants {
    Alone,
    /// Alone, and in a dispatch: a stage of a draw may run it twice, and has other built-ins.
    Dispatched,
    Subgroup,
    /// The whole workgroup, and only once.
    Workgroup,
    /// Nobody: some invocations end there.
    Last,
}

impl Participants {
    fn fit_a_stage(self) -> bool {
        matches!(self, Self::Alone | Self::Last)
    }

    fn is_joint(self) -> bool {
        matches!(self, Self::Subgroup | Self::Workgroup)
    }
}

/// The control flow around a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Surroundings {
    Open,
    Divergent,
    /// A branch that each subgroup takes or leaves as a whole.
    PerSubgroup,
    Uniform,
    Loop,
}

pub struct CheckKind {
    pub profile: Profile,
    weight: usize,
    participants: Participants,
    /// Writes the check and says what it is of, unless the target or the dice do not allow one.
    write: fn(&mut Generator) -> Option<String>,
}

const fn kind(
    profile: Profile,
    weight: usize,
    participants: Participants,
    write: fn(&mut Generator) -> Option<String>,
) -> CheckKind {
    CheckKind { profile, weight, participants, write }
}

/// Long checks have small weights.
static KINDS: &[CheckKind] = {
    use {Participants::*, Profile as P};
    &[
        kind(P::Integer, 22, Alone, |g| g.family_check(&[Family::Integer])),
        kind(P::Integer, 26, Alone, |g| g.related_check(&[Family::Integer])),
        kind(P::Integer, 13, Alone, |g| g.related_check(&[Family::Logic, Family::Conversion])),
        kind(P::Integer, 4, Alone, |g| g.family_check(&[Family::Logic, Family::Composite])),
        kind(P::Integer, 4, Alone, |g| g.choice_check(assay_ir::Class::Int)),
        kind(P::Integer, 1, Alone, |g| g.assumption_check()),
        kind(P::Float, 30, Alone, |g| g.family_check(&[Family::Floating])),
        kind(P::Float, 20, Alone, |g| g.related_check(&[Family::Floating])),
        kind(P::Float, 10, Alone, |g| g.related_check(&[Family::Logic, Family::Conversion])),
        kind(P::Float, 12, Alone, |g| g.choice_check(assay_ir::Class::Float)),
        kind(P::Convert, 32, Alone, |g| g.family_check(&[Family::Conversion])),
        kind(P::Convert, 5, Alone, |g| g.related_check(&[Family::Conversion])),
        kind(P::Convert, 5, Alone, |g| g.half_storage_check()),
        kind(P::Bf16, 32, Alone, |g| g.narrow_float_check()),
        kind(P::Spec, 40, Alone, |g| g.specialization_check()),
        kind(P::Spec, 1, Alone, |g| g.specialized_length_check()),
        kind(P::Spec, 2, Alone, |g| g.constant_parts_check()),
        kind(P::Flow, 8, Alone, |g| g.flow_check()),
        kind(P::Flow, 1, Alone, |g| g.pressure_check()),
        kind(P::Flow, 1, Last, |g| g.early_return()),
        kind(P::Subgroup, 22, Subgroup, |g| g.scan_check()),
        kind(P::Subgroup, 12, Subgroup, |g| g.lane_move_check()),
        kind(P::Subgroup, 9, Subgroup, |g| g.vote_check()),
        kind(P::Subgroup, 6, Subgroup, |g| g.ballot_check()),
        kind(P::Subgroup, 1, Subgroup, |g| g.waterfall_check()),
        kind(P::Subgroup, 8, Workgroup, |g| g.divergent_check()),
        kind(P::Subgroup, 3, Workgroup, |g| g.exchange_check(Scope::Subgroup)),
        kind(P::Subgroup, 3, Workgroup, |g| g.shift_check(Scope::Subgroup)),
        kind(P::Atomic, 10, Workgroup, |g| g.atomic_check()),
        kind(P::Atomic, 4, Workgroup, |g| g.reduction_check()),
        kind(P::Atomic, 2, Workgroup, |g| g.retry_check()),
        kind(P::Atomic, 1, Workgroup, |g| g.message_check()),
        kind(P::Atomic, 1, Workgroup, |g| g.flag_check()),
        kind(P::Atomic, 5, Workgroup, |g| g.exchange_check(Scope::Workgroup)),
        kind(P::Atomic, 1, Workgroup, |g| g.shift_check(Scope::Workgroup)),
        kind(P::Atomic, 8, Dispatched, |g| g.traffic_check()),
        kind(P::Ids, 16, Dispatched, |g| g.id_check()),
        kind(P::Ids, 8, Workgroup, |g| g.derivative_check()),
        kind(P::Layout, 7, Alone, |g| g.aggregate_check(false)),
        kind(P::Layout, 12, Alone, |g| g.traffic_check()),
        kind(P::Layout, 6, Dispatched, |g| g.own_bytes().and_then(|bytes| g.view_check(bytes))),
        kind(P::Layout, 3, Alone, |g| g.lookup_check()),
        kind(P::Layout, 1, Alone, |g| g.constant_parts_check()),
        kind(P::Layout, 3, Alone, |g| g.pointer_check()),
        kind(P::Layout, 1, Alone, |g| g.length_check()),
        kind(P::Layout, 2, Workgroup, |g| g.exchange_check(Scope::Workgroup)),
        kind(P::Address, 10, Dispatched, |g| g.addressed_traffic_check()),
        kind(P::Address, 4, Dispatched, |g| {
            Some(g.addressed_bytes()).and_then(|it| g.view_check(it))
        }),
        kind(P::Address, 5, Dispatched, |g| g.aggregate_check(true)),
        kind(P::Address, 5, Alone, |g| g.two_addresses_check()),
        kind(P::Address, 4, Alone, |g| g.list_check()),
        kind(P::Image, 12, Alone, |g| g.texel_read_check()),
        kind(P::Image, 6, Alone, |g| g.texel_write_check()),
        kind(P::Image, 6, Alone, |g| g.sample_check(Op::ImageSampleExplicitLod)),
        kind(P::Image, 3, Alone, |g| g.sample_check(Op::ImageGather)),
        kind(P::Image, 3, Workgroup, |g| g.texel_atomic_check()),
        kind(P::Image, 2, Alone, |g| g.image_query_check()),
        kind(P::Image, 2, Alone, |g| g.stray_buffer_check()),
        kind(P::Link, 60, Alone, |g| g.library_check()),
        kind(P::Link, 40, Alone, |g| g.print_check()),
        kind(P::Matrix, 30, Workgroup, |g| g.matrix_check()),
    ]
};

/// The kinds that draw from far more programs than a campaign can try. The others have soon shown
/// what they can, so these get room in the cases of other profiles too.
static OPEN_ENDED: &[CheckKind] = {
    use {Participants::Alone, Profile as P};
    &[
        kind(P::Integer, 4, Alone, |g| g.related_check(&[Family::Integer])),
        kind(P::Float, 3, Alone, |g| g.related_check(&[Family::Floating])),
        kind(P::Integer, 2, Alone, |g| g.related_check(&[Family::Logic, Family::Conversion])),
        kind(P::Flow, 2, Alone, |g| g.flow_check()),
        kind(P::Layout, 2, Alone, |g| g.traffic_check()),
    ]
};

/// The kinds that only a stage of a draw has.
static IN_STAGES: &[CheckKind] =
    &[kind(Profile::Atomic, 12, Participants::Alone, |g| g.repeatable_check())];

/// It takes its profile from the lead.
static FOCUS: CheckKind = kind(Profile::Integer, 0, Participants::Alone, |g| g.focus_check());

/// The kinds of check that may write a lead, with their weights.
pub fn kinds_for(lead: Lead) -> Vec<(&'static CheckKind, usize)> {
    use Profile::*;
    let own = KINDS
        .iter()
        .filter(|kind| kind.profile == lead.host && kind.participants != Participants::Last);
    let is_expression = expression::holds(lead.usage.op)
        && matches!(lead.host, Integer | Float | Convert | Bf16 | Spec);
    let around = is_expression.then_some((&FOCUS, config::aim::EXPRESSION));
    own.map(|kind| (kind, config::aim::KIND)).chain(around).collect()
}

impl Generator<'_> {
    /// The kinds of check of this case, with their weights: at least one of each of its profiles.
    pub fn check_kinds(&mut self) -> Vec<(&'static CheckKind, usize)> {
        let mut kinds = Vec::new();
        for &profile in &self.swarm.profiles {
            let mut own = KINDS.iter().filter(|kind| kind.profile == profile);
            let (first, before) = (own.next(), kinds.len());
            kinds.extend(own.filter(|_| self.dice.chance(config::swarm::KIND)));
            if kinds.len() == before || self.dice.chance(config::swarm::FIRST_KIND) {
                kinds.extend(first);
            }
        }
        kinds.into_iter().map(|kind| (kind, kind.weight)).collect()
    }

    /// Likewise for a stage of a draw.
    pub fn stage_kinds(&mut self) -> Vec<(&'static CheckKind, usize)> {
        let fits = |kind: &CheckKind| kind.participants.fit_a_stage();
        let mut kinds = self.check_kinds();
        kinds.retain(|(kind, _)| fits(kind));
        for &profile in &self.swarm.profiles {
            if !kinds.iter().any(|(kind, _)| kind.profile == profile) {
                let own =
                    KINDS.iter().chain(IN_STAGES).filter(|it| it.profile == profile && fits(it));
                kinds.extend(own.map(|kind| (kind, kind.weight)));
            }
        }
        kinds
    }

    /// A kind of check to go on with when the case's own are done, if it takes guests.
    pub fn guest_kind(&mut self) -> Option<&'static CheckKind> {
        let kinds = Vec::from_iter(OPEN_ENDED.iter().map(|kind| (kind, kind.weight)));
        self.dice.weighted_where(&kinds, |kind| self.swarm.guests.contains(&kind.profile))
    }

    /// Whether the case may have checks that invocations must run together.
    fn has_joint_checks(&self) -> bool {
        KINDS.iter().any(|kind| kind.participants.is_joint() && self.swarm.has(kind.profile))
    }

    /// Writes one check and gives its name. `late` says that the program is nearly complete.
    pub fn check(&mut self, kind: &CheckKind, late: bool) -> Option<String> {
        if kind.participants.is_joint() && self.scattered
            || self.graphics_stage().is_some() && !kind.participants.fit_a_stage()
            || kind.participants == Participants::Last && !late
        {
            return None;
        }
        let choices = if kind.participants == Participants::Subgroup {
            odds::SUBGROUP_SURROUNDINGS
        } else if self.swarm.focus.is_some() {
            config::aim::SURROUNDINGS
        } else {
            odds::SURROUNDINGS
        };
        let surroundings = self.dice.weighted_where(choices, |surroundings| {
            match (kind.participants, surroundings) {
                (Participants::Subgroup, Surroundings::Divergent) => {
                    self.swarm.maximal_reconvergence
                }
                (_, Surroundings::PerSubgroup) => {
                    self.swarm.subgroup_uniform_flow
                        && self.support.takes_built_in(BuiltIn::SubgroupId)
                }
                (
                    Participants::Workgroup | Participants::Last,
                    Surroundings::Divergent | Surroundings::Loop,
                ) => false,
                _ => true,
            }
        })?;
        let mut subject = None;
        match surroundings {
            Surroundings::Open => subject = (kind.write)(self),
            Surroundings::Divergent => {
                let condition = match self.earlier_integer() {
                    Some(earlier) => self.condition(&[earlier]),
                    None => self.draw_lane(Shape::BOOL, Domain::Any),
                };
                subject = self.when(condition, kind.write);
            }
            Surroundings::PerSubgroup => {
                self.record_lanes();
                let id = self.built_in(BuiltIn::SubgroupId);
                let parity = self.with_constant(Op::BitwiseAnd, id, 1);
                let condition = self.compare_with(Op::IEqual, parity, 0);
                subject = self.when(condition, kind.write);
            }
            Surroundings::Uniform => {
                let condition = self.uniform_input(Shape::BOOL, &[1]);
                subject = self.when(condition, kind.write);
            }
            Surroundings::Loop => self.repeat(2, |g, _| {
                subject = (kind.write)(g);
                None
            }),
        }
        let profile = self.swarm.focus.map_or(kind.profile, |lead| lead.host);
        let place =
            self.graphics_stage().map(|it| format!(" in the {} stage", draws::stage_name(it)));
        Some(format!("{profile} {}{}", subject?, place.unwrap_or_default()))
    }

    /// A check that any target can run, for a case that would else have none.
    pub fn plain_check(&mut self) -> String {
        let operands = [(); 2].map(|()| self.draw_lane(Shape::U32, Domain::Any));
        let sum = self.op(Op::IAdd, Shape::U32, &operands);
        self.output(sum);
        format!("{} IAdd u32", Profile::Integer)
    }

    /// Some invocations leave the entry point, and the rest of the program runs without them.
    fn early_return(&mut self) -> Option<String> {
        let leaves = self.nearly_all(Shape::BOOL, &[0]);
        let mark = self.operand(Shape::U32, Domain::Any);
        let (accept, merge) = (self.new_block(), self.new_block());
        self.select(merge, Terminator::Conditional { condition: leaves, accept, reject: merge });
        self.enter(accept);
        self.output(mark);
        self.end(Terminator::Return(None));
        self.enter(merge);
        self.output(mark);
        self.scattered = true;
        Some("return".to_owned())
    }
}
