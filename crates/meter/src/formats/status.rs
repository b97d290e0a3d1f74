//! Linux's `/proc/PID/status`, and the files of its form.

use faultline_record::Bytes;

use super::{field, size};
use crate::ProcessMemory;
use crate::sharing::Shares;

/// `None` for a zombie, which has no memory lines.
pub fn parse(text: &str) -> Option<ProcessMemory> {
    let read = |key| size(field(text, key)?);
    let resident = read("VmRSS")?;
    Some(ProcessMemory {
        resident,
        peak: read("VmHWM").map_or(resident, |peak| peak.max(resident)),
        swap: read("VmSwap"),
        mapped: read("RssFile"),
        anonymous: read("RssAnon"),
    })
}

/// From `/proc/PID/smaps_rollup`.
pub fn shares(text: &str) -> Option<Shares> {
    let read = |key| size(field(text, key)?);
    Some(Shares { overlap: read("Anonymous")?.above(read("Pss_Anon")?), segments: read("Pss_Shmem")? })
}

/// From `/proc/PID/io`: all that it has read, from the page cache too.
pub fn bytes_read(text: &str) -> Option<Bytes> {
    size(field(text, "rchar")?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kilobytes_are_binary_and_a_zombie_has_none() {
        let parsed = parse(
            "Name:\tpython\nVmPeak:\t 9000 kB\nVmHWM:\t    4096 kB\nVmRSS:\t    2048 kB\nVmSwap:\t       0 kB\n",
        );
        assert_eq!(
            parsed,
            Some(ProcessMemory {
                resident: Bytes::mib(2),
                peak: Bytes::mib(4),
                swap: Some(Bytes(0)),
                mapped: None,
                anonymous: None
            })
        );
        assert_eq!(parse("Name:\tpython\nState:\tZ (zombie)\n"), None);
    }
}
