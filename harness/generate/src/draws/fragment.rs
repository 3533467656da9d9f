//! The fragment stage. Each check reads inputs that no other does, since one more use of an input
//! changes what a linker may move.

use super::{
    ports::{Port, as_shape, pieces},
    scene::Scene,
    varying::{Link, Varying},
};
use crate::{
    Profile, checks::Tree, config::draw as config, dice::Dice, expression::require,
    program::Generator, shape::Shape, values::Domain,
};
use assay_ir::{
    Build, Class, Family, Feature, Op, ScalarType, Terminator, ValueId,
    spirv::{BuiltIn, Capability, ExecutionMode, ExecutionModel, Scope, StorageClass},
};

/// A check that is about fragments, and not about what they are handed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extra {
    Discard,
    Derivative,
    Quad,
    BuiltIn,
}

/// A scalar or a vector in an input, which is to be read once.
#[derive(Clone)]
struct Tap<'v> {
    varying: &'v Varying,
    port: Port,
    /// The way to it.
    path: Vec<Index>,
    shape: Shape,
}

#[derive(Clone, Copy)]
enum Index {
    Constant(u32),
    /// Any below this.
    Dynamic(u32),
}

impl Tap<'_> {
    fn describe(&self) -> String {
        format!("{:?} {}", self.varying.manner, self.shape).to_lowercase()
    }

    /// Whether a helper invocation has it too, at the centre of its pixel.
    fn is_continuous(&self) -> bool {
        let is_steady = |index: &Index| matches!(index, Index::Constant(_));
        self.varying.manner.is_interpolated()
            && self.varying.sampling.is_none()
            && self.shape.scalar == ScalarType::F32
            && self.path.iter().all(is_steady)
    }
}

