//! The GPUs under Linux's `/sys/class/drm`.

use std::fs;
use std::path::Path;

use crate::{Gpu, Vendor};

pub fn read(class: &Path) -> Vec<Gpu> {
    let nodes = fs::read_dir(class).into_iter().flatten().flatten();
    // A server's display chip has a card node too, but none to compute on.
    let render_nodes = nodes.filter(|node| node.file_name().to_string_lossy().starts_with("renderD"));
    render_nodes.filter_map(|node| card(&node.path().join("device"))).collect()
}

fn card(device: &Path) -> Option<Gpu> {
    let uevent = fs::read_to_string(device.join("uevent")).ok()?;
    let field = |key: &str| uevent.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    let vendor = u32::from_str_radix(field("PCI_ID")?.split(':').next()?, 16).ok()?;
    Some(Gpu {
        pci: field("PCI_SLOT_NAME").map(str::to_owned),
        driver: field("DRIVER").map(str::to_owned),
        capacity: fs::read_to_string(device.join("mem_info_vram_total"))
            .ok()
            .and_then(|text| super::size(&text)),
        ..Gpu::new(Vendor::from_pci_id(vendor))
    })
}

#[cfg(test)]
mod tests {
    use faultline_record::Bytes;

    use super::*;

    #[test]
    fn a_card_is_listed_once_with_its_vendor_and_size() {
        let class = tempfile::tempdir().unwrap();
        for node in ["card0", "renderD128"] {
            let device = class.path().join(node).join("device");
            fs::create_dir_all(&device).unwrap();
            fs::write(
                device.join("uevent"),
                "DRIVER=amdgpu\nPCI_CLASS=30000\nPCI_ID=1002:744C\nPCI_SLOT_NAME=0000:03:00.0\n",
            )
            .unwrap();
            fs::write(device.join("mem_info_vram_total"), "25753026560\n").unwrap();
        }
        let [gpu] = &read(class.path())[..] else { panic!("one card") };
        assert_eq!((gpu.vendor, gpu.capacity), (Vendor::Amd, Some(Bytes(25_753_026_560))));
        assert!(gpu.is("Radeon RX 7900 XTX", Some("0000:03:00.0")) && !gpu.is("another", None));
    }
}
