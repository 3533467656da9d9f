//! The located inputs and outputs of a stage, and the instructions that reach them.

use super::draft::instructions;
use assay_ir::{
    Decoration, Decorations, Def, EntryPoint, Module, Op, PipelineStage, Type, TypeId, ValueId,
    spirv::{Decoration as Kind, StorageClass},
};

/// A variable, or a member of a block, that one stage hands to the next.
#[derive(Clone, Debug)]
pub struct Port {
    pub variable: ValueId,
    pub member: Option<usize>,
    /// Its location and component, by which the two stages match it.
    pub spot: (u32, u32),
    /// Without the outer array.
    pub ty: TypeId,
    pub decorations: Vec<Decoration>,
    is_arrayed: bool,
}

/// The indices that lead into a port. One that is no constant is `None`.
pub type Path = Vec<Option<u64>>;

impl Port {
    /// Attributes and colours are left out.
    pub fn all(module: &Module, entry: &EntryPoint, class: StorageClass) -> Vec<Self> {
        let outermost = if class == StorageClass::Input {
            PipelineStage::Vertex
        } else {
            PipelineStage::Fragment
        };
        let variables = module.interface(entry).into_iter().filter(|&it| {
            entry.stage != outermost && module.types.storage_class(module[it].ty) == Some(class)
        });
        variables.flat_map(|variable| Self::of(module, entry.stage, variable)).collect()
    }

    fn of(module: &Module, stage: PipelineStage, variable: ValueId) -> Vec<Self> {
        let Def::Variable { data: Some(data), .. } = module[variable].def else {
            return Vec::new();
        };
        let is_arrayed = module.is_arrayed(stage, variable);
        let ty = module.types.part(data, 0).filter(|_| is_arrayed).unwrap_or(data);
        let port = |member, ty, decorations: &[Decoration]| {
            let spot = (
                decorations.number(Kind::Location)?,
                decorations.number(Kind::Component).unwrap_or(0),
            );
            Some(Self { variable, member, spot, ty, decorations: decorations.to_vec(), is_arrayed })
        };
        match (port(None, ty, &module[variable].decorations), &module.types[ty]) {
            (None, Type::Struct { members, .. }) => {
                let members = members.iter().enumerate();
                members
                    .filter_map(|(index, it)| port(Some(index), it.ty, &it.decorations))
                    .collect()
            }
            (whole, _) => Vec::from_iter(whole),
        }
    }

    /// The loads or the stores that reach it, each with its way in.
    pub fn accesses(&self, module: &Module, op: Op) -> Vec<(ValueId, Path)> {
        let access = |value: ValueId| {
            let pointer = *module[value].inst().filter(|inst| inst.op == op)?.args.first()?;
            Some((value, self.path(module, pointer)?))
        };
        instructions(module).into_iter().filter_map(access).collect()
    }

    fn path(&self, module: &Module, mut pointer: ValueId) -> Option<Path> {
        let mut path = Path::new();
        while pointer != self.variable {
            let is_step =
                |op| matches!(op, Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject);
            let (&base, indices) =
                module[pointer].inst().filter(|it| is_step(it.op))?.args.split_first()?;
            path.splice(..0, indices.iter().map(|&index| module.constant_bits(index)));
            pointer = base;
        }
        let mut path = path.into_iter().skip(self.is_arrayed.into());
        let is_another =
            self.member.is_some_and(|own| path.next().is_some_and(|it| it != Some(own as u64)));
        (!is_another).then(|| path.collect())
    }

    /// What two ports in different modules must have in common, besides their spot.
    pub fn signature(&self, module: &Module) -> String {
        let whole =
            module.types.pointee(module[self.variable].ty).filter(|_| self.member.is_some());
        let block =
            whole.and_then(|ty| if self.is_arrayed { module.types.part(ty, 0) } else { Some(ty) });
        spelling(module, block.unwrap_or(self.ty))
    }
}

fn spelling(module: &Module, ty: TypeId) -> String {
    match &module.types[ty] {
        &Type::Array { element, length, .. } => {
            format!("[{}; {length:?}]", spelling(module, element))
        }
        Type::Struct { members, decorations } => {
            let members = Vec::from_iter(members.iter().map(|it| spelling(module, it.ty)));
            format!("{} {members:?}", if decorations.has(Kind::Block) { "block" } else { "struct" })
        }
        other => format!("{other:?}"),
    }
}
