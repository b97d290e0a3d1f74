//! Which devices there are, and how to start a worker on each.

use std::collections::BTreeMap;

use faultline_adapters::{Adapter, Host};
use faultline_envs::{Envs, Pin, Python, Version};
use faultline_protocol::{Job, Task};
use faultline_record::{Backend, Counter, Device, UnknownName};

use crate::limits::Limits;
use crate::observed::{Ending, Observed};
use crate::{RunError, Runner, Target};

/// A backend that does not start: why, and the way to get it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Missing {
    pub backend: Backend,
    pub why: String,
}

const NO_ADAPTER: &str = "this build of faultline has no adapter for it";

/// Why this host cannot have a backend. It is asked first, so that no gigabytes are fetched in vain.
pub fn impossible(backend: Backend) -> Option<&'static str> {
    adapter_of(backend).map_or_else(Some, |adapter| adapter.impossible(backend, &Host::this()))
}

fn adapter_of(backend: Backend) -> Result<&'static dyn Adapter, &'static str> {
    faultline_adapters::of(backend.framework())
        .filter(|adapter| adapter.takes_plug_ins() || adapter.backends().contains(&backend))
        .ok_or(NO_ADAPTER)
}

/// The backends that this host may have, of those that run without being named.
pub fn candidates() -> Vec<Backend> {
    let host = &Host::this();
    let possible = |&adapter: &&'static dyn Adapter| {
        adapter.backends().into_iter().filter(move |&backend| adapter.impossible(backend, host).is_none())
    };
    faultline_adapters::ALL
        .iter()
        .filter(|adapter| !adapter.runs_only_when_named())
        .flat_map(possible)
        .collect()
}

impl Runner {
    /// Starts a backend once, to learn of its devices.
    pub fn targets(&mut self, backend: Backend) -> Result<Result<Vec<Target>, Missing>, RunError> {
        if let Some(why) = self.lacks_plug_in(backend) {
            return Err(RunError::Usage(why));
        }
        let found = match self.blank(backend) {
            Ok(mut target) => match self.lay_over(&mut target, &[])? {
                Ok(()) => self.probe_all(target)?,
                Err(why) => Err(why),
            },
            Err(why) => Err(why),
        };
        let is_unread = |target: &Target| {
            !target.device.host_memory
                && !target.device.software
                && !target.device.counters.contains(&Counter::DriverDedicated)
        };
        if found.iter().flatten().any(is_unread)
            && let Some(why) = faultline_meter::why_no_gpu_figure()
        {
            self.progress.note(&format!("{backend}: {why}"));
        }
        Ok(found.map_err(|why| Missing { backend, why: self.scrubber.clean(&why) }))
    }

    /// The package whose releases are searched, unless it chooses the environment itself.
    pub(crate) fn searched_overlay(&self) -> Option<String> {
        let is_base =
            |package: &String| Envs::is_base(&Pin { package: package.clone(), version: Version::new([0]) });
        self.options.searched.clone().filter(|package| !is_base(package))
    }

    /// Why nothing need be installed to see that a device is not there: no package could bring it.
    pub(crate) fn lacks_plug_in(&self, backend: Backend) -> Option<String> {
        let may_bring = self.options.python.is_some()
            || self.searched_overlay().is_some()
            || !self.options.pins.iter().all(Envs::is_base);
        (faultline_adapters::is_plug_in(backend) && !may_bring).then(|| {
            let own = faultline_adapters::listed().into_iter().filter(|own| own.framework() == backend.framework());
            format!(
                "{}. If a plug-in brings that device, name it with --with PKG==VER, or pass a --python that has it",
                UnknownName::new("backend", &backend.to_string(), own)
            )
        })
    }

    fn blank(&self, backend: Backend) -> Result<Target, String> {
        let adapter = adapter_of(backend)?;
        let own = adapter.python().and(self.options.python.as_deref()).and_then(Python::own);
        // The user's own environment may know of a device that the OS does not list.
        if let Some(why) = impossible(backend).filter(|_| own.is_none()) {
            return Err(why.into());
        }
        let python = adapter.python().map(|worker| {
            own.map_or_else(|| worker.environment(backend, &self.envs, &self.options.pins), Ok)
        });
        let mut target = Target {
            device: Device::new(backend, String::new()),
            adapter,
            gpu: None,
            python: python.transpose().map_err(|error| error.to_string())?,
            overlays: Vec::new(),
            chosen: 0,
            packages: Vec::new(),
            preload: Vec::new(),
            newest_packages: false,
            own: Default::default(),
        };
        self.install(&mut target, &self.options.code).map(|()| target)
    }

    /// The hardware GPUs that the worker offers, or its software ones if there is no other, or those that were named.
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
            let target = Target { gpu: Some(name.clone()), ..blank.clone() };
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
            (Ending::OutOfTime, _) => {
                Err("it did not start within the budget: it is slow, or its driver hangs".into())
            }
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
