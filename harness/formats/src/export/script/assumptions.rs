//! What a script for one device takes for granted, as the comments at its head.

use super::comparisons::Reading;
use crate::export::{
    forecast::{Forecast, RunForecast},
    lanes::{Filling, Mapping},
    plain,
};
use assay_ir::SubgroupSize;
use std::collections::BTreeSet;

/// `unnamed` are the features that Amber cannot require. Empty for a script that holds everywhere.
pub(super) fn comments(
    forecast: &Forecast,
    unnamed: &BTreeSet<String>,
    readings: &[Reading],
) -> String {
    let Some(device) = &forecast.device else { return String::new() };
    let features = unnamed.iter().map(|name| {
        format!("The device has {name}, and acts on it though Amber neither checks nor enables it.")
    });
    let launches = forecast.runs().enumerate().flat_map(|(number, foreseen)| {
        of_launch(forecast, foreseen)
            .into_iter()
            .map(move |what| format!("pipeline{number} {what}."))
    });
    let mut lines = vec![format!("Written for {}.", plain(&device.name))];
    let assumed: Vec<_> = features.chain(launches).map(|line| format!("- {line}")).collect();
    if !assumed.is_empty() {
        lines.push("A correct device may fail it unless these assumptions hold:".into());
        lines.extend(assumed);
    }
    for (buffer, _) in readings.iter().enumerate().filter(|(_, reading)| reading.is_loose) {
        lines.push(format!("Amber cannot say all that is forbidden in buffer{buffer}. Its checks rule out what this"));
        lines.push("device got wrong, and pass some other wrong results.".into());
    }
    lines.iter().map(|line| format!("# {line}\n")).collect()
}

fn of_launch(forecast: &Forecast, foreseen: &RunForecast) -> Vec<String> {
    let (request, [x, y, z]) = (foreseen.run.stage().subgroups, foreseen.local);
    let mut assumed = Vec::new();
    for Mapping { size, filling } in &foreseen.variants[0].mappings {
        let order = match filling {
            Filling::Linear => "in the order of LocalInvocationIndex",
            Filling::Rows => "in the order of LocalInvocationIndex, each row starting a subgroup",
            Filling::Quads => "in quads of two by two",
            Filling::Backwards => "against the order of LocalInvocationIndex",
        };
        assumed.push(format!("has a subgroup size of {size}, and its lanes are filled {order}"));
    }
    if let Some(SubgroupSize::Exactly(size)) = request.size {
        assumed.push(format!("can require a subgroup size of {size}"));
    }
    if request.full {
        assumed.push(format!("has full subgroups in a workgroup that is {x} wide"));
    }
    if foreseen.has_matrices(&forecast.modules) {
        assumed.push("can use the module's types of cooperative matrix".into());
    }
    if !super::fits_every_device(forecast, foreseen) {
        let bytes = foreseen.plan().workgroup_bytes;
        assumed.push(format!(
            "is within the device's limits, though not every device's: its workgroup is {x}x{y}x{z}, with {bytes} shared bytes"
        ));
    }
    assumed
}
