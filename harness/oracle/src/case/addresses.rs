//! What the device addresses of a run must obey.

use super::Buffer;
use anyhow::ensure;
use assay_ir::{DeviceAddress, Environment};

/// The buffers that they name are there.
pub(super) fn check(
    addresses: &[DeviceAddress],
    environment: Environment,
    buffers: &[Buffer],
) -> anyhow::Result<()> {
    ensure!(
        addresses.is_empty() || environment == Environment::Vulkan,
        "a kernel takes no `address`: use `argument`"
    );
    let mut sorted = addresses.to_vec();
    sorted.sort_by_key(|address| (address.holder, address.at));
    let mut free_from = (0, 0);
    for DeviceAddress { holder, at, buffer, offset, .. } in sorted {
        let (target, name) = (&buffers[buffer], &buffers[holder].name);
        let (end, size) = (at.saturating_add(DeviceAddress::BYTES), target.bytes.len() as u64);
        ensure!(
            end <= buffers[holder].bytes.len(),
            "`{name}` has no 8 bytes at {at} for an address"
        );
        ensure!((holder, at) >= free_from, "two addresses overlap at byte {at} of `{name}`");
        ensure!(size > 0, "`{}` is empty, and so has no address", target.name);
        ensure!(
            offset <= size,
            "an offset of {offset} is past the {size} bytes of `{}`",
            target.name
        );
        free_from = (holder, end);
    }
    Ok(())
}
