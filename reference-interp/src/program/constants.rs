//! Where each value lives, and the constants after specialization.

use super::{Layouts, Slot, Span};
use crate::{
    Doubt, DoubtKind, Move, Operation, Rules, Scalar, Site, Stop, UndefinedBehaviour, limits,
};
use assay_ir::{
    Decorations, Def, EntryPoint, Family, Inst, LocalSize, Module, Op, ScalarType, Stage, Type,
    ValueId, spirv,
};

/// In a shuffle, the index of a component that has no source.
const NO_COMPONENT: u32 = u32::MAX;

pub struct Values {
    pub constants: Vec<Scalar>,
    /// For a pointer that stands for registers, those registers.
    places: Vec<Option<Span>>,
    pub zero: Slot,
    pub poison: Slot,
}

impl Values {
    pub fn new(module: &Module) -> Self {
        Self {
            constants: vec![Scalar::exact(0), Scalar::POISON],
            places: vec![None; module.values.len()],
            zero: Slot::constant(0),
            poison: Slot::constant(1),
        }
    }

    pub fn span(&self, value: ValueId) -> Result<Span, Stop> {
        self.places[value.index()]
            .ok_or_else(|| Stop::Unsupported("a value that is used before it is known".into()))
    }

    pub fn place(&mut self, value: ValueId, span: Span) {
        self.places[value.index()] = Some(span);
    }

    pub fn add(&mut self, scalars: &[Scalar]) -> Result<Span, Stop> {
        let start = self.constants.len();
        if (start + scalars.len()) as u64 > 4 * limits::SCALARS {
            return Err(Stop::limit("scalars in constants", 4 * limits::SCALARS));
        }
        self.constants.extend_from_slice(scalars);
        Ok(Span { start: Slot::constant(start as u32), len: scalars.len() as u32 })
    }

    pub fn add_one(&mut self, scalar: Scalar) -> Result<Slot, Stop> {
        Ok(self.add(&[scalar])?.start)
    }

    /// The scalars of a constant.
    pub fn constant(&self, value: ValueId) -> Result<&[Scalar], Stop> {
        Ok(&self.constants[self.span(value)?.range()])
    }

    /// Evaluates every constant, used or not, and lays out every type.
    pub fn specialize(
        &mut self,
        module: &Module,
        stage: &Stage,
        rules: &Rules,
        layouts: &mut Layouts,
    ) -> Result<Option<Doubt>, Stop> {
        let mut doubt = None;
        for (id, value) in module.values.iter() {
            let bits = match value.def {
                Def::Constant(bits) => bits,
                Def::SpecConstant(default) => specialized(module, stage, id).unwrap_or(default),
                _ => continue,
            };
            self.define(module, layouts, id, &[Scalar::exact(bits)])?;
        }
        for (id, value) in module.values.iter() {
            if !matches!(value.def, Def::Null | Def::Undef | Def::Composite(_) | Def::SpecOp(_)) {
                continue;
            }
            layouts.settle(value.ty.index() + 1)?;
            let count = layouts.scalars(value.ty)? as usize;
            let scalars = match &value.def {
                Def::Composite(parts) => self.compose(module, id, parts, count)?,
                Def::SpecOp(inst) => self.fold(module, rules, layouts, id, inst, &mut doubt)?,
                Def::Null => vec![Scalar::exact(0); count],
                _ => vec![Scalar::POISON.caused_by(id); count],
            };
            self.define(module, layouts, id, &scalars)?;
        }
        layouts.settle(module.types.len())?;
        Ok(doubt)
    }

    pub fn workgroup_size(
        &self,
        entry: &EntryPoint,
        at_launch: Option<[u32; 3]>,
    ) -> Result<[u64; 3], Stop> {
        let sizes: Vec<Scalar> = match entry.local_size {
            LocalSize::Fixed(size) => return Ok(size.map(u64::from)),
            LocalSize::AtLaunch => return Ok(at_launch.unwrap_or([1; 3]).map(u64::from)),
            LocalSize::BuiltIn(vector) => self.constant(vector)?.to_vec(),
            LocalSize::Ids([x, y, z]) => {
                [self.constant(x)?, self.constant(y)?, self.constant(z)?].concat()
            }
        };
        match sizes[..] {
            [x, y, z] if sizes.iter().all(|size| size.is_exact()) => {
                Ok([x, y, z].map(|size| size.bits()))
            }
            _ => Err(Stop::Unsupported("a workgroup size that is no one value".into())),
        }
    }

