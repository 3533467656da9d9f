//! Everything about a dispatch that a draw is free to choose.

use super::{
    addresses::Holder,
    constants,
    influence::{GROUP_IDS, Graph, Influence, LOCAL_IDS, Path, Source},
    interface::Role,
    slots::{Slot, Slots},
    subject::Subject,
};
use assay_ir::{
    Decorations, FunctionId, Length, LocalSize, Module, Op, ScalarType, Type, TypeId, ValueId,
    spirv::BuiltIn,
};
use std::collections::{BTreeMap, BTreeSet};

/// Further fields are filled like data.
const MOST_FIELDS: usize = 192;
/// A longer array is data.
const LONGEST_ARRAY_OF_FIELDS: u64 = 16;
const DEEPEST_FIELD: usize = 6;
/// For a workgroup whose size is left to the application.
pub(super) const USUAL_WORKGROUP: u64 = 32;

pub(super) struct Knob {
    pub kind: Kind,
    pub influence: Influence,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A scalar of a block, or one that is passed by value.
    Field {
        slot: usize,
        offset: usize,
        ty: ScalarType,
    },
    Constant {
        id: u32,
        ty: ScalarType,
        default: u64,
        usual: u64,
        is_side: bool,
    },
    Groups {
        axis: usize,
    },
    /// The size of a kernel's workgroup.
    Local,
    /// The `Range` of the rest of a buffer.
    Integers {
        slot: usize,
    },
    Floats {
        slot: usize,
    },
    /// The elements in each buffer, for a module that asks.
    Length,
    /// The width of every image.
    Side,
}

impl Knob {
    /// Whether it is a whole number that the module computes with.
    pub fn is_count(&self) -> bool {
        matches!(self.kind, Kind::Field { ty: ScalarType::Int { .. }, .. } | Kind::Length)
    }

    /// For a specialization constant, the value that it has unless there is reason for another.
    pub fn usual(&self) -> Option<u64> {
        match self.kind {
            Kind::Constant { usual, .. } => Some(usual),
            _ => None,
        }
    }

    /// Whether it tells invocations, by these ids, that they have nothing to do.
    pub fn guards(&self, ids: u8) -> bool {
        self.is_count() && self.influence.bounds.is_some_and(|bounded| bounded & ids != 0)
    }
}

/// The knobs that the entry point depends on, and the size of its workgroup at their usual values.
pub(super) fn find(
    subject: &Subject,
    functions: &BTreeSet<FunctionId>,
    slots: &Slots,
) -> (Vec<Knob>, u64) {
    let module = subject.module;
    let (given, constants) = (&subject.inputs.specializations, constants::by_id(module));
    let sides = constants::sides(module, subject.entry);
    let widest = u64::from(subject.rules.limits.workgroup_invocations);
    let usual = |id: u32, constant: &constants::Constant| {
        let is_width = sides.first().is_some_and(|side| constant.values.contains(side));
        match subject.run.stage().specializations.get(&id) {
            Some(&bits) if given.iter().any(|it| it.0 == id) => bits,
            _ if is_width && constant.default == 1 => USUAL_WORKGROUP,
            _ if is_width => constant.default.min(widest),
            _ => constant.default,
        }
    };
    let defaults: BTreeMap<_, _> = (constants.iter())
        .flat_map(|(&id, constant)| constant.values.iter().map(move |&it| (it, (id, constant))))
        .map(|(value, (id, constant))| (value, usual(id, constant)))
        .collect();
    let mut graph = Graph::new(module, functions, &defaults);
    let mut knobs = launch(subject, &mut graph);
    let shaping = shaping_constants(module, slots);
    for (&id, constant) in constants.iter().filter(|(id, _)| given.iter().all(|it| it.0 != **id)) {
        let Some((ty, 1)) = module.shape(constant.values[0]) else { continue };
        let influence = graph.follow(constant.values.iter().copied().map(whole));
        let is_side = sides.iter().any(|&side| influence.distance(side).is_some());
        if shaping.iter().all(|&length| influence.distance(length).is_none()) {
            let (default, usual) = (constant.default, usual(id, constant));
            knobs
                .push(Knob { kind: Kind::Constant { id, ty, default, usual, is_side }, influence });
        }
    }
    let mut fields_left = MOST_FIELDS;
    for (index, slot) in slots.list.iter().enumerate() {
        knobs.extend(contents(&graph, module, slots, (index, slot), &mut fields_left));
    }
    let asks = |&value: &ValueId| {
        matches!(module[value].op(), Some(Op::ArrayLength | Op::UntypedArrayLengthKHR))
    };
    let code = functions.iter().flat_map(|&id| module.functions[id].instructions());
    knobs.push(Knob { kind: Kind::Length, influence: graph.follow(code.filter(asks).map(whole)) });
    let handles =
        slots.list.iter().filter(|slot| slot.image.is_some()).flat_map(|slot| &slot.views);
    let influence = graph.follow(handles.flat_map(|view| view.holders.clone()));
    knobs.push(Knob { kind: Kind::Side, influence });
    knobs.retain(|knob| knob.influence.is_used || knob.kind == Kind::Local);
    let side = |side: &ValueId| defaults.get(side).copied().or(module.constant_bits(*side));
    let workgroup = match (subject.entry.local_size, subject.inputs.local) {
        (LocalSize::Fixed(size), _) | (LocalSize::AtLaunch, Some(size)) => {
            size.map(u64::from).into()
        }
        (LocalSize::AtLaunch, None) => vec![USUAL_WORKGROUP],
        _ => sides.iter().map(|it| side(it).unwrap_or(1)).collect::<Vec<_>>(),
    };
    (knobs, workgroup.into_iter().fold(1, u64::saturating_mul).clamp(1, widest.max(1)))
}

