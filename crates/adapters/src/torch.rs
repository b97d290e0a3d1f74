//! PyTorch, on its own devices and on any that a plug-in registers.

use std::io;
use std::path::{Path, PathBuf};

use faultline_envs::{EnvError, Envs, Pin, Python, Wheels};
use faultline_meter::Vendor;
use faultline_program::Program;
use faultline_protocol::Task;
use faultline_record::{Backend, Device, Hint};
use faultline_worker_torch::spelling::text;
use regex_lite::Regex;

use crate::hints::{self, CREEP, OutOfMemory, SECOND_MODEL};
use crate::host::unless;
use crate::{Adapter, Host, PythonWorker, Standalone};

/// The words with which devices say that the CPU did their work. `fallback.py` has the same.
const FALLBACK: &str = r"(?i)fall(s|ing)? ?back.{0,40}\bCPU|silent fall ?back|tensor runs on the CPU";

const OUT_OF_MEMORY: &[OutOfMemory] = &[
    (
        &["MPS backend out of memory"],
        SECOND_MODEL,
        "call torch.mps.empty_cache() after you drop a model, and before the next",
    ),
    (
        &["CUDA out of memory", "HIP out of memory"],
        SECOND_MODEL,
        "call gc.collect() and torch.cuda.empty_cache() after you drop a model",
    ),
    (
        &["XPU out of memory", "UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY"],
        SECOND_MODEL,
        "call gc.collect() and torch.xpu.empty_cache() after you drop a model",
    ),
    (
        &["not enough GPU video memory", "Could not allocate tensor with"],
        CREEP,
        "DirectML cannot be made to give memory back: restart the program",
    ),
    (
        &["DefaultCPUAllocator: can't allocate memory"],
        SECOND_MODEL,
        "with glibc, call malloc_trim(0) after you drop a model",
    ),
    (&["DefaultCPUAllocator: not enough memory"], SECOND_MODEL, "drop each model before you load the next"),
];

/// A device that needs no plug-in, or whose plug-in faultline installs.
struct Known {
    backend: Backend,
    wheels: Wheels,
    impossible: fn(&Host) -> Option<&'static str>,
    /// What a report about it says.
    words: &'static str,
    /// For an exported script.
    set_up: &'static str,
    device: &'static str,
}

const EXACT_CUDA: &str = "\ntorch.backends.cudnn.allow_tf32 = False\n\
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False\n\
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False\n";

static KNOWN: [Known; 6] = [
    Known {
        backend: Backend::TorchCpu,
        wheels: Wheels::Cpu,
        impossible: |_| None,
        words: r"\bcpu\b[^:]",
        set_up: "",
        device: "torch.device(\"cpu\")",
    },
    Known {
        backend: Backend::TorchMps,
        // A Mac's one build has MPS too.
        wheels: Wheels::Cpu,
        impossible: Host::lacks_metal,
        words: r"\bmps\b",
        set_up: "import torch.mps\n",
        device: "torch.device(\"mps\")",
    },
    Known {
        backend: Backend::TorchXpu,
        wheels: Wheels::Xpu,
        impossible: |host| {
            unless(
                host.has(Vendor::Intel),
                "no Intel GPU was found; if there is one, install its driver, and under WSL pass --python",
            )
        },
        words: r"\bxpu\b|\bipex\b",
        set_up: "\nif __import__(\"importlib.util\").util.find_spec(\"intel_extension_for_pytorch\"):\n    import intel_extension_for_pytorch\n",
        device: "torch.device(\"xpu\")",
    },
    Known {
        backend: Backend::TorchCuda,
        wheels: Wheels::Cuda,
        impossible: Host::lacks_cuda,
        words: r"\bcuda\b",
        set_up: EXACT_CUDA,
        device: "torch.device(\"cuda\")",
    },
    Known {
        backend: Backend::TorchRocm,
        wheels: Wheels::Rocm,
        impossible: |host| {
            unless(
                host.has(Vendor::Amd) && cfg!(target_os = "linux"),
                "no AMD GPU with Linux's amdgpu driver was found; on Windows or WSL, install AMD's own torch and pass --python",
            )
        },
        words: r"\brocm|\bhip\b",
        set_up: EXACT_CUDA,
        device: "torch.device(\"cuda\")",
    },
    Known {
        backend: Backend::TorchDirectMl,
        wheels: Wheels::DirectMl,
        impossible: |host| {
            // Under WSL the GPU is behind this one device, whatever its make.
            let wsl = cfg!(target_os = "linux") && Path::new("/dev/dxg").exists();
            unless(
                wsl || (cfg!(windows) && !host.gpus.is_empty()),
                "it needs a DirectX 12 GPU, under Windows or WSL",
            )
        },
        words: r"directml|\bdml\b",
        set_up: "import torch_directml\n",
        device: "torch_directml.device()",
    },
];

