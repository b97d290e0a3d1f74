//! What Linux's GPU drivers hold for some processes: DRM's `fdinfo`, ROCm's KFD and NVIDIA's NVML.

use std::fs;
use std::path::PathBuf;

use faultline_record::{Bytes, Counter, Counters};

use crate::formats::{drm_cards, fdinfo, kfd};

/// The kernel gives its first PID namespace this fixed number.
const HOSTS_NAMESPACE: &str = "pid:[4026531836]";

#[derive(Debug)]
pub struct Drivers {
    /// The folder that has `proc` and `sys`.
    root: PathBuf,
    /// The PCI addresses of AMD's APUs.
    apus: Vec<String>,
    /// Processes have other numbers here than on the host, by which KFD and most NVML releases know them.
    pub contained: bool,
}

impl Drivers {
    pub fn under(root: PathBuf) -> Self {
        let namespace = fs::read_link(root.join("proc/self/ns/pid"));
        Self {
            apus: drm_cards::apus(&root.join("sys/class/drm")),
            contained: namespace.is_ok_and(|own| own.as_os_str() != HOSTS_NAMESPACE),
            root,
        }
    }

    fn files(&self, pid: u32, folder: &str) -> impl Iterator<Item = PathBuf> + use<> {
        let files = fs::read_dir(self.root.join(format!("proc/{pid}/{folder}")));
        files.into_iter().flatten().flatten().map(|file| file.path())
    }

    fn has_nvidia_open(&self, pid: u32) -> bool {
        let mut targets = self.files(pid, "fd").filter_map(|file| fs::read_link(file).ok());
        targets.any(|target| target.to_string_lossy().starts_with("/dev/nvidia"))
    }

    /// `nvidia` is what NVML lists: each process, once for each card, with its memory there.
    pub fn read(&self, pids: &[u32], nvidia: &[(u32, Bytes)]) -> Counters {
        let files = pids.iter().flat_map(|&pid| self.files(pid, "fdinfo"));
        let mut counters = fdinfo::parse(files.filter_map(|file| fs::read_to_string(file).ok()), &self.apus);
        let rocm = pids.iter().filter(|_| !self.contained);
        let rocm = rocm.filter_map(|pid| kfd::read(&self.root.join(format!("sys/class/kfd/kfd/proc/{pid}"))));
        // Some drivers do give a container its own numbers. Then each is of a process here that uses the GPU.
        let is_ours = !self.contained || nvidia.iter().all(|&(pid, _)| self.has_nvidia_open(pid));
        let nvidia = nvidia.iter().filter(|(pid, bytes)| is_ours && pids.contains(pid) && bytes.0 > 0);
        let others = [rocm.reduce(|a, b| a + b), nvidia.map(|&(_, bytes)| bytes).reduce(|a, b| a + b)];
        // Newer kernels show ROCm's buffers in fdinfo as well, so adding would count them twice.
        for bytes in others.into_iter().flatten() {
            let dedicated = counters.entry(Counter::DriverDedicated).or_default();
            *dedicated = bytes.max(*dedicated);
        }
        counters
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The MiB of dedicated memory, on a system with these files. A text that starts with `->` is a link's.
    fn dedicated(files: &[(&str, &str)], pids: &[u32], nvidia: &[(u32, u64)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match text.strip_prefix("->") {
                Some(target) => std::os::unix::fs::symlink(target, path).unwrap(),
                None => fs::write(path, text).unwrap(),
            }
        }
        let nvidia: Vec<_> = nvidia.iter().map(|&(pid, mib)| (pid, Bytes::mib(mib))).collect();
        let counters = Drivers::under(root.path().into()).read(pids, &nvidia);
        counters.get(&Counter::DriverDedicated).map(|bytes| bytes.0 >> 20)
    }

    const HOST: (&str, &str) = ("proc/self/ns/pid", "->pid:[4026531836]");
    const CONTAINER: (&str, &str) = ("proc/self/ns/pid", "->pid:[4026532501]");
    const CLIENT: &str = "drm-pdev:\t0000:03:00.0\ndrm-client-id:\t7\ndrm-resident-vram:\t100 MiB\ndrm-resident-gtt:\t900 MiB\n";

    #[test]
    fn a_descriptor_that_forked_workers_keep_counts_once() {
        let own = CLIENT.replace("id:\t7", "id:\t8");
        let files =
            [HOST, ("proc/1/fdinfo/3", CLIENT), ("proc/2/fdinfo/3", CLIENT), ("proc/3/fdinfo/4", &own)];
        assert_eq!(
            [&[1, 2][..], &[1, 2, 3]].map(|pids| dedicated(&files, pids, &[])),
            [Some(100), Some(200)]
        );
    }

    #[test]
    fn an_apus_memory_is_both_of_its_pools() {
        let files = [
            ("proc/1/fdinfo/3", CLIENT),
            ("sys/class/drm/renderD128/device/uevent", "PCI_ID=1002:1586\nPCI_SLOT_NAME=0000:03:00.0\n"),
            ("sys/class/drm/renderD128/device/hwmon/hwmon4/in1_label", "vddnb\n"),
        ];
        assert_eq!([&files[..2], &files].map(|files| dedicated(files, &[1], &[])), [Some(100), Some(1000)]);
    }

    #[test]
    fn a_container_is_never_given_the_memory_of_the_hosts_process_of_that_number() {
        let (rocm, open) =
            (("sys/class/kfd/kfd/proc/7/vram_1", "5242880"), ("proc/7/fd/9", "->/dev/nvidia0"));
        assert_eq!([HOST, CONTAINER].map(|place| dedicated(&[place, rocm], &[7], &[])), [Some(5), None]);
        assert_eq!(dedicated(&[CONTAINER, rocm, ("proc/7/fdinfo/3", CLIENT)], &[7], &[]), Some(100));
        let listed = [(7, 30), (4242, 500)];
        assert_eq!([HOST, CONTAINER].map(|place| dedicated(&[place, open], &[7], &listed)), [Some(30), None]);
        // A driver that knows of namespaces, and one that knows the number but not the memory.
        assert_eq!([30, 0].map(|mib| dedicated(&[CONTAINER, open], &[7], &[(7, mib)])), [Some(30), None]);
    }
}
