//! Windows names each "GPU Process Memory" counter `pid_<pid>_luid_<adapter>_phys_<n>`.

use faultline_record::Bytes;

/// One process's total over the adapters; `None` if it uses none.
pub fn total(pid: u32, instances: impl IntoIterator<Item = (String, i64)>) -> Option<Bytes> {
    let own = format!("pid_{pid}_");
    let values = instances.into_iter().filter(|(name, _)| name.starts_with(&own));
    values.filter_map(|(_, value)| u64::try_from(value).ok().map(Bytes)).reduce(|a, b| a + b)
}

/// The driver version that DXGI packs into 64 bits, as Device Manager shows it.
pub fn driver_version(packed: i64) -> String {
    [48, 32, 16, 0].map(|shift| ((packed >> shift) & 0xffff).to_string()).join(".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_process_itself_is_counted() {
        let instances = [
            ("pid_412_luid_0x00000000_0x0000D1B3_phys_0", 100),
            ("pid_412_luid_0x00000000_0x0000E2C4_phys_0", 20),
            ("pid_4120_luid_0x00000000_0x0000D1B3_phys_0", 3),
        ];
        let of = |pid| total(pid, instances.map(|(name, value)| (name.to_owned(), value)));
        assert_eq!((of(412), of(41)), (Some(Bytes(120)), None));
        assert_eq!(driver_version(31 << 48 | 101 << 16 | 5186), "31.0.101.5186");
    }
}