impl Generator<'_> {
    pub(super) fn fragment_stage(&mut self, scene: &Scene, given: &Link, is_host: bool) -> Link {
        self.add_mode(ExecutionMode::OriginUpperLeft, &[]);
        let inputs = self.fragment_inputs(given);
        let ports = self.declare(StorageClass::Input, &inputs, 0);
        self.ids.flat = Some(self.fragment_number(scene));
        let mut taps = Vec::new();
        for (varying, port) in inputs.iter().zip(ports) {
            self.add_taps(
                Tap { varying, port, path: Vec::new(), shape: Shape::U32 },
                &varying.tree,
                &mut taps,
            );
        }
        self.dice.shuffle(&mut taps);
        let hosts_first = is_host && self.dice.coin();
        if hosts_first {
            self.guest_checks(false);
        }
        let (odds, mut extras) = (self.dice.weighted(config::EXTRA_ODDS), config::EXTRAS.to_vec());
        extras.retain(|_| self.dice.coin());
        while !taps.is_empty() {
            let extra =
                self.dice.weighted_where(&extras, |_| true).filter(|_| self.dice.chance(odds));
            let subject = extra.and_then(|extra| self.extra_check(extra, scene, &mut taps));
            self.close_varying_check(subject);
            let subject = self.input_check(&mut taps);
            self.close_varying_check(subject);
        }
        self.ensure_an_attachment();
        if is_host && !hosts_first {
            self.guest_checks(true);
        }
        self.end(Terminator::Return(None));
        Link::default()
    }

    pub(super) fn close_varying_check(&mut self, subject: Option<String>) {
        subject.into_iter().for_each(|it| self.close_check(format!("{} {it}", Profile::Varying)));
    }

    /// A helper may lie outside the frame, so the index of the pixel is kept within the table.
    fn fragment_number(&mut self, scene: &Scene) -> ValueId {
        let (numbers, place) = (scene.fragment_numbers(), self.built_in(BuiltIn::FragCoord));
        let [x, y] = [0, 1].map(|axis| {
            let coordinate = self.extract(place, axis);
            self.op(Op::ConvertFToU, Shape::U32, &[coordinate])
        });
        let row = self.with_constant(Op::IMul, y, scene.frame()[0].into());
        let pixel = self.op(Op::IAdd, Shape::U32, &[row, x]);
        let pixel = self.with_constant(Op::BitwiseAnd, pixel, numbers.len() as u64 - 1);
        let table = self.table(Shape::U32, &numbers);
        self.read(table, &[pixel])
    }

    /// Adds most parts of `tree`, which is what the path of `tap` leads to.
    fn add_taps<'v>(&mut self, tap: Tap<'v>, tree: &Tree, taps: &mut Vec<Tap<'v>>) {
        let pieces = pieces(tree);
        let further = |index| Tap { path: [&tap.path[..], &[index]].concat(), ..tap.clone() };
        if self.dice.chance(config::UNREAD) {
        } else if self.draws_dynamic_index(tree) {
            self.add_taps(further(Index::Dynamic(pieces.len() as u32)), &pieces[0], taps);
        } else if let Some(shape) =
            as_shape(tree).filter(|_| pieces.is_empty() || !self.dice.chance(config::BY_COMPONENTS))
        {
            taps.push(Tap { shape, ..tap });
        } else {
            for (index, piece) in (0..).zip(&pieces) {
                self.add_taps(further(Index::Constant(index)), piece, taps);
            }
        }
    }

    fn read_tap(&mut self, tap: &Tap) -> ValueId {
        let corner = tap.port.is_arrayed.then(|| self.draw_input(Shape::U32, Domain::Below(3)));
        let (mut path, mut part, mut rest) = (Vec::new(), tap.varying.tree.clone(), &tap.path[..]);
        // The rest of the way is through the loaded value, which takes constants alone.
        while let [index, later @ ..] = rest
            && (rest.iter().any(|it| matches!(it, Index::Dynamic(_)))
                || !self.dice.chance(config::EXTRACTED))
        {
            let (value, piece) = match *index {
                Index::Constant(index) => (self.word(index), index),
                Index::Dynamic(bound) if self.dice.coin() => {
                    (self.draw_uniform(Shape::U32, Domain::Below(bound.into())), 0)
                }
                Index::Dynamic(bound) => {
                    (self.draw_lane(Shape::U32, Domain::Below(bound.into())), 0)
                }
            };
            path.push(value);
            (part, rest) = (pieces(&part).swap_remove(piece as usize), later);
        }
        let pointer = self.port_pointer(tap.port, corner, &path, &part);
        let loaded = self.load(pointer);
        rest.iter().fold(loaded, |whole, &(Index::Constant(index) | Index::Dynamic(index))| {
            self.extract(whole, index)
        })
    }

    /// The last tap, alone or with arithmetic on it and on others.
    fn input_check(&mut self, taps: &mut Vec<Tap>) -> Option<String> {
        let tap = taps.pop()?;
        let mut names = vec![tap.describe()];
        let mut compute = |g: &mut Self| {
            let mut value = g.read_tap(&tap);
            for _ in 0..g.dice.weighted(config::STEPS) {
                let other = g.other_operand(&tap, taps, &mut names);
                value = g.combine(value, other);
            }
            value
        };
        if self.support.has(Feature::FragmentStores) && self.dice.chance(config::READ_IN_A_BRANCH) {
            let condition = self.draw_lane(Shape::BOOL, Domain::Any);
            self.when(condition, |g| {
                let value = compute(g);
                g.output(value);
            });
        } else {
            let value = compute(self);
            self.show(value);
        }
        Some(names.join(" with "))
    }

    /// Mostly a tap that is handed over in the same way, since only those can be moved together.
    fn other_operand(
        &mut self,
        own: &Tap,
        taps: &mut Vec<Tap>,
        names: &mut Vec<String>,
    ) -> ValueId {
        let is_picky = self.dice.chance(config::SAME_MANNER);
        let fits = |tap: &Tap| {
            let are_integers = [tap, own].iter().all(|it| it.shape.class() == Class::Int);
            (tap.shape.scalar == own.shape.scalar || are_integers)
                && (!is_picky || tap.varying.manner == own.varying.manner)
        };
        match taps.iter().position(fits).filter(|_| self.dice.chance(config::TWO_INPUTS)) {
            Some(found) => {
                let tap = taps.remove(found);
                names.push(tap.describe());
                match (self.read_tap(&tap), own.shape.class()) {
                    (value, Class::Int) => self.adapt(value, own.shape),
                    (value, _) => self.with_count(value, own.shape.count),
                }
            }
            None if self.dice.coin() => self.plain_uniform(own.shape),
            None => self.plain_constant(own.shape),
        }
    }

    fn extra_check(&mut self, extra: Extra, scene: &Scene, taps: &mut Vec<Tap>) -> Option<String> {
        match extra {
            Extra::Discard => self.discard_check(),
            Extra::BuiltIn => self.coordinate_check(scene),
            Extra::Derivative | Extra::Quad => {
                require(scene.has_equal_w && !self.scattered)?;
                let op = self.dice.pick_where(Op::ALL, |op| {
                    let is_wanted = match extra {
                        Extra::Derivative => op.row().family == Family::Derivative,
                        _ => {
                            matches!(
                                op,
                                Op::GroupNonUniformQuadSwap | Op::GroupNonUniformQuadBroadcast
                            ) && self.support.has(Feature::SubgroupsIn(ExecutionModel::Fragment))
                        }
                    };
                    is_wanted && self.support.offers(op)
                })?;
                let tap = taps.remove(taps.iter().position(Tap::is_continuous)?);
                let mut args = vec![self.read_tap(&tap)];
                if extra == Extra::Quad {
                    let which = self.dice.within(0..=2);
                    args = vec![self.scope(Scope::Subgroup), args[0], self.word(which)];
                }
                let result = self.op(op, tap.shape, &args);
                self.show(result);
                Some(format!("{} of {}", op.row().name, tap.describe()))
            }
        }
    }

    /// Some fragments end, or go on as helpers. What they have stored stands, and their pixels stay.
    fn discard_check(&mut self) -> Option<String> {
        let support = self.support;
        let ops = [Op::Kill, Op::TerminateInvocation, Op::DemoteToHelperInvocation];
        let op = self.dice.pick_where(&ops, |op| {
            support.offers(op)
                && (op != Op::TerminateInvocation
                    || support.has_extension("SPV_KHR_terminate_invocation"))
        })?;
        let demotes = op == Op::DemoteToHelperInvocation;
        let discard = |g: &mut Self, condition| {
            let (accept, merge) = (g.new_block(), g.new_block());
            g.select(merge, Terminator::Conditional { condition, accept, reject: merge });
            g.enter(accept);
            g.effect(op, &[], &[]);
            g.end(if demotes { Terminator::Branch(merge) } else { Terminator::Unreachable });
            g.enter(merge);
            None
        };
        let condition = self.nearly_all(Shape::BOOL, &[0]);
        if self.dice.chance(config::DISCARD_IN_A_CALL) {
            self.outline(&[condition], |g, args| discard(g, args[0]));
        } else {
            discard(self, condition);
        }
        self.scattered |= !demotes;
        let mut mark = self.draw_lane(Shape::U32, Domain::Any);
        if support.offers(Op::IsHelperInvocationEXT) && self.dice.coin() {
            let args = [self.op(Op::IsHelperInvocationEXT, Shape::BOOL, &[]), self.word(0), mark];
            mark = self.op(Op::Select, Shape::U32, &args);
        }
        self.show(mark);
        Some(op.row().name.to_owned())
    }

    fn coordinate_check(&mut self, scene: &Scene) -> Option<String> {
        use BuiltIn::*;
        let has_weights = self.support.can(Capability::FragmentBarycentricKHR) && !scene.may_turn();
        let built_in =
            self.dice.pick_where(&[FragCoord, BaryCoordKHR, BaryCoordNoPerspKHR], |it| {
                self.support.takes_built_in(it) && (it == FragCoord || has_weights)
            })?;
        let whole = self.built_in(built_in);
        let axis = self.dice.within(0..=self.shape_of(whole).count - 1);
        let value = self.extract(whole, axis);
        self.show(value);
        Some(format!("{built_in:?}"))
    }
}
