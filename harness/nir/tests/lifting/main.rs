//! Hand-written NIR, lifted and run. Expected values are worked out from Mesa's definitions of the
//! operations. The drivers' own descriptors are tested with the drivers, in `harness/tests`.

mod alu;
mod flow;
mod refusals;

use assay_ir::{Descriptor, Environment, Features, Resources, Run};
use assay_nir::{Compiled, Driver, Lifted, Unliftable};
use assay_reference::{Lanes, Memory, Settings};

const LANES: u32 = 8;

/// A shader of one subgroup, in which `%0` is the lane and `%1` the descriptor of the one buffer.
/// `%2` is the offset of the lane's own dword.
fn shader(header: &str, body: &str) -> String {
    format!(
        "shader: MESA_SHADER_COMPUTE
workgroup_size: {LANES}, 1, 1
{header}
impl main {{
    block b0:  // preds:
    32 %0 = @load_subgroup_invocation
    32 %900 = load_const (0x00000001)
    64 %1 = @load_const_buf_base_addr_lvp (%900 (0x1))
    32 %901 = load_const (0x00000002 = 0.000000)
    32 %2 = ishl %0, %901 (0x2)
{body}
    block b99:
}}
"
    )
}

fn lift_for(
    driver: Driver,
    text: &str,
    binary: &[u8],
    bytes: Vec<u8>,
) -> Result<Lifted, Unliftable> {
    let texts = [(driver.representation().to_owned(), text.to_owned())];
    let mut run = Run::compute(0, "main", [1; 3]);
    run.bindings.descriptors.push(Descriptor::storage(0, 0));
    let compiled = Compiled::new(driver, "RADV NAVI21", &texts, binary, LANES);
    assay_nir::lift(&compiled, &run, &Resources::new(vec![bytes]))
}

fn lift(text: &str, dwords: &[u32]) -> Result<Lifted, Unliftable> {
    lift_for(Driver::Lavapipe, text, &[], dwords.iter().flat_map(|it| it.to_le_bytes()).collect())
}

/// The buffer after the run, with `None` for each dword that is open.
fn run(text: &str, dwords: &[u32]) -> Vec<Option<u32>> {
    let lifted = lift(text, dwords).unwrap_or_else(|why| panic!("{why}\n{text}"));
    let features = Features::everything(Environment::Vulkan);
    let settings = Settings { lanes: Lanes::Assumed(LANES), ..Settings::device(&features) };
    let mut memory = Memory::new(&lifted.resources);
    assay_reference::run(&lifted.module, &lifted.run, &mut memory, &settings).unwrap();
    let open = memory.outputs().filter(|output| !output.value.is_exact());
    let open: Vec<_> =
        open.map(|it| it.offset / 4..(it.offset + it.ty.bytes()).div_ceil(4)).collect();
    let resources = memory.into_concrete();
    let dword = |(index, &bytes)| {
        Some(u32::from_le_bytes(bytes)).filter(|_| !open.iter().any(|range| range.contains(&index)))
    };
    resources.buffers[0].as_chunks().0.iter().enumerate().map(dword).collect()
}
