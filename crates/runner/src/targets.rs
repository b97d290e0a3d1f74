//! Which devices there are, and how to start a worker on each.

use std::collections::BTreeMap;

use faultline_envs::{Overlay, Python, Wheels};
use faultline_meter::{Gpu, Vendor};
use faultline_protocol::{Job, Task};
use faultline_record::{Backend, Counter, Device, Framework};

use crate::limits::Limits;
use crate::observed::{Ending, Observed};
use crate::{RunError, Runner};

/// A backend that starts, on one device.
#[derive(Debug, Clone)]
pub struct Target {
    pub device: Device,
    pub(crate) adapter: Option<String>,
    pub(crate) python: Option<Python>,
    /// The first hides the later ones.
    pub(crate) overlays: Vec<Overlay>,
    /// How many of the first `overlays` a search of releases has put there.
    pub(crate) chosen: usize,
    /// The Python packages whose versions go into its results.
    pub(crate) packages: Vec<String>,
    /// What its fork server imports besides torch.
    pub(crate) preload: Vec<String>,
    /// Its packages are the newest even if its torch is old.
    pub(crate) newest_packages: bool,
}

impl Target {
    /// For a search of torch's releases, in which nothing else may change with torch.
    #[must_use]
    pub fn with_newest_packages(self) -> Self {
        Self { newest_packages: true, ..self }
    }
}

/// A backend that does not start: why, and the way to get it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Missing {
    pub backend: Backend,
    pub why: String,
}

/// Why this host cannot have a backend. It is asked first, so that no gigabytes are fetched in vain.
pub fn impossible(backend: Backend) -> Option<&'static str> {
    impossible_with(backend, &faultline_meter::gpus())
}

fn impossible_with(backend: Backend, gpus: &[Gpu]) -> Option<&'static str> {
    let has = |vendor| gpus.iter().any(|gpu| gpu.vendor == vendor);
    // Under WSL the GPU is behind this one device, whatever its make.
    let wsl = cfg!(target_os = "linux") && std::path::Path::new("/dev/dxg").exists();
    let mac = cfg!(target_os = "macos");
    let (possible, why) = match backend {
        Backend::TorchMps | Backend::CandleMetal | Backend::WgpuMetal => {
            (mac, "it needs a Mac, and this is not one")
        }
        Backend::TorchCuda | Backend::CandleCuda => (
            has(Vendor::Nvidia),
            "no NVIDIA GPU was found; if there is one, install its driver until `nvidia-smi` lists it",
        ),
        Backend::TorchRocm => (
            has(Vendor::Amd) && cfg!(target_os = "linux"),
            "no AMD GPU with Linux's amdgpu driver was found; on Windows or WSL, install AMD's own torch and pass --python",
        ),
        Backend::TorchXpu => (
            has(Vendor::Intel),
            "no Intel GPU was found; if there is one, install its driver, and under WSL pass --python",
        ),
        Backend::TorchDirectMl => {
            (wsl || (cfg!(windows) && !gpus.is_empty()), "it needs a DirectX 12 GPU, under Windows or WSL")
        }
        Backend::WgpuDx12 => (cfg!(windows), "it needs Windows"),
        Backend::WgpuVulkan => (!mac, "macOS has no Vulkan; use wgpu:metal"),
        _ => (true, ""),
    };
    (!possible).then_some(why)
}

/// The backends that this host may have.
pub fn candidates() -> Vec<Backend> {
    let gpus = faultline_meter::gpus();
    Backend::ALL.iter().copied().filter(|&backend| impossible_with(backend, &gpus).is_none()).collect()
}

impl Runner {
    /// Starts a backend once, to learn of its devices.
    pub fn targets(&mut self, backend: Backend) -> Result<Result<Vec<Target>, Missing>, RunError> {
        let found = match self.blank(backend) {
            Ok(mut target) => match self.lay_over(&mut target, &[])? {
                Ok(()) => self.probe_all(target)?,
                Err(why) => Err(why),
            },
            Err(why) => Err(why),
        };
        let is_unread = |target: &Target| {
            !target.device.host_memory && !target.device.counters.contains(&Counter::DriverDedicated)
        };
        if found.iter().flatten().any(is_unread)
            && let Some(why) = faultline_meter::why_no_gpu_figure()
        {
            self.progress.note(&format!("{backend}: {why}"));
        }
        Ok(found.map_err(|why| Missing { backend, why: self.scrubber.clean(&why) }))
    }

