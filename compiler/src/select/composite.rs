//! Building and taking apart composites, which only renames registers unless an index is dynamic.

use super::{Parts, Site};
use crate::{Error, Fault, machine::Operand};
use assay_ir::{Op::*, Type};
use smallvec::smallvec;

pub fn select(site: Site) -> Result<Option<Parts>, Error> {
    let leaves = site.shapes.leaves(site.value.ty)?;
    let Some(parts) = rename(site, leaves) else { return Ok(None) };
    // Gathering a vector takes no move at all if it is another's components in their own order.
    if site.faults.has(Fault::IdentityVectorCrash) && rebuilds_its_source(site) {
        return Err(Error::Crashed("gathering a vector: assertion `moves > 0` failed".into()));
    }
    Ok(Some(parts))
}

fn rename(site: Site, leaves: usize) -> Option<Parts> {
    let (emitter, module, args) = (site.emitter, site.module, site.args);
    let literals = &site.inst.literals;
    let all = |args: &[Parts]| args.iter().flatten().copied().collect::<Parts>();
    let first_leaf =
        |arg: usize| site.shapes.first_leaf(module, module[site.inst.args[arg]].ty, literals);
    let pick = |parts: &[Operand], index| {
        let others = parts.iter().zip(0u64..).skip(1);
        others.fold(parts[0], |found, (&part, at)| {
            emitter.select(emitter.equal(index, at), part, found)
        })
    };
    Some(match site.op() {
        CopyObject | CopyLogical => args[0].clone(),
        CompositeConstruct => match module.types[site.value.ty] {
            Type::CooperativeMatrix { .. } => smallvec![args[0][0]; leaves],
            _ => all(args),
        },
        // How many elements of a cooperative matrix a lane has is not known to the module, so an
        // index may be past them.
        CompositeExtract => match args[0].get(first_leaf(0)?..).and_then(|rest| rest.get(..leaves))
        {
            Some(parts) => parts.into(),
            None => smallvec![Operand::ZERO; leaves],
        },
        CompositeInsert => {
            let mut parts = args[1].clone();
            let places = parts.iter_mut().skip(first_leaf(1)?);
            places.zip(&args[0]).for_each(|(place, &part)| *place = part);
            parts
        }
        VectorShuffle => {
            let both = all(args);
            literals
                .iter()
                .map(|&at| both.get(at as usize).copied().unwrap_or(Operand::ZERO))
                .collect()
        }
        VectorExtractDynamic => smallvec![pick(&args[0], args[1][0])],
        VectorInsertDynamic => (args[0].iter().zip(0u64..))
            .map(|(&old, at)| emitter.select(emitter.equal(args[2][0], at), args[1][0], old))
            .collect(),
        Transpose => {
            let Type::Matrix { rows, columns, .. } = module.types[site.value.ty] else {
                return None;
            };
            let (rows, columns) = (rows as usize, columns as usize);
            (0..leaves).map(|at| args[0][at % rows * columns + at / rows]).collect()
        }
        ClShuffle | ClShuffle2 => {
            let (mask, sources) = args.split_last()?;
            let sources = all(sources);
            let last = sources.len().next_power_of_two() as u64 - 1;
            mask.iter().map(|&index| pick(&sources, emitter.and(index, last))).collect()
        }
        _ => return None,
    })
}

fn rebuilds_its_source(site: Site) -> bool {
    let (module, inst) = (site.module, site.inst);
    let source_of = |(&arg, at): (_, u32)| {
        let part = module.values[arg].inst()?;
        (part.op == CompositeExtract && part.literals[..] == [at]).then(|| part.args[0])
    };
    let mut sources = inst.args.iter().zip(0..).map(source_of);
    let source = match inst.op {
        CompositeConstruct => {
            sources.next().flatten().filter(|&first| sources.all(|s| s == Some(first)))
        }
        VectorShuffle if inst.literals.iter().zip(0..).all(|(&index, at)| index == at) => {
            Some(inst.args[0])
        }
        _ => None,
    };
    source
        .is_some_and(|source| module[source].ty == site.value.ty && module.shape(source).is_some())
}
