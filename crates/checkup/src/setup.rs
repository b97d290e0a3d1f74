//! Which devices a user's torch was built for, and what is plainly wrong with that.

use faultline_envs::Installed;
use faultline_meter::{Gpu, Vendor};
use faultline_record::{Backend, Checkup};

use crate::Plan;
use crate::sheet::Sheet;

pub const CPU: Backend = Backend::TorchCpu;
/// The devices of the plug-ins that are known by their package's name, `torch-DEVICE` or `torchDEVICE`.
const PLUG_INS: [&str; 5] = ["directml", "vulkan", "npu", "musa", "mlu"];

/// The GPUs that this torch was built for or has a plug-in for, and otherwise the CPU.
pub fn usual_backends(installed: Option<&Installed>, more_packages: &[String]) -> Vec<Backend> {
    let packages = installed.iter().flat_map(|own| &own.packages).chain(more_packages);
    let has = |name: &str| packages.clone().any(|own| own.replace('-', "") == name.replace('-', ""));
    let built_with =
        |toolkit: &str| installed.is_some_and(|own| own.toolkits.iter().any(|own| own == toolkit));
    let built = [
        ("mps", cfg!(target_os = "macos")),
        ("cuda", built_with("cuda")),
        ("rocm", built_with("hip")),
        ("xpu", built_with("xpu") || has("intel-extension-for-pytorch")),
    ];
    let devices = built.into_iter().chain(PLUG_INS.map(|device| (device, has(&format!("torch{device}")))));
    let named = devices.filter(|own| own.1).filter_map(|(device, _)| format!("torch:{device}").parse().ok());
    // Faultline's own environments have one build for each device, so the host's GPUs decide.
    let possible =
        faultline_runner::candidates().into_iter().filter(|own| installed.is_none() && is_gpu(*own));
    let mut backends: Vec<Backend> = named.chain(possible).collect();
    backends.sort();
    backends.dedup();
    if backends.is_empty() { vec![CPU] } else { backends }
}

fn is_gpu(backend: Backend) -> bool {
    backend != CPU && backend.framework() == CPU.framework()
}

/// What is wrong if torch computes on the CPU beside this GPU, and the way out.
fn unused(gpu: &Gpu, installed: &Installed) -> Option<(String, String)> {
    let (make, toolkit, build) = match gpu.vendor {
        Vendor::Nvidia => ("an NVIDIA", "cuda", "CUDA"),
        Vendor::Amd => ("an AMD", "hip", "ROCm"),
        Vendor::Intel => ("an Intel", "xpu", "XPU"),
        _ => return None,
    };
    let name = gpu.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let (version, has) = (&installed.version, format!("This machine has {make} GPU{name}"));
    Some(match &installed.toolkits[..] {
        toolkits if toolkits.iter().any(|own| own == toolkit) => (
            format!("{has}, and torch {version} does not find it."),
            format!("Check the GPU's driver: this torch is a {build} build, and needs one that suits it."),
        ),
        toolkits => (
            format!(
                "{has}, and torch {version} cannot use it: it was built for {}.",
                if toolkits.is_empty() { "the CPU alone" } else { "another make of GPU" }
            ),
            format!(
                "If PyTorch supports that GPU, install its {build} build: https://pytorch.org/get-started/locally/"
            ),
        ),
    })
}

/// `absent` are the backends that were tried without being named, and did not start.
pub fn add_problems(checkup: &mut Checkup, absent: &[&Sheet], plan: &Plan, gpus: &[Gpu]) {
    if checkup.software {
        checkup.problems.push("This device is a software renderer: the CPU does its work.".into());
    }
    if checkup.backend == Backend::TorchMps
        && std::env::var("PYTORCH_ENABLE_MPS_FALLBACK").is_ok_and(|on| on == "1")
    {
        checkup
            .problems
            .push("PYTORCH_ENABLE_MPS_FALLBACK is set, so the CPU does the ops that MPS lacks.".into());
    }
    let Some(installed) = plan.installed.as_ref() else { return };
    // Someone who names the CPU may have a GPU that works.
    let is_stuck = plan.guessed || usual_backends(Some(installed), &[]) == [CPU];
    if checkup.backend == CPU && is_stuck {
        for (problem, remedy) in gpus.iter().filter_map(|gpu| unused(gpu, installed)) {
            if !checkup.advice.contains(&remedy) {
                checkup.problems.push(problem);
                checkup.advice.push(remedy);
            }
        }
    }
    // The usual torch for Linux is a CUDA build, also where there is no GPU.
    let is_expected = |own: &&&Sheet| {
        own.backend != Backend::TorchCuda || gpus.iter().any(|gpu| gpu.vendor == Vendor::Nvidia)
    };
    for sheet in absent.iter().filter(is_expected) {
        checkup.problems.push(format!("{} does not start.", sheet.backend));
        checkup.messages.extend(sheet.missing.iter().map(|why| format!("{}: {why}", sheet.backend)));
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use serde_json::json;

    use super::*;

    fn torch(toolkits: &[&str], packages: &[&str]) -> Installed {
        serde_json::from_value(json!({"version": "2.9.0", "toolkits": toolkits, "packages": packages}))
            .unwrap()
    }

    #[test]
    #[cfg(not(target_os = "macos"))]
    fn a_torch_is_tried_on_what_it_was_built_for() {
        for (toolkits, packages, expected) in [
            (&[][..], &["torchvision"][..], "torch:cpu"),
            (&["hip"], &[], "torch:rocm"),
            (&[], &["intel-extension-for-pytorch"], "torch:xpu"),
            (&[], &["torch-directml"], "torch:directml"),
            (&["cuda"], &["torchvulkan"], "torch:cuda torch:vulkan"),
        ] {
            let found = usual_backends(Some(&torch(toolkits, packages)), &[]);
            assert_eq!(found.iter().map(Backend::to_string).collect::<Vec<_>>().join(" "), expected);
        }
    }

    #[test]
    fn a_gpu_that_torch_does_not_use_is_a_problem_and_none_is_none() {
        for (toolkits, vendor, words) in [
            (
                &[][..],
                Some(Vendor::Nvidia),
                "an NVIDIA GPU, and torch 2.9.0 cannot use it: it was built for the CPU",
            ),
            (&["cuda"], Some(Vendor::Amd), "built for another make"),
            (&["cuda"], Some(Vendor::Nvidia), "does not find it"),
            (&["cuda"], Some(Vendor::Other), ""),
            (&["cuda"], None, ""),
        ] {
            let (installed, budget, end) = (Some(torch(toolkits, &[])), Duration::ZERO, Instant::now());
            let plan = Plan {
                backends: vec![],
                guessed: true,
                dtypes: vec![],
                installed,
                known: vec![],
                budget,
                end,
            };
            let (mut checkup, cuda) = (Checkup::new(CPU), Sheet::new(Backend::TorchCuda));
            add_problems(&mut checkup, &[&cuda], &plan, &Vec::from_iter(vendor.map(Gpu::new)));
            let said = checkup.problems.concat();
            assert!(said.contains(words) && said.is_empty() == words.is_empty(), "{said}");
        }
    }
}
