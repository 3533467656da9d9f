//! `MESA_VK_DEVICE_SELECT`. Mesa's layer reads it too, but may not be installed, and passes over a
//! value that matches nothing.

use ash::vk::PhysicalDeviceType;

pub(super) const VARIABLE: &str = "MESA_VK_DEVICE_SELECT";

const KINDS: [(&str, PhysicalDeviceType); 8] = [
    ("other", PhysicalDeviceType::OTHER),
    ("integrated", PhysicalDeviceType::INTEGRATED_GPU),
    ("igpu", PhysicalDeviceType::INTEGRATED_GPU),
    ("discrete", PhysicalDeviceType::DISCRETE_GPU),
    ("dgpu", PhysicalDeviceType::DISCRETE_GPU),
    ("virtual", PhysicalDeviceType::VIRTUAL_GPU),
    ("vgpu", PhysicalDeviceType::VIRTUAL_GPU),
    ("cpu", PhysicalDeviceType::CPU),
];

#[derive(Clone, Copy)]
pub(super) struct Identity {
    pub vendor: u32,
    pub device: u32,
    pub kind: PhysicalDeviceType,
}

/// The device that Mesa's layer would put first: the first of a kind, or the last with these ids.
pub(super) fn find(selection: &str, devices: &[Identity]) -> Option<usize> {
    let selection = selection.trim().trim_end_matches('!').to_lowercase();
    if let Some((_, kind)) = KINDS.iter().find(|(name, _)| selection.starts_with(name)) {
        return devices.iter().position(|each| each.kind == *kind);
    }
    let number = |hex: &str| u32::from_str_radix(hex.trim_start_matches("0x"), 16).ok();
    let (vendor, device) = selection.split_once(':')?;
    let ids = (number(vendor)?, number(device)?);
    devices.iter().rposition(|each| (each.vendor, each.device) == ids)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_is_selected_by_its_ids_or_its_kind() {
        let devices = [
            Identity { vendor: 0x1002, device: 0x15bf, kind: PhysicalDeviceType::INTEGRATED_GPU },
            Identity { vendor: 0x10005, device: 0, kind: PhysicalDeviceType::CPU },
        ];
        let selections = ["1002:15BF!", "0x10005:0x0000", "cpu", "dgpu", "1002:0", "1002", "list"];
        let found = selections.map(|selection| find(selection, &devices));
        assert_eq!(found, [Some(0), Some(1), Some(1), None, None, None, None]);
    }
}