/// `None` for a plug-in's device.
fn known(backend: Backend) -> Option<&'static Known> {
    KNOWN.iter().find(|known| known.backend == backend)
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// The script ends with 3, which is "cannot tell", if the device is not there or the CPU does its work.
fn open_plug_in(device: &Device) -> Standalone {
    let (name, fallback) = (text(device.backend.device()), text(FALLBACK));
    let import = device.plug_in.as_ref().map(|module| format!("import {module}\n")).unwrap_or_default();
    let set_up = format!(
        r#"{import}import re
import warnings


def cannot_tell(why):
    print(why, flush=True)
    os._exit(3)


def warn(message, *where, show=warnings.showwarning):
    (cannot_tell if re.search({fallback}, str(message)) else lambda own: show(own, *where))(message)


warnings.showwarning = warn
if not hasattr(torch, {name}):
    cannot_tell("no plug-in has registered the device " + {name})
"#
    );
    Standalone::Torch { set_up, device: format!("torch.device({name})") }
}

#[derive(Debug)]
pub struct Torch;

impl Adapter for Torch {
    fn backends(&self) -> Vec<Backend> {
        KNOWN.iter().map(|known| known.backend).collect()
    }

    fn takes_plug_ins(&self) -> bool {
        true
    }

    fn impossible(&self, backend: Backend, host: &Host) -> Option<&'static str> {
        (known(backend)?.impossible)(host)
    }

    fn python(&self) -> Option<&dyn PythonWorker> {
        Some(self)
    }

    fn growth_variables(&self, backend: Backend) -> &'static [(&'static str, &'static str)] {
        // torch keeps up to 10,000 cuDNN plans of about 200 KiB on the host, and a cache that cannot fill
        // within a run reads as a leak: https://github.com/pytorch/pytorch/issues/98688
        if backend == Backend::TorchCuda { &[("TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT", "64")] } else { &[] }
    }

    fn runs_torch(&self) -> bool {
        true
    }

    fn task(&self, program: &Program, streams: PathBuf) -> Result<Task, String> {
        let source = faultline_worker_torch::translate(program).map_err(|lacking| lacking.to_string())?;
        Ok(Task::Source { source, streams })
    }

    fn batch(&self, programs: &[Program], streams: PathBuf) -> Task {
        let source = |program| {
            faultline_worker_torch::compact(program)
                .or_else(|| faultline_worker_torch::translate_quietly(program).ok())
                .unwrap_or("raise NotImplementedError".into())
        };
        Task::Sources { sources: programs.iter().map(source).collect(), streams }
    }

    /// The worker hears Python's warnings. A plug-in may print its own, and so may a script's child.
    fn fallback<'a>(&self, backend: Backend, errors: &'a str) -> Option<&'a str> {
        let words = known(backend).is_none().then(|| pattern(FALLBACK))?;
        errors.lines().find(|line| words.is_match(line))
    }

    fn memory_hint(&self, output: &str) -> Option<Hint> {
        hints::find(OUT_OF_MEMORY, output)
    }

    fn standalone(&self, device: &Device) -> Option<Standalone> {
        Some(match known(device.backend) {
            Some(known) => Standalone::Torch { set_up: known.set_up.into(), device: known.device.into() },
            None => open_plug_in(device),
        })
    }

    fn reported(&self, said: &str, all: &str) -> Option<Backend> {
        let count = |known: &Known| pattern(&format!("(?i){}", known.words)).find_iter(said).count();
        let named = KNOWN.iter().map(|known| (count(known), known.backend)).filter(|(count, _)| *count > 0);
        // A report about a GPU names the CPU for comparison, and `cuda` in code that was copied.
        let (_, most) =
            named.max_by_key(|&(count, own)| (own != Backend::TorchCpu, count, own != Backend::TorchCuda))?;
        // A ROCm build calls its device `cuda`.
        let is_rocm = most == Backend::TorchCuda && pattern(r"ROCM used to build PyTorch: \d").is_match(all);
        Some(if is_rocm { Backend::TorchRocm } else { most })
    }
}

impl PythonWorker for Torch {
    fn install(&self, parent: &Path) -> io::Result<PathBuf> {
        faultline_worker_torch::install(parent)
    }

    fn environment(&self, backend: Backend, envs: &Envs, pins: &[Pin]) -> Result<Python, EnvError> {
        // A plug-in adds its device to the plain build. The worker refuses a device that is not there.
        envs.torch(known(backend).map_or(Wheels::Cpu, |known| known.wheels), pins)
    }

    fn forks(&self) -> bool {
        true
    }

    fn fork_may_lose(&self, backend: Backend) -> bool {
        backend != Backend::TorchCpu
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_worker_knows_a_fallback_by_the_same_words() {
        let worker = include_str!("../../worker-torch/python/faultline_worker/fallback.py");
        assert!(worker.contains(&format!("r\"{}\"", super::FALLBACK)));
    }
}
