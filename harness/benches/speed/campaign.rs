//! What the harness adds to a driver's own time, and how it scales.

use crate::{
    measure::{Cost, CpuSeconds, Summary, assay, row},
    support::Driver,
};
use std::path::Path;

fn fuzz(folder: &Path, driver: Driver, flags: &[&str]) -> Option<(Cost, Summary)> {
    let target = driver.target()?;
    let common = ["fuzz", "--target", &target, "--seed", "1", "--no-reduce"];
    Some(assay(folder, &[&common, flags].concat()))
}

fn both(cpu: &CpuSeconds) -> String {
    format!("{:.1} s in the harness, {:.1} s in the driver", cpu.harness, cpu.target)
}

pub fn share(folder: &Path) -> Option<()> {
    for (name, driver) in [("22.3.6", Driver::Lavapipe22), ("26.2.3", Driver::Lavapipe26)] {
        let cpu = fuzz(folder, driver, &["--time", "20s"])?.1.cpu_seconds;
        let share = 100.0 * cpu.harness / (cpu.harness + cpu.target);
        row(
            &format!("harness share of CPU on lavapipe {name}"),
            format!("{share:.1}%"),
            both(&cpu),
        );
    }
    Some(())
}

pub fn sweep(folder: &Path) -> Option<()> {
    let target = Driver::Lavapipe26.target()?;
    let cpu = assay(folder, &["sweep", "--target", &target, "--only", "f32:f16"]).1.cpu_seconds;
    row(
        "harness / driver, every f32 to f16",
        format!("{:.2}x", cpu.harness / cpu.target),
        both(&cpu),
    );
    Some(())
}

/// Cases differ a hundredfold in cost, so both runs get the same ones.
pub fn jobs(folder: &Path) -> Option<()> {
    let seconds = |jobs| {
        Some(fuzz(folder, Driver::Lavapipe22, &["--cases", "200", "--jobs", jobs])?.0.seconds)
    };
    let (one, two) = (seconds("1")?, seconds("2")?);
    let detail = format!("200 cases in {two:.1} s and in {one:.1} s");
    row("cases a second, --jobs 2 / --jobs 1", format!("{:.2}x", one / two), detail);
    Some(())
}

pub fn memory(folder: &Path) -> Option<()> {
    let peak =
        |cases| Some(fuzz(folder, Driver::SwiftShader, &["--cases", cases])?.0.peak_megabytes);
    let (short, long) = (peak("200")?, peak("2000")?);
    let detail = format!("{long:.0} MB and {short:.0} MB, without the workers");
    row("peak memory, 2,000 / 200 cases", format!("{:.2}x", long / short), detail);
    Some(())
}