fn whole(value: ValueId) -> Source {
    Source { value, indirections: 0, path: Path::new() }
}

/// The knobs of the grid. On the way, the graph learns what depends on ids.
fn launch(subject: &Subject, graph: &mut Graph) -> Vec<Knob> {
    use BuiltIn::*;
    let module = subject.module;
    let sources = |wanted: &[BuiltIn], path: &[u32]| {
        let is_wanted =
            |it| module[it].decorations.built_in().is_some_and(|it| wanted.contains(&it));
        let variables = subject.variables.iter().filter(|&&variable| is_wanted(variable));
        variables
            .map(|&value| Source { value, indirections: 1, path: path.into() })
            .collect::<Vec<_>>()
    };
    let local = [
        LocalInvocationId,
        LocalInvocationIndex,
        GlobalInvocationId,
        GlobalLinearId,
        SubgroupId,
        SubgroupLocalInvocationId,
    ];
    let mut knobs = Vec::new();
    for axis in 0..GROUP_IDS.count_ones() {
        let mut ids = sources(&[WorkgroupId, GlobalInvocationId], &[axis]);
        ids.extend(sources(&[GlobalLinearId], &[]));
        let influence = graph.follow(ids);
        graph.mark(&influence, 1 << axis);
        if subject.inputs.groups.is_none() {
            knobs.push(Knob { kind: Kind::Groups { axis: axis as usize }, influence });
        }
    }
    let influence = graph.follow(sources(&local, &[]));
    graph.mark(&influence, LOCAL_IDS);
    if subject.entry.local_size == LocalSize::AtLaunch && subject.inputs.local.is_none() {
        knobs.push(Knob { kind: Kind::Local, influence });
    }
    knobs
}

/// The constants that must stay as they are: they lay out an input, or shape a cooperative matrix.
fn shaping_constants(module: &Module, slots: &Slots) -> Vec<ValueId> {
    let mut lengths = Vec::new();
    let mut is_input = vec![false; module.types.len()];
    for slot in &slots.list {
        slot.views.iter().for_each(|view| is_input[view.data.index()] = true);
        lengths.push(slot.role.count());
    }
    let types: Vec<_> = module.types.iter().collect();
    for (id, ty) in types.into_iter().rev() {
        match *ty {
            Type::CooperativeMatrix { rows, columns, .. } => lengths.extend([rows, columns]),
            Type::Array { element, length, .. } if is_input[id.index()] => {
                is_input[element.index()] = true;
                lengths.push(length);
            }
            Type::Struct { ref members, .. } if is_input[id.index()] => {
                members.iter().for_each(|member| is_input[member.ty.index()] = true);
            }
            _ => {}
        }
    }
    let constant = |length| match length {
        Length::Specialized(constant) => Some(constant),
        _ => None,
    };
    lengths.into_iter().filter_map(constant).collect()
}

