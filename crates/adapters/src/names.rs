//! From what a user types to backends.

use faultline_record::{Backend, Framework, UnknownName};

/// One backend, or a whole framework.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Named {
    /// The one, or the framework's listed ones.
    pub backends: Vec<Backend>,
    /// The framework, if it was named alone. That takes in its plug-ins' devices too.
    pub framework: Option<Framework>,
}

/// Whether a device's name is a listed one with one slip of the hand. npu, hpu, tpu and their like
/// are real, though a letter away from cpu.
fn is_slip(backend: Backend, listed: &[Backend]) -> bool {
    let device = backend.device();
    let is_real = device.len() == 3 && device.ends_with("pu") && device != "gpu";
    let is_near = |own: &Backend| {
        own.framework() == backend.framework() && strsim::damerau_levenshtein(own.device(), device) == 1
    };
    !is_real && listed.iter().any(is_near)
}

/// A backend that this build may be able to run, or a framework for all of its backends.
pub fn named(typed: &str) -> Result<Named, UnknownName> {
    let listed = crate::listed();
    let mut backends: Vec<Backend> = listed.iter().copied().filter(|own| own.answers_to(typed)).collect();
    let parsed = typed.trim().to_lowercase().parse().ok();
    backends.extend(parsed.filter(|&own| crate::is_plug_in(own) && !is_slip(own, &listed)));
    let first = backends.first().ok_or_else(|| UnknownName::new("backend", typed, &listed))?;
    Ok(Named { framework: parsed.is_none().then(|| first.framework()), backends })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plug_ins_device_is_taken_and_a_slip_is_not() {
        for real in ["torch:cpu", "torch:vulkan", "torch:npu", "torch:hpu", "torch:xla", "torch:musa"] {
            let backends = vec![real.parse().unwrap()];
            assert_eq!(named(&real.to_uppercase()), Ok(Named { backends, framework: None }));
        }
        assert_eq!(named("wgpu").unwrap().framework, Some(Framework::Wgpu));
        for (slip, meant) in [
            ("torch:cdua", "torch:cuda"),
            ("torch:cup", "torch:cpu"),
            ("torch:cuda:0", "torch:cuda"),
            ("troch:mps", "torch:mps"),
            ("wgpu:vulcan", "wgpu:vulkan"),
        ] {
            assert_eq!(named(slip).unwrap_err().nearest[0], meant);
        }
        assert!(["torch:gpu", "candle:npu", "mlx:npu", ""].iter().all(|name| named(name).is_err()));
    }
}
