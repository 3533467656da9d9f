//! Checks that are one expression: integers, floats, conversions and specialization constants.

use crate::{
    Profile,
    config::{aim, expression as config},
    dice::Dice,
    expression::{self, Demand, Earlier, Form, Plan, ROUNDING_MODES, Stage, require},
    interface::Role,
    program::Generator,
    shape::Shape,
    values::Domain,
};
use assay_ir::{
    Build, Class, Decoration, Def, Family, FloatFormat, Inst, Length, Op, ScalarType, Type,
    ValueId,
    spirv::{self, StorageClass},
};

const F16: ScalarType = ScalarType::Float(FloatFormat::F16);

impl Generator<'_> {
    pub(super) fn family_check(&mut self, families: &[Family]) -> Option<String> {
        let op = self
            .swarm
            .pick_op(&mut self.dice, &self.swarm.roots, |op| families.contains(&op.row().family))?;
        let stage = self.dice.weighted(config::STAGES);
        self.expression_check(op, stage, |_, _| true)
    }

    pub(super) fn specialization_check(&mut self) -> Option<String> {
        let op = self
            .swarm
            .pick_op(&mut self.dice, Op::ALL, |op| expression::specializes(op, self.support))?;
        // Without operations on them, specialization constants still feed ordinary instructions.
        let stage = if self.support.allows(op, Stage::Specialized) {
            Stage::Specialized
        } else {
            Stage::Folded
        };
        self.expression_check(op, stage, |_, _| true)
    }

    /// An expression around the focus.
    pub(super) fn focus_check(&mut self) -> Option<String> {
        let lead = self.swarm.focus?;
        let stage = match lead.host {
            Profile::Spec if self.support.allows(lead.usage.op, Stage::Specialized) => {
                Stage::Specialized
            }
            Profile::Spec => Stage::Folded,
            _ => self.dice.weighted(aim::STAGES),
        };
        self.expression_check(lead.usage.op, stage, |_, _| true)
    }

    pub(super) fn narrow_float_check(&mut self) -> Option<String> {
        use Op::*;
        const INTEL: &[Op] = &[ConvertFToBF16INTEL, ConvertBF16ToFINTEL];
        const TYPED: &[Op] = &[
            FConvert,
            FConvert,
            FConvert,
            FConvert,
            ConvertSToF,
            ConvertUToF,
            ConvertFToS,
            ConvertFToU,
            Bitcast,
            Select,
            Dot,
            VectorShuffle,
        ];
        let op = self.dice.pick(if self.support.is_vulkan() { TYPED } else { INTEL });
        let stage = self.dice.weighted(config::STAGES);
        self.expression_check(op, stage, |form, result| {
            INTEL.contains(&op)
                || result.is_narrow_float()
                || form.operands[0].shape.is_narrow_float()
        })
    }

    pub(super) fn choice_check(&mut self, class: Class) -> Option<String> {
        let shape = self.swarm.shape(&mut self.dice, class);
        let (mut plan, depth) =
            (self.planner().new_plan(), self.dice.weighted(config::OPERAND_DEPTHS));
        let root = self.planner().grow_choice(&mut plan, shape, depth + 1)?;
        plan.roots.push(root);
        self.output_plan(&plan, Demand::Tight)?;
        Some(format!("Select {shape}"))
    }

    /// An expression whose last operation is `op`.
    fn expression_check(
        &mut self,
        op: Op,
        stage: Stage,
        suits: impl Fn(&Form, Shape) -> bool,
    ) -> Option<String> {
        require(self.support.allows(op, stage))?;
        let (form, shape) = (0..config::SHAPE_TRIES).find_map(|attempt| {
            let mut shape = self.result_shape(op, attempt >= config::OWN_SHAPE_TRIES)?;
            if attempt == 0 && stage == Stage::Folded && self.dice.coin() {
                shape.count = 4;
            }
            self.planner()
                .form(op, shape)
                .filter(|form| suits(form, shape))
                .map(|form| (form, shape))
        })?;
        let deep = self.dice.weighted(config::DEPTHS);
        let bare = [(deep, Demand::Tight), (1, Demand::Tight), (1, Demand::Defined)];
        let tries = if self.dice.chance(config::UNBOUNDED) { 3 } else { 2 };
        bare[..tries].iter().find_map(|&(depth, demand)| {
            let mut plan = self.planner().new_plan();
            let root = self.planner().apply(&mut plan, form.clone(), shape, depth, stage);
            plan.roots.push(root);
            if demand == Demand::Tight && self.dice.chance(config::SIBLING) {
                self.planner().add_sibling(&mut plan);
            }
            if demand == Demand::Tight && self.dice.chance(config::INNER_ROOT) {
                self.planner().add_inner_root(&mut plan);
            }
            if depth == deep
                && self.swarm.focus.is_some()
                && self.dice.chance(aim::CONSUMED)
                && let Some(consumer) = self.planner().consume(&mut plan, root, op)
            {
                plan.roots.push(consumer);
                if !self.dice.chance(aim::ALSO_STORED) {
                    plan.roots.remove(0);
                }
            }
            // A folded expression meets one set of values, where others meet one for each invocation.
            let copies =
                if stage == Stage::Folded { self.dice.weighted(config::FOLDINGS) } else { 1 };
            (0..copies).filter_map(|_| self.output_plan(&plan, demand)).reduce(|(), ()| ())
        })?;
        Some(format!("{} {shape}", op.row().name))
    }

    /// A type for the result of an operation. `freely` reaches past the case's own types, for
    /// operations that take only one.
    pub(super) fn result_shape(&mut self, op: Op, freely: bool) -> Option<Shape> {
        let classes = [Class::Int, Class::Float, Class::Bool];
        let moves =
            matches!(op.row().family, Family::Logic | Family::Composite | Family::Conversion);
        let aimed = self.swarm.aimed_use(op).map(|usage| usage.ty.class());
        let class = aimed
            .filter(|&class| moves && expression::yields(op, class))
            .or_else(|| self.dice.pick_where(&classes, |class| expression::yields(op, class)))?;
        let mut shape = self.swarm.shape(&mut self.dice, class);
        if freely {
            shape.count = self.dice.pick(&[1, 1, 2, 3, 4]);
            shape.scalar = match class {
                _ if self.swarm.aimed_scalar(class).is_some() => shape.scalar,
                Class::Int if op == Op::ConvertFToBF16INTEL => ScalarType::unsigned(16),
                Class::Int => ScalarType::U32,
                Class::Float if self.dice.coin() => ScalarType::F32,
                _ => shape.scalar,
            };
        }
        if expression::gives_matrix(op) {
            (shape.count, shape.columns) = (self.dice.within(2..=4), self.dice.within(2..=4));
            require(!shape.is_narrow_float())?;
        }
        self.support.has_type(shape.scalar).then_some(shape)
    }

    fn output_plan(&mut self, plan: &Plan, demand: Demand) -> Option<()> {
        for root in self.realize(plan, demand)? {
            match root.shape.columns {
                1 if demand == Demand::Tight => self.output_root(root),
                1 => self.output(root.value),
                columns => (0..columns).for_each(|column| {
                    let column = self.extract(root.value, column);
                    self.output(column);
                }),
            }
        }
        Some(())
    }

    /// Outputs a result, or the answer to a question about it, or both.
    pub(super) fn output_root(&mut self, root: Earlier) {
        let value = root.value;
        self.pool.offer(self.cursor, root.clone());
        let is_probed = self.dice.chance(config::PROBE) && self.probe(root).is_some();
        if !(is_probed && self.swarm.focus.is_none() && self.dice.chance(config::PROBE_ALONE)) {
            let value = self.maybe_detour(value);
            self.output(value);
        }
    }

    /// Tells the compiler something true of a value, and then uses the value.
    pub(super) fn assumption_check(&mut self) -> Option<String> {
        require(self.support.offers(Op::AssumeTrueKHR))?;
        let shape = Shape::scalar(self.swarm.int(&mut self.dice));
        let bound = self.dice.within(1..=127).into();
        let value = self.draw_lane(shape, Domain::Below(bound));
        let compare = self.dice.pick(&[Op::ULessThan, Op::SLessThan, Op::INotEqual]);
        let truth = self.compare_with(compare, value, bound);
        self.effect(Op::AssumeTrueKHR, &[truth], &[]);
        let result = self.total(&[value], shape, 2);
        self.output(result);
        Some(format!("AssumeTrueKHR {shape}"))
    }

    /// A local array whose length comes from specialization.
    pub(super) fn specialized_length_check(&mut self) -> Option<String> {
        let (shape, length) = (self.swarm.numeric(&mut self.dice), self.dice.within(2..=6));
        let added = if self.support.allows(Op::IAdd, Stage::Specialized) {
            self.dice.within(0..=1)
        } else {
            0
        };
        let mut constant = self.spec_constant(ScalarType::U32, (length - added).into(), 1);
        if added > 0 {
            let sum = Inst::new(Op::IAdd, &[constant, self.word(added)]);
            constant = self.module.add(self.module[constant].ty, Def::SpecOp(sum));
        }
        let element = self.ty(shape);
        let array = self.module.types.intern(Type::Array {
            element,
            length: Length::Specialized(constant),
            stride: None,
        });
        let variable = self.variable(StorageClass::Function, array, None);
        let bits = self.draw_bits(shape, Domain::Any, length);
        let source = self.table(shape, &bits);
        self.repeat(length, |g, round| {
            let (value, pointer) = (g.read(source, &[round]), g.chain(variable, &[round], element));
            g.store(pointer, value);
            None
        });
        let index = self.draw_lane(Shape::U32, Domain::Below(length.into()));
        let pointer = self.chain(variable, &[index], element);
        let value = self.load(pointer);
        self.output(value);
        Some(format!("array of {shape}"))
    }

    /// Conversions that are part of a store or load of halves.
    pub(super) fn half_storage_check(&mut self) -> Option<String> {
        let aimed = self.swarm.focus.and_then(|lead| Shape::scalar(lead.usage.source()?).format());
        let format = aimed
            .filter(|format| format.bits() > 16)
            .or_else(|| self.dice.pick_where(&self.swarm.formats, |format| format.bits() > 16));
        let source = Shape::vector(
            ScalarType::Float(format.unwrap_or(FloatFormat::F32)),
            self.swarm.count(&mut self.dice),
        );
        if self.support.is_vulkan() { self.rounded_store(source) } else { self.half_access(source) }
    }

    /// The one place where a shader may name a rounding mode.
    fn rounded_store(&mut self, source: Shape) -> Option<String> {
        require(
            self.swarm.formats.contains(&FloatFormat::F16)
                && self.support.offers(Op::FConvert)
                && self.support.takes_decoration(spirv::Decoration::FPRoundingMode),
        )?;
        let value = self.operand(source, Domain::ToFloat(FloatFormat::F16));
        let first = self.dice.below(2);
        for mode in [first, 1 - first].into_iter().take(1 + self.dice.below(2)) {
            let half = self.op(Op::FConvert, source.of(F16), &[value]);
            self.module[half].decorations.push(Decoration::Rounding(ROUNDING_MODES[mode]));
            self.output(half);
        }
        Some(format!("rounded store of {source}"))
    }

    fn half_access(&mut self, shape: Shape) -> Option<String> {
        use Op::*;
        let ops: &[Op] = match shape.count {
            1 => &[ClVstoreHalfR, ClVstoreHalfR, ClVstoreHalf, ClVloadHalf],
            _ => &[
                ClVstoreHalfnR,
                ClVstoreaHalfnR,
                ClVstoreHalfn,
                ClVstoreaHalfn,
                ClVloadHalfn,
                ClVloadaHalfn,
            ],
        };
        let op = self.swarm.pick_op(&mut self.dice, ops, |op| self.support.offers(op))?;
        let index = self.flat_index();
        if matches!(op, ClVloadHalf | ClVloadHalfn | ClVloadaHalfn) {
            let pointer = self.halves(Role::Inputs, shape.count);
            let (ty, count) =
                (self.ty(shape.of(ScalarType::F32)), (shape.count > 1).then_some(shape.count));
            let value = self.inst(ty, op, &[index, pointer], count.as_slice());
            self.output(value);
        } else {
            let value = self.operand(shape, Domain::ToFloat(FloatFormat::F16));
            let pointer = self.halves(Role::Outputs, shape.count);
            let mode =
                op.row().name.ends_with("_r").then(|| self.dice.pick(&ROUNDING_MODES) as u32);
            self.effect(op, &[value, index, pointer], mode.as_slice());
        }
        Some(format!("{} {shape}", op.row().name))
    }

    /// A pointer to a vector of halves for each invocation. `Float16Buffer` allows the type only
    /// behind a pointer, so the buffer declares words.
    fn halves(&mut self, role: Role, count: u32) -> ValueId {
        let words = Shape::vector(ScalarType::U32, count.next_power_of_two().div_ceil(2));
        let length = self.grid.invocations();
        let slot = match role {
            Role::Outputs => self.reserve_output(words, &[length]),
            _ => {
                let slot = self.reserve(role, words, &[length]);
                let bits =
                    self.draw_bits(Shape::scalar(F16), Domain::Any, length * words.count * 2);
                self.fill(slot, Shape::scalar(F16), &bits);
                slot
            }
        };
        let zero = self.word(0);
        let (first, half) = (self.pointer(slot.place, &[zero]), self.ty(Shape::scalar(F16)));
        self.cast_pointer(first, half)
    }
}