    /// The runs of scalars that make up the result, if the instruction only rearranges its operands.
    pub fn rearranged(
        &self,
        module: &Module,
        layouts: &Layouts,
        id: ValueId,
        inst: &Inst,
    ) -> Result<Option<Vec<Span>>, Stop> {
        let arg = |index: usize| self.span(inst.args[index]);
        let position = |composite: usize| {
            let indices = inst.literals.iter().map(|&index| u64::from(index));
            let position = layouts.position(module[inst.args[composite]].ty, indices);
            position.map(|position| position as u32).ok_or_else(|| {
                Stop::Unsupported("an index past the length of what it indexes".into())
            })
        };
        let parts = match inst.op {
            Op::CopyObject | Op::CopyLogical => vec![arg(0)?],
            Op::CompositeConstruct => {
                inst.args.iter().map(|&part| self.span(part)).collect::<Result<_, _>>()?
            }
            Op::CompositeExtract => {
                vec![arg(0)?.part(position(0)?, layouts.scalars(module[id].ty)?)]
            }
            Op::CompositeInsert => {
                let (part, whole, start) = (arg(0)?, arg(1)?, position(1)?);
                let end = start + part.len;
                vec![whole.part(0, start), part, whole.part(end, whole.len.saturating_sub(end))]
            }
            Op::VectorShuffle => {
                let (first, second) = (arg(0)?, arg(1)?);
                let pick = |&index: &u32| match index {
                    NO_COMPONENT => self.poison.span(),
                    _ if index < first.len => first.part(index, 1),
                    _ => second.part(index - first.len, 1),
                };
                inst.literals.iter().map(pick).collect()
            }
            Op::Transpose => {
                let Type::Matrix { rows, columns, .. } = module.types[module[inst.args[0]].ty]
                else {
                    return Ok(None);
                };
                let matrix = arg(0)?;
                let pick = |index| matrix.part(index % columns * rows + index / columns, 1);
                (0..rows * columns).map(pick).collect()
            }
            _ => return Ok(None),
        };
        let total: u64 = parts.iter().map(|part| u64::from(part.len)).sum();
        if total != u64::from(layouts.scalars(module[id].ty)?) {
            return Err(mismatched_parts());
        }
        Ok(Some(parts))
    }

    fn define(
        &mut self,
        module: &Module,
        layouts: &mut Layouts,
        id: ValueId,
        scalars: &[Scalar],
    ) -> Result<(), Stop> {
        if let (Type::Scalar(ScalarType::Int { .. }), [scalar]) =
            (&module.types[module[id].ty], scalars)
            && scalar.is_exact()
        {
            layouts.learn_integer(id, scalar.bits());
        }
        let span = self.add(scalars)?;
        self.place(id, span);
        Ok(())
    }

    fn compose(
        &self,
        module: &Module,
        id: ValueId,
        parts: &[ValueId],
        count: usize,
    ) -> Result<Vec<Scalar>, Stop> {
        let mut scalars = Vec::with_capacity(count);
        for &part in parts {
            scalars.extend(self.constant(part)?);
            if scalars.len() > count {
                break;
            }
        }
        match (&module.types[module[id].ty], &scalars[..]) {
            (Type::CooperativeMatrix { .. }, &[element]) => Ok(vec![element; count]),
            _ if scalars.len() == count => Ok(scalars),
            _ => Err(mismatched_parts()),
        }
    }

    fn fold(
        &self,
        module: &Module,
        rules: &Rules,
        layouts: &mut Layouts,
        id: ValueId,
        inst: &Inst,
        doubt: &mut Option<Doubt>,
    ) -> Result<Vec<Scalar>, Stop> {
        let ty = module[id].ty;
        if let Some(parts) = self.rearranged(module, layouts, id, inst)? {
            let scalars = parts.iter().flat_map(|part| &self.constants[part.range()]);
            let plan = layouts.plan(ty, Default::default())?;
            let moved = |(&scalar, leaf): (&Scalar, &super::Leaf)| {
                Move::prepare(module, id, leaf.ty, rules).map_or(scalar, |rule| rule.apply(scalar))
            };
            return Ok(scalars.zip(&plan.leaves).map(moved).collect());
        }
        let takes_numbers = |value: &ValueId| module.types.component(module[*value].ty).is_some();
        if inst.op.row().family == Family::Memory
            || !Operation::handles(inst.op)
            || !inst.args.iter().chain([&id]).all(takes_numbers)
        {
            return Err(Stop::Unsupported(format!("{} on these types in a constant", inst.op)));
        }
        let args =
            inst.args.iter().map(|&arg| self.constant(arg)).collect::<Result<Vec<_>, _>>()?;
        let mut result = vec![Scalar::POISON; layouts.scalars(ty)? as usize];
        let Err(trap) = Operation::prepare(module, id, rules).evaluate(&args, &mut result) else {
            return Ok(result);
        };
        let (site, rule) = (Site::new(module, id, None), trap.rule.to_string());
        if !trap.certain {
            doubt.get_or_insert(Doubt {
                site,
                kind: DoubtKind::PossiblyUndefined(rule),
                cause: None,
            });
            return Ok(result);
        }
        let operands = (0..inst.args.len())
            .zip(args)
            .map(|(position, scalars)| crate::outcome::in_words(module, id, position, scalars));
        let (operands, ambiguous) = (operands.collect(), trap.ambiguous);
        Err(UndefinedBehaviour { site, operands, rule, ambiguous, ..Default::default() }.into())
    }
}

fn mismatched_parts() -> Stop {
    Stop::BadRun("after specialization, a composite has other parts than its type".into())
}

fn specialized(module: &Module, stage: &Stage, id: ValueId) -> Option<u64> {
    let bits =
        *stage.specializations.get(&module[id].decorations.number(spirv::Decoration::SpecId)?)?;
    Some(match module.shape(id)?.0 {
        ScalarType::Bool => u64::from(bits != 0),
        ty => bits & ty.mask(),
    })
}
