//! The tables by which a program finds out whether the device can run its case.

use super::syntax::{list, rows, string};
use crate::export::{
    forecast::Forecast,
    needs::{Needs, OpenClNeed},
};
use assay_ir::{
    Environment, Length, MatrixShape, Module, ScalarType, Type, Version,
    spirv::{CooperativeMatrixUse, Scope},
};
use assay_oracle::needs::{
    offer::Offer,
    vulkan::{self, GROUPS, Group, Structure},
};
use std::collections::BTreeSet;

pub(super) fn tables(forecast: &Forecast) -> anyhow::Result<String> {
    let needs = Needs::of(forecast);
    let (before, members) = match forecast.case.environment {
        Environment::Vulkan => (groups(&needs), vulkan(forecast, &needs)?),
        Environment::OpenCl => (String::new(), opencl(&needs)?),
    };
    Ok(format!("{before}static const struct requirements requirements = {};\n", rows(members)))
}

/// The device is opened just as a worker opens it, so that the compiler sees the same.
fn groups(needs: &Needs) -> String {
    let row = |group: &Group| {
        let enabled = group
            .members
            .iter()
            .filter(|member| member.is_enabled(|feature| needs.has(&Offer::Feature(feature))));
        let structure = match group.structure {
            Structure::None => "NO_STRUCTURE".into(),
            Structure::Properties(number) => format!("PROPERTIES, {number}"),
            Structure::Features(number) => {
                format!(
                    "FEATURES, {number}, {:#x}",
                    enabled.fold(0u64, |bits, member| bits | 1 << member.word)
                )
            }
        };
        let core = group.core.map_or("NEVER".into(), |minor| minor.to_string());
        format!("{{{core}, {}, {structure}}}", group.extension.map_or("NULL".into(), string))
    };
    format!("static const struct group groups[] = {};\n", rows(GROUPS.iter().map(row)))
}

fn vulkan(forecast: &Forecast, needs: &Needs) -> anyhow::Result<Vec<String>> {
    let needed = needs.vulkan()?.into_iter().filter_map(|(group, member)| {
        let index = GROUPS.iter().position(|each| std::ptr::eq(each, group))?;
        Some(match member {
            Some(member) => {
                format!("{{{}, {index}, {}, {}}}", string(member.name), member.word, member.mask)
            }
            None if group.core == Some(vulkan::OLDEST_MINOR) => return None,
            None => format!("{{{}, {index}}}", string(group.extension.unwrap_or("Vulkan 1.3"))),
        })
    });
    let matrices: BTreeSet<_> = forecast
        .runs()
        .flat_map(|foreseen| matrices(&forecast.modules[foreseen.run.stage().module]))
        .collect();
    let matrices = matrices
        .into_iter()
        .map(|members| format!("{{{{{}}}}}", members.map(|each| each.to_string()).join(", ")));
    let minor = if needs.version >= Version::v1(6) { 3 } else { vulkan::OLDEST_MINOR };
    Ok(vec![
        format!(".minor = {minor}"),
        list("struct need", needed),
        list("struct matrix", matrices),
        forecast.case.runs().any(|run| !run.bindings.addresses.is_empty()).to_string(),
    ])
}

/// Each multiply-add and each type must match a shape that the device reports.
fn matrices(module: &Module) -> Vec<[i32; 9]> {
    const ANY: i32 = -1;
    let scope = Scope::Subgroup as i32;
    let number = |ty: ScalarType| {
        vulkan::component_types().find(|&(_, each)| each == ty).map_or(ANY, |(number, _)| number)
    };
    let side = |length| if let Length::Fixed(side) = length { side as i32 } else { ANY };
    let types = module.types.iter().filter_map(|(_, ty)| {
        let &Type::CooperativeMatrix { component, rows, columns, usage, .. } = ty else {
            return None;
        };
        // The sign that counts is that of the multiply-add, and not the type's.
        let ty = if let ScalarType::Float(_) = component { number(component) } else { ANY };
        let (rows, columns) = (side(rows), side(columns));
        Some(match usage {
            CooperativeMatrixUse::MatrixAKHR => [rows, ANY, columns, ty, ANY, ANY, ANY, ANY, scope],
            CooperativeMatrixUse::MatrixBKHR => [ANY, columns, rows, ANY, ty, ANY, ANY, ANY, scope],
            CooperativeMatrixUse::MatrixAccumulatorKHR => {
                [rows, columns, ANY, ANY, ANY, ty, ANY, ANY, scope]
            }
        })
    });
    let products =
        module.matrix_shapes().map(|MatrixShape { m, n, k, a, b, c, result, saturating }| {
            [
                m as i32,
                n as i32,
                k as i32,
                number(a),
                number(b),
                number(c),
                number(result),
                saturating.into(),
                scope,
            ]
        });
    types.chain(products).collect()
}

fn opencl(needs: &Needs) -> anyhow::Result<Vec<String>> {
    let needed = needs.opencl()?.into_iter().map(|need| match need {
        OpenClNeed::Extension(name) => format!("{{{}}}", string(name)),
        OpenClNeed::Answer(answer) => format!(
            "{{{}, {:#x}, {:#x}, {}}}",
            string(&answer.name),
            answer.query,
            answer.mask,
            answer.promised_since.unwrap_or(0)
        ),
    });
    Ok(vec![format!(".spirv_minor = {}", needs.version.minor), list("struct need", needed)])
}
