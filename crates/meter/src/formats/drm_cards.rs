//! The GPUs under Linux's `/sys/class/drm`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Gpu, Vendor};

fn devices(class: &Path) -> impl Iterator<Item = PathBuf> {
    let nodes = fs::read_dir(class).into_iter().flatten().flatten();
    // A server's display chip has a card node too, but none to compute on.
    let render_nodes = nodes.filter(|node| node.file_name().to_string_lossy().starts_with("renderD"));
    render_nodes.map(|node| node.path().join("device"))
}

pub fn read(class: &Path) -> Vec<Gpu> {
    devices(class).filter_map(|device| card(&device)).collect()
}

/// The PCI addresses of AMD's APUs.
pub fn apus(class: &Path) -> Vec<String> {
    devices(class).filter(|device| is_apu(device)).filter_map(|device| card(&device)?.pci).collect()
}

/// amdgpu gives a sensor of the northbridge's voltage to APUs alone.
fn is_apu(device: &Path) -> bool {
    let mut monitors = fs::read_dir(device.join("hwmon")).into_iter().flatten().flatten();
    monitors.any(|one| {
        fs::read_to_string(one.path().join("in1_label")).is_ok_and(|label| label.trim() == "vddnb")
    })
}

fn card(device: &Path) -> Option<Gpu> {
    let uevent = fs::read_to_string(device.join("uevent")).ok()?;
    let field = |key: &str| uevent.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    let vendor = u32::from_str_radix(field("PCI_ID")?.split(':').next()?, 16).ok()?;
    let pool =
        |name: &str| super::size(&fs::read_to_string(device.join(format!("mem_info_{name}_total"))).ok()?);
    // An APU's VRAM is a small part of the system's memory, and it uses the rest, its GTT, alike.
    let borrowed = pool("gtt").filter(|_| is_apu(device)).unwrap_or_default();
    Some(Gpu {
        pci: field("PCI_SLOT_NAME").map(str::to_owned),
        driver: field("DRIVER").map(str::to_owned),
        capacity: pool("vram").map(|own| own + borrowed),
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
            fs::write(device.join("mem_info_gtt_total"), "1000\n").unwrap();
        }
        let [gpu] = &read(class.path())[..] else { panic!("one card") };
        assert_eq!((gpu.vendor, gpu.capacity), (Vendor::Amd, Some(Bytes(25_753_026_560))));
        assert!(gpu.is("Radeon RX 7900 XTX", Some("0000:03:00.0")) && !gpu.is("another", None));

        let monitor = class.path().join("renderD128/device/hwmon/hwmon2");
        fs::create_dir_all(&monitor).unwrap();
        fs::write(monitor.join("in1_label"), "vddnb\n").unwrap();
        assert_eq!(read(class.path())[0].capacity, Some(Bytes(25_753_027_560)), "an APU has its GTT too");
    }
}
