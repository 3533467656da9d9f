//! The sizes past which a run is refused as unsupported, so that no input exhausts the host.

pub const BUFFER_BYTES: u64 = u32::MAX as u64;
pub const INVOCATIONS: u64 = u32::MAX as u64;
pub const WORKGROUP_INVOCATIONS: u64 = 1 << 14;
/// Of one workgroup's memory, and of one invocation's variables.
pub const VARIABLE_BYTES: u64 = 1 << 26;
pub const PIXELS: u64 = 1 << 22;
/// Of each stage before the fragments.
pub const INVOCATIONS_OF_A_STAGE: u64 = 1 << 20;
/// The scalars of a stage's inputs, and of its outputs.
pub const PINS: usize = 1 << 16;
/// In all that one stage of a draw gives the next.
pub const HANDED_SCALARS: usize = 1 << 23;
/// Variables, arguments and elements of descriptor arrays.
pub const OBJECTS: usize = 1 << 20;
pub const TYPE_DEPTH: u32 = 256;
/// In one value, in all constants, and in all the types that are loaded or stored whole.
pub const SCALARS: u64 = 1 << 20;
/// In the registers of all the invocations that have started and not ended.
pub const LIVE_SCALARS: usize = 1 << 25;
/// A trace leaves out larger values, and past this many instances keeps the last of each instruction.
pub const TRACED_SCALARS: u32 = 64;
pub const TRACED_INSTANCES: usize = 1 << 18;
/// Past this, counting [`BYTES_OF_A_PRINT`] for each call and argument, a device's buffer for `printf`
/// may be full. It has at least four times as much (`CL_DEVICE_PRINTF_BUFFER_SIZE`).
pub const PRINTED_BYTES: usize = 1 << 18;
pub const BYTES_OF_A_PRINT: usize = 16;
/// The width or precision of one conversion.
pub const FIELD_BYTES: usize = 4095;
/// In a dispatch whose atomics are sampled or sought, all of which may have to wait at once.
pub const SEARCHED_INVOCATIONS: u64 = 1 << 16;
/// Steps that the search for one dispatch's orders of atomics may look at.
pub const SEARCH_STEPS: u64 = 1 << 22;
/// Past these, a branch or an index on a set is not followed, and leaves the whole run in doubt: the
/// members of an index, the ways that are apart at once, their bytes, and the fuel that those which
/// the concrete run does not take may spend before they are joined.
pub const INDEX_WAYS: usize = 16;
pub const WAYS: usize = 64;
pub const WAYS_BYTES: usize = 1 << 26;
pub const UNREAL_FUEL: u64 = 1 << 20;