    fn blank(&self, backend: Backend) -> Result<Target, String> {
        let torch = backend.framework() == Framework::Torch;
        let own = self.options.python.as_deref().filter(|_| torch).and_then(Python::own);
        // The user's own torch may know of a device that the OS does not list.
        if let Some(why) = impossible(backend).filter(|_| own.is_none()) {
            return Err(why.into());
        }
        let mut target = Target {
            device: Device::new(backend, String::new()),
            adapter: None,
            python: own,
            overlays: Vec::new(),
            chosen: 0,
            packages: Vec::new(),
            preload: Vec::new(),
            newest_packages: false,
        };
        if torch && target.python.is_none() {
            let wheels = Wheels::serving(backend).ok_or("no wheels are known for it; pass --python")?;
            target.python =
                Some(self.envs.torch(wheels, &self.options.pins).map_err(|error| error.to_string())?);
        }
        Ok(target)
    }

    /// wgpu's hardware adapters, or its software ones if there is no other, or those that were named.
    fn probe_all(&mut self, blank: Target) -> Result<Result<Vec<Target>, String>, RunError> {
        let (first, mut adapters) = self.probe(blank.clone())?;
        if adapters.is_empty() {
            return Ok(first.map(|target| vec![target]));
        }
        adapters.dedup();
        let hardware = adapters.iter().any(|(_, software)| !software);
        let wanted = self.options.adapter.as_ref().map(|part| part.to_lowercase());
        let chosen = |(name, software): &&(String, bool)| match wanted.as_deref() {
            Some("all") => true,
            Some(part) => name.to_lowercase().contains(part),
            None => !(hardware && *software),
        };
        let names: Vec<&str> = adapters.iter().map(|(name, _)| &**name).collect();
        let (mut targets, mut why) = (
            Vec::new(),
            format!("no adapter has that in its name; --adapter can be a part of: {}", names.join("; ")),
        );
        for (name, _) in adapters.iter().filter(chosen) {
            let target = Target { adapter: Some(name.clone()), ..blank.clone() };
            let known = first.as_ref().ok().filter(|first| first.device.name == *name);
            match known.map_or_else(
                || self.probe(target.clone()).map(|probed| probed.0),
                |first| Ok(Ok(Target { device: first.device.clone(), ..target.clone() })),
            )? {
                Ok(target) => targets.push(target),
                Err(failure) => {
                    self.progress.note(&format!("{name}: {failure}"));
                    why = failure;
                }
            }
        }
        Ok(if targets.is_empty() { Err(why) } else { Ok(targets) })
    }

    pub(crate) fn probe(&mut self, target: Target) -> Result<Probed, RunError> {
        let folder = self.folder()?;
        let (job, limits) = (
            Job::new(target.device.backend, Task::Probe, folder.path().into()),
            Limits::new(&self.options, None, None),
        );
        let seen = self.attempt(&target, job, &BTreeMap::new(), true, limits)?;
        let probed = match (&seen.ending, &seen.device) {
            (Ending::Finished, Some(device)) => {
                Ok(Target { device: complete(device.clone(), &seen), ..target })
            }
            (Ending::Failed(failure), _) => Err(failure.to_string()),
            (Ending::OverHost, _) => Err(format!("it needs more memory to start; {}", limits.host_words())),
            (Ending::Died(exit), _) => Err(format!(
                "its worker ended as it started, with {exit}: {}",
                seen.last_words().unwrap_or("it said nothing".into())
            )),
            _ => Err("its worker hung as it started; check the driver".into()),
        };
        Ok((probed, seen.adapters))
    }
}

/// The target or why there is none, and the adapters that the worker saw.
type Probed = (Result<Target, String>, Vec<(String, bool)>);

/// Adds what the OS knows to a worker's description of its device.
fn complete(mut device: Device, seen: &Observed) -> Device {
    if device.name.is_empty() {
        device.name = faultline_meter::fingerprint().cpu;
    }
    device.counters =
        seen.baseline.keys().copied().filter(|&counter| counter != Counter::LiveTensors).collect();
    let gpus = faultline_meter::gpus();
    let gpu = gpus
        .iter()
        .find(|gpu| gpu.is(&device.name, seen.pci.as_deref()))
        .or(gpus.first().filter(|_| cfg!(target_os = "macos")));
    if let Some(gpu) = gpu.filter(|_| !device.host_memory) {
        device.driver = device.driver.or(gpu.driver.clone());
        device.capacity_bytes = device.capacity_bytes.or(gpu.capacity);
    }
    device
}
