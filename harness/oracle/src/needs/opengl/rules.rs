//! What is valid for Vulkan and not for OpenGL, and no simple edit would mend.

use super::Source;
use crate::{
    case::Run,
    needs::admit::{Lack, require},
};
use assay_ir::{
    Decorations, Family, Member, Module, Op, PipelineStage, ScalarType, Type, TypeId, ValueId,
    spirv::{BuiltIn, Decoration, Scope, StorageClass},
};

/// The least `GL_MAX_COMPUTE_WORK_GROUP_COUNT`.
const MOST_GROUPS: u32 = 65_535;
pub(super) fn check(sources: &[Source], run: &Run) -> Result<(), Lack> {
    require(run.groups().iter().all(|&count| count <= MOST_GROUPS), || {
        format!("more than {MOST_GROUPS} workgroups along an axis, on OpenGL")
    })?;
    let first_instance = run.draw().and_then(|it| it.vertices()).map_or(0, |it| it.first_instance);
    for source in sources {
        let Source { module, entry, .. } = *source;
        let is_instance =
            |&it: &ValueId| module[it].decorations.built_in() == Some(BuiltIn::InstanceIndex);
        require(first_instance == 0 || !module.interface(entry).iter().any(is_instance), || {
            "an InstanceIndex that does not start at 0, on OpenGL".into()
        })?;
        require(!has_subgroup_memory(module), || "the Subgroup scope of memory, on OpenGL".into())?;
    }
    sources.windows(2).try_for_each(|pair| check_interface(&pair[0], &pair[1]))
}

fn has_subgroup_memory(module: &Module) -> bool {
    let mut instructions = module.values.iter().filter_map(|(_, value)| value.inst());
    instructions.any(|inst| {
        let scope = match inst.op {
            Op::MemoryBarrier => inst.args.first(),
            op if op == Op::ControlBarrier || op.row().family == Family::Atomic => inst.args.get(1),
            _ => None,
        };
        scope.and_then(|&it| module.constant_bits(it)) == Some(Scope::Subgroup as u64)
    })
}

/// An input or an output, as far as two must agree to match.
#[derive(PartialEq)]
struct Port {
    location: Option<u32>,
    component: u32,
    is_patch: bool,
    form: Form,
}

/// A type, apart from its module.
#[derive(PartialEq)]
enum Form {
    Vector(ScalarType, u32),
    Plain(Type),
    Array(Box<Form>, u64),
    Struct(Vec<(Option<BuiltIn>, Port)>),
}

/// `GL_ARB_gl_spirv`, 7.4.spv. The interpreter matches scalar by scalar, and so takes more.
fn check_interface(earlier: &Source, later: &Source) -> Result<(), Lack> {
    let outputs = ports(earlier, StorageClass::Output);
    let feeds = |output: &Port, input: &Port| match (&output.form, &input.form) {
        (&Form::Vector(ty, given), &Form::Vector(wanted, taken)) if ty.bits() == 32 => {
            (output.location, output.component, output.is_patch, ty)
                == (input.location, input.component, input.is_patch, wanted)
                && taken <= given
        }
        _ => output == input,
    };
    let is_last = later.entry.stage == PipelineStage::Fragment;
    ports(later, StorageClass::Input).iter().try_for_each(|input| {
        let is_built_in =
            matches!(&input.form, Form::Struct(members) if members.iter().any(|it| it.0.is_some()));
        require(is_built_in && is_last || outputs.iter().any(|it| feeds(it, input)), || {
            let stage = later.entry.stage;
            format!("an input of the {stage:?} stage that no output matches exactly, on OpenGL")
        })
    })
}

/// Built-ins take part only as members of a block.
fn ports(source: &Source, wanted: StorageClass) -> Vec<Port> {
    let module = source.module;
    let own = source.variables().filter(|&(variable, class, _)| {
        class == wanted && module[variable].decorations.built_in().is_none()
    });
    let port = own.map(|(variable, _, data)| {
        let by_vertex =
            source.array(data).filter(|_| module.is_arrayed(source.entry.stage, variable));
        Port::new(source, &module[variable].decorations, by_vertex.map_or(data, |it| it.0))
    });
    port.collect()
}

impl Port {
    fn new(source: &Source, decorations: &[assay_ir::Decoration], ty: TypeId) -> Self {
        Self {
            location: decorations.number(Decoration::Location),
            component: decorations.number(Decoration::Component).unwrap_or(0),
            is_patch: decorations.has(Decoration::Patch),
            form: Form::of(source, ty),
        }
    }
}

impl Form {
    fn of(source: &Source, ty: TypeId) -> Self {
        let types = &source.module.types;
        let member =
            |it: &Member| (it.decorations.built_in(), Port::new(source, &it.decorations, it.ty));
        match (&types[ty], types.shape(ty), source.array(ty)) {
            (_, Some((component, count)), _) => Self::Vector(component, count),
            (_, _, Some((element, count))) => Self::Array(Self::of(source, element).into(), count),
            (Type::Struct { members, .. }, ..) => {
                Self::Struct(members.iter().map(member).collect())
            }
            (other, ..) => Self::Plain(other.clone()),
        }
    }
}