/// A knob for each field of a buffer, and two for the rest of it.
fn contents(
    graph: &Graph,
    module: &Module,
    slots: &Slots,
    (index, slot): (usize, &Slot),
    fields_left: &mut usize,
) -> Vec<Knob> {
    let sources = |path: &Path| {
        let views = slot.views.iter().filter(|view| view.data == slot.data || path.is_empty());
        views.flat_map(|view| &view.holders).map(|holder| holder.below(path)).collect::<Vec<_>>()
    };
    let kinds = [Kind::Integers { slot: index }, Kind::Floats { slot: index }];
    if let Some(element) = slot.texel_element() {
        let kind = kinds[usize::from(matches!(element, ScalarType::Float(_)))];
        return vec![Knob { kind, influence: graph.follow(sources(&Path::new())) }];
    }
    let mut parts = Parts { module, slots, fields_left, fields: Vec::new(), rest: Vec::new() };
    match slot.role {
        Role::Pointer | Role::Local => parts.rest.push((Path::new(), slot.data)),
        _ => parts.split(slot.data, 0, Path::new()),
    }
    let field = |(path, offset, ty)| Knob {
        kind: Kind::Field { slot: index, offset, ty },
        influence: graph.follow(sources(&path)),
    };
    let Parts { mut fields, mut rest, .. } = parts;
    for link in slots.links.iter().filter(|link| link.holder == Holder::Slot(index)) {
        fields.retain(|&(_, offset, _)| !link.covers(offset as u64));
    }
    let mut knobs: Vec<_> = fields.into_iter().map(field).collect();
    if slot.views.iter().any(|view| view.data != slot.data) {
        rest = vec![(Path::new(), slot.data)];
    }
    for (kind, is_float) in kinds.into_iter().zip([false, true]) {
        let holding = rest.iter().filter(|(_, ty)| slots.holds(*ty, is_float));
        let influence = graph.follow(holding.flat_map(|(path, _)| sources(path)));
        knobs.push(Knob { kind, influence });
    }
    knobs
}

/// A block, split into fields and the rest.
struct Parts<'a> {
    module: &'a Module,
    slots: &'a Slots<'a>,
    fields_left: &'a mut usize,
    fields: Vec<(Path, usize, ScalarType)>,
    rest: Vec<(Path, TypeId)>,
}

impl Parts<'_> {
    fn split(&mut self, ty: TypeId, offset: u64, path: Path) {
        let (types, layouts) = (&self.module.types, &self.slots.layouts);
        let down = |index: u64| path.iter().copied().chain([index as u32]).collect::<Path>();
        let is_open = *self.fields_left > 0 && path.len() < DEEPEST_FIELD;
        match types[ty] {
            Type::Scalar(scalar) if is_open => self.field(scalar, offset, path),
            Type::Vector { component, count } if is_open => (0..count.into())
                .for_each(|at| self.field(component, offset + at * layouts.stride(ty), down(at))),
            Type::Array {
                element,
                length: Length::Fixed(count @ ..=LONGEST_ARRAY_OF_FIELDS),
                ..
            } if is_open && layouts.size(ty) > 0 => (0..count)
                .for_each(|at| self.split(element, offset + at * layouts.stride(ty), down(at))),
            Type::Struct { ref members, .. } if is_open => {
                for ((member, start), at) in members.iter().zip(layouts.offsets(ty)).zip(0..) {
                    self.split(member.ty, offset + start, down(at));
                }
            }
            _ => {
                *self.fields_left = self.fields_left.saturating_sub(1);
                self.rest.push((path, ty));
            }
        }
    }

    fn field(&mut self, ty: ScalarType, offset: u64, path: Path) {
        *self.fields_left = self.fields_left.saturating_sub(1);
        self.fields.push((path, offset as usize, ty));
    }
}
