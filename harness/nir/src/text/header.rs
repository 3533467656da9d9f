//! What is printed of a shader before its code.

use super::number;
use crate::{Result, changed, unknown};

/// More than any device has of shared, scratch or constant memory.
pub const MOST_BYTES: u32 = 1 << 24;

#[derive(Default)]
pub struct Header {
    pub workgroup_size: [u32; 3],
    pub shared_bytes: u32,
    /// For each invocation.
    pub scratch_bytes: u32,
    pub constant_bytes: u32,
    /// What `SubgroupSize` must read as, whatever the hardware runs.
    pub api_subgroup_size: Option<u32>,
    pub has_square_quads: bool,
    float_controls: u32,
}

impl Header {
    /// Reads up to the line that opens the function.
    pub fn parse<'a>(mut lines: impl Iterator<Item = &'a str>) -> Result<Self> {
        if lines.next() != Some("shader: MESA_SHADER_COMPUTE") {
            return changed("it does not start as a compute shader");
        }
        let mut header = Self::default();
        for line in lines {
            if line.starts_with("impl ") {
                let sides = header.workgroup_size;
                return match sides.iter().all(|side| (1..=1024).contains(side)) {
                    true => Ok(header),
                    false => changed("it has no workgroup size"),
                };
            }
            let Some((key, value)) = line.split_once(": ") else { continue };
            let read = |text: &str| match number(text).map(u32::try_from) {
                Some(Ok(number)) if number <= MOST_BYTES => Ok(number),
                _ => changed(format_args!("its `{key}` cannot be read")),
            };
            match key {
                "workgroup_size" => {
                    for (side, text) in header.workgroup_size.iter_mut().zip(value.split(", ")) {
                        *side = read(text)?;
                    }
                }
                "shared_size" => header.shared_bytes = read(value)?,
                "scratch" => header.scratch_bytes = read(value)?,
                "constants" => header.constant_bytes = read(value)?,
                "api_subgroup_size" => header.api_subgroup_size = Some(read(value)?),
                "derivative_group" => header.has_square_quads = read(value)? == 1,
                "float_controls_execution_mode" => match read(value)? {
                    controls @ ..0x1000 => header.float_controls = controls,
                    _ => return unknown("further float controls"),
                },
                _ => {}
            }
        }
        changed("it has no function")
    }

    pub fn invocations(&self) -> u32 {
        self.workgroup_size.iter().product()
    }

    pub fn must_flush(&self, bits: u32) -> bool {
        self.has_control(3, bits)
    }

    /// Unless it is told otherwise, the hardware of every driver flushes f32 and nothing else.
    pub fn flushes(&self, bits: u32) -> bool {
        self.must_flush(bits) || bits == 32 && !self.has_control(0, bits)
    }

    pub fn rounds_toward_zero(&self, bits: u32) -> bool {
        self.has_control(9, bits)
    }

    /// Each control has three bits: for 16, 32 and 64 bits.
    fn has_control(&self, first: u32, bits: u32) -> bool {
        matches!(bits, 16 | 32 | 64) && self.float_controls >> (first + bits / 32) & 1 == 1
    }
}
