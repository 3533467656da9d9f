//! A float kernel with workgroup memory and barriers, on the interpreter and on Oclgrind. Both look for races.

use crate::{
    measure::{assay, cost, row},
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

pub fn speed(folder: &Path) -> Option<()> {
    let write = |name: &str, bytes: &[u8]| {
        fs::write(folder.join(name), bytes).expect("the folder is writable")
    };
    write("tiled.comp", include_bytes!("tiled.comp"));
    write("tiled.cl", include_bytes!("tiled.cl"));
    let reference = rate(256, |side| {
        write("data.bin", &Vec::from_iter(matrix(side).flat_map(f32::to_le_bytes)));
        let line = format!(
            "run tiled.comp --buffer data.bin --buffer data.bin --buffer data.bin --groups {0},{0} \
             --jobs 1 --fuel {1} --target reference",
            side / TILE,
            u64::MAX
        );
        assay(folder, &Vec::from_iter(line.split(' '))).1.cpu_seconds.harness
    });
    let program = support::system_tool("oclgrind-kernel")?;
    let oclgrind = rate(96, |side| {
        let numbers = Vec::from_iter(matrix(side).map(|number| number.to_string())).join(" ");
        let buffers = format!("<size={}>\n{numbers}\n", side * side * 4).repeat(3);
        write(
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
