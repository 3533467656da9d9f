//! The interpreter beside other ways to run one loop, and its cost against a module's length.

use crate::{
    measure::{assay, cost, row},
    support::{self, Driver},
};
use std::{fmt::Write, fs, path::Path, process::Command};

const LANES: usize = 64;
/// The count, then a word and a sum for each lane.
const WORDS: usize = 1 + 2 * LANES;

/// Millions of lane iterations a second. Start-up and compiling cancel out of the difference of two runs.
fn rate(iterations: [u32; 2], seconds: impl Fn(u32) -> f64) -> f64 {
    let [short, long] = iterations;
    f64::from(long - short) * LANES as f64 / (seconds(long) - seconds(short)) / 1e6
}

pub fn speed(folder: &Path) -> Option<()> {
    let shader = support::shared("bench/loop.comp")?;
    let on = |target: &str| {
        rate([20_000, 320_000], |iterations| {
            let mut data = iterations.to_le_bytes().to_vec();
            data.resize(WORDS * 4, 0);
            fs::write(folder.join("data.bin"), data).expect("the folder is writable");
            let shader = shader.to_str().expect("the path is text");
            let fuel = u64::MAX.to_string();
            let arguments = [
                "run", shader, "--buffer", "data.bin", "--jobs", "1", "--fuel", &fuel, "--target",
                target,
            ];
            let cpu = assay(folder, &arguments).1.cpu_seconds;
            if target == "reference" { cpu.harness } else { cpu.target }
        })
    };
    let reference = on("reference");
    let beside = |what: &str, fast: f64, slow: f64| {
        row(
            what,
            format!("{:.1}x", fast / slow),
            format!("{fast:.2} and {slow:.2} million lane iterations a second"),
        );
    };
    beside("builtin / reference", on("builtin"), reference);
    beside("lavapipe 26.2.3 / reference", on(&Driver::Lavapipe26.target()?), reference);
    beside("reference / Oclgrind", reference, oclgrind(folder)?);
    Some(())
}

pub fn frame(folder: &Path) -> Option<()> {
    fs::write(folder.join("frame.amber"), include_str!("frame.amber"))
        .expect("the folder is writable");
    let arguments = ["run", "frame.amber", "--jobs", "1", "--target", "reference"];
    let seconds = assay(folder, &arguments).1.cpu_seconds.harness;
    row(
        "a frame of 256 by 256 on reference",
        format!("{seconds:.2} s"),
        "of CPU time, without the front end".into(),
    );
    Some(())
}

fn oclgrind(folder: &Path) -> Option<f64> {
    let (program, kernel) =
        (support::system_tool("oclgrind-kernel")?, support::shared("bench/loop.cl")?);
    Some(rate([2_000, 32_000], |iterations| {
        let (bytes, zeros) = (WORDS * 4, " 0".repeat(WORDS - 1));
        let launch = format!(
            "{}\nk\n{LANES} 1 1\n{LANES} 1 1\n<size={bytes}>\n{iterations}{zeros}\n",
            kernel.display()
        );
        fs::write(folder.join("loop.sim"), launch).expect("the folder is writable");
        cost(Command::new(&program).current_dir(folder).args(["--num-threads", "1", "loop.sim"]))
            .seconds
    }))
}

pub fn growth(folder: &Path) -> Option<()> {
    fs::write(folder.join("data.bin"), [0; 4]).expect("the folder is writable");
    let [short, long] = [10_000, 100_000].map(|links| {
        fs::write(folder.join("chain.spvasm"), chain(links)).expect("the folder is writable");
        assay(folder, &["run", "chain.spvasm", "--buffer", "data.bin", "--target", "reference"]).0
    });
    let times = format!("{:.2} s and {:.2} s", long.seconds, short.seconds);
    row("time, 100,000 / 10,000 branches", format!("{:.1}x", long.seconds / short.seconds), times);
    let peaks = format!("{:.0} MB and {:.0} MB", long.peak_megabytes, short.peak_megabytes);
    row(
        "peak memory, the same",
        format!("{:.1}x", long.peak_megabytes / short.peak_megabytes),
        peaks,
    );
    Some(())
}

/// A kernel in which each link has a constant, a branch, a phi and some arithmetic of its own.
fn chain(links: usize) -> String {
    let mut text = String::from(
        "OpCapability Addresses\nOpCapability Kernel\nOpMemoryModel Physical64 OpenCL\n\
         OpEntryPoint Kernel %k \"k\"\nOpExecutionMode %k LocalSize 1 1 1\n\
         %void = OpTypeVoid\n%bool = OpTypeBool\n%u32 = OpTypeInt 32 0\n\
         %pointer = OpTypePointer CrossWorkgroup %u32\n%fn = OpTypeFunction %void %pointer\n",
    );
    for link in 0..links {
        writeln!(text, "%c{link} = OpConstant %u32 {link}").expect("a string grows");
    }
    text += "%k = OpFunction %void None %fn\n%data = OpFunctionParameter %pointer\n%b0 = OpLabel\n%x0 = OpLoad %u32 %data\n";
    for link in 0..links {
        let next = link + 1;
        writeln!(
            text,
            "%less{link} = OpULessThan %bool %x{link} %c{link}\nOpBranchConditional %less{link} %t{link} %b{next}\n\
             %t{link} = OpLabel\n%y{link} = OpIAdd %u32 %x{link} %c{link}\nOpBranch %b{next}\n\
             %b{next} = OpLabel\n%x{next} = OpPhi %u32 %x{link} %b{link} %y{link} %t{link}"
        )
        .expect("a string grows");
    }
    text + &format!("OpStore %data %x{links}\nOpReturn\nOpFunctionEnd\n")
}
