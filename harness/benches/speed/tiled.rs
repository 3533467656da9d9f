//! A float kernel with workgroup memory and barriers, on the interpreter and on Oclgrind. Both look for races.

use crate::{
    measure::{Cost, Summary, assay, cost, row},
    support,
};
use std::{fs, path::Path, process::Command};

const TILE: u32 = 16;

/// Numbers from -4 to 4, of which none is zero and few have a short significand.
fn matrix(side: u32) -> impl Iterator<Item = f32> {
    (0..side * side).map(|at| (at.wrapping_mul(2_654_435_761) % 8001) as f32 / 1000.0 - 4.0005)
}

/// Millions of products a second. Start-up and compiling cancel out of the difference of two runs.
fn rate(side: u32, seconds: impl Fn(u32) -> f64) -> f64 {
    f64::from(side.pow(3) - TILE.pow(3)) / (seconds(side) - seconds(TILE)) / 1e6
}

fn write(folder: &Path, name: &str, bytes: &[u8]) {
    fs::write(folder.join(name), bytes).expect("the folder is writable")
}

fn on_reference(folder: &Path, side: u32, jobs: u32) -> (Cost, Summary) {
    write(folder, "tiled.comp", include_bytes!("tiled.comp"));
    write(folder, "data.bin", &Vec::from_iter(matrix(side).flat_map(f32::to_le_bytes)));
    let line = format!(
        "run tiled.comp --buffer data.bin --buffer data.bin --buffer data.bin --groups {0},{0} \
         --jobs {jobs} --fuel {1} --target reference",
        side / TILE,
        u64::MAX
    );
    assay(folder, &Vec::from_iter(line.split(' ')))
}

pub fn cores(folder: &Path) -> Option<()> {
    let [one, two] = [1, 2].map(|jobs| on_reference(folder, 256, jobs).0.seconds);
    let detail = format!("{two:.1} s and {one:.1} s, with start-up and the front end");
    row("one dispatch, --jobs 2 / --jobs 1", format!("{:.2}x", one / two), detail);
    Some(())
}

pub fn speed(folder: &Path) -> Option<()> {
    let reference = rate(256, |side| on_reference(folder, side, 1).1.cpu_seconds.harness);
    write(folder, "tiled.cl", include_bytes!("tiled.cl"));
    let program = support::system_tool("oclgrind-kernel")?;
    let oclgrind = rate(96, |side| {
        let numbers = Vec::from_iter(matrix(side).map(|number| number.to_string())).join(" ");
        let buffers = format!("<size={}>\n{numbers}\n", side * side * 4).repeat(3);
        write(
            folder,
            "tiled.sim",
            format!("tiled.cl\nk\n{side} {side} 1\n{TILE} {TILE} 1\n{buffers}").as_bytes(),
        );
        let flags = ["--data-races", "--num-threads", "1", "tiled.sim"];
        cost(Command::new(&program).current_dir(folder).args(flags)).seconds
    });
    row(
        "reference / Oclgrind, with its race detection",
        format!("{:.1}x", reference / oclgrind),
        format!("{reference:.2} and {oclgrind:.2} million products a second"),
    );
    Some(())
}
