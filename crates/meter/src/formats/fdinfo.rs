//! The DRM keys in `/proc/PID/fdinfo`: <https://docs.kernel.org/gpu/drm-usage-stats.html>.

use std::collections::{BTreeMap, HashSet};

use faultline_record::{Counter, Counters};

use super::{field, size};

/// For each region, the first of these that the driver gives. `drm-memory-` is the old name of the first.
const KEYS: [&str; 3] = ["drm-resident-", "drm-memory-", "drm-total-"];

/// Adds up the files of any number of processes. Duplicated and inherited descriptors share a client,
/// which counts once. To the `apus`, named by their PCI addresses, system memory is their own as well.
pub fn parse(files: impl IntoIterator<Item = impl AsRef<str>>, apus: &[String]) -> Counters {
    let (mut counters, mut clients) = (Counters::new(), HashSet::new());
    for text in files {
        let text = text.as_ref();
        let Some(client) = field(text, "drm-client-id") else { continue };
        if !clients.insert((field(text, "drm-pdev").map(str::to_owned), client.to_owned())) {
            continue;
        }
        let mut regions = BTreeMap::new();
        for key in KEYS {
            for (region, value) in text.lines().filter_map(|line| line.strip_prefix(key)?.split_once(':')) {
                if let Some((counter, bytes)) = counter(region).zip(size(value)) {
                    regions.entry(region).or_insert((counter, bytes));
                }
            }
        }
        let is_apu = field(text, "drm-pdev").is_some_and(|own| apus.iter().any(|apu| apu == own));
        for (region, (counter, bytes)) in regions {
            let also = (is_apu && region == "gtt").then_some(Counter::DriverDedicated);
            for counter in also.into_iter().chain([counter]) {
                let total = counters.entry(counter).or_default();
                *total = *total + bytes;
            }
        }
    }
    counters
}

/// `None` for what is not a region of memory, such as xe's `drm-total-cycles-rcs`.
fn counter(region: &str) -> Option<Counter> {
    match region.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "vram" | "local" => Some(Counter::DriverDedicated),
        "gtt" | "system" | "cpu" | "memory" => Some(Counter::DriverShared),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use faultline_record::Bytes;

    use super::*;

    const OLD_AMDGPU: &str = "pos:\t0\ndrm-driver:\tamdgpu\ndrm-pdev:\t0000:03:00.0\ndrm-client-id:\t7\n\
        drm-memory-vram:\t2048 KiB\ndrm-memory-gtt: \t1024 KiB\ndrm-memory-cpu: \t0 KiB\namd-evicted-vram:\t64 KiB\n";
    const AMDGPU: &str = "drm-driver:\tamdgpu\ndrm-client-id:\t8\ndrm-pdev:\t0000:03:00.0\ndrm-total-vram:\t12 MiB\ndrm-shared-vram:\t1 MiB\n\
        drm-resident-vram:\t10 MiB\ndrm-memory-vram:\t10240 KiB\ndrm-total-gtt:\t3 MiB\ndrm-resident-gtt:\t5 MiB\n";
    const XE: &str = "drm-driver:\txe\ndrm-client-id:\t7\ndrm-pdev:\t0000:04:00.0\ndrm-total-system:\t0\ndrm-resident-system:\t0\n\
        drm-total-gtt:\t1024 KiB\ndrm-resident-gtt:\t1024 KiB\ndrm-total-vram0:\t24 MiB\ndrm-resident-vram0:\t20 MiB\n\
        drm-cycles-rcs:\t28257900\ndrm-total-cycles-rcs:\t7655183225\n";
    const I915: &str = "drm-driver:\ti915\ndrm-client-id:\t9\ndrm-pdev:\t0000:05:00.0\ndrm-total-system0:\t4194304\n\
        drm-total-local0:\t300 MiB\ndrm-total-stolen-local0:\t8 MiB\ndrm-engine-render:\t9288864723 ns\n";

    #[test]
    fn each_driver_is_read_and_each_client_counted_once() {
        let cases: [(&[&str], u64, u64); 6] = [
            (&[OLD_AMDGPU], 2, 1),
            (&[AMDGPU], 10, 5),
            (&[XE], 20, 1),
            (&[I915], 300, 4),
            (&[OLD_AMDGPU, OLD_AMDGPU, AMDGPU], 12, 6),
            (&[OLD_AMDGPU, XE], 22, 2),
        ];
        for (files, dedicated, shared) in cases {
            assert_eq!(
                parse(files, &[]),
                [
                    (Counter::DriverDedicated, Bytes::mib(dedicated)),
                    (Counter::DriverShared, Bytes::mib(shared))
                ]
                .into()
            );
        }
    }

    #[test]
    fn a_driver_without_memory_keys_is_unknown_and_not_zero() {
        assert!(
            parse(["pos:\t0\n", "drm-driver:\ti915\ndrm-client-id:\t1\ndrm-engine-render:\t5 ns\n"], &[])
                .is_empty()
        );
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_counts_a_client_once(
            lines in r"(drm-(resident-|memory-|total-|)(vram|gtt|local0|system|é)(:|)[ \t]?(-?[0-9]{0,22}|18446744073709551615) ?(KiB|MiB|GiB|é|)\n){0,6}"
        ) {
            let text = format!("drm-client-id: 1\n{lines}");
            proptest::prop_assert_eq!(parse([&text, &text], &[]), parse([&text], &[]));
        }
    }
}
