//! How much time and memory a worker gets.

use std::time::{Duration, Instant};

use faultline_program::Estimate;
use faultline_record::{Bytes, Device, Profile};

use crate::Options;

/// A framework and its libraries, before any tensor.
const START_UP: Bytes = Bytes::mib(2048);
const SMALLEST_CAP: Bytes = Bytes::mib(4096);
const SHARE_OF_AVAILABLE: f64 = 0.75;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The longest silence once the worker has started.
    pub silence: Duration,
    /// What the host can spare. Work that needs more cannot be judged here.
    pub host: Bytes,
    /// Far more than the work needs: to pass it is to be out of memory.
    pub cap: Bytes,
    /// How far resident memory may rise above its level at the start.
    pub allowance: Option<Bytes>,
    /// When it is ended, however well it is doing.
    pub deadline: Option<Instant>,
}

impl Limits {
    pub const LONG_SILENCE: Duration = Duration::from_secs(1800);

    /// `estimate` is absent for a script, whose needs are unknown.
    pub fn new(options: &Options, device: Option<&Device>, estimate: Option<Estimate>) -> Self {
        let spare = faultline_meter::available_memory()
            .map_or(SMALLEST_CAP, |available| available.times(SHARE_OF_AVAILABLE));
        // A Mac's GPU memory is the host's. It swaps up to Metal's limit, and the MPS report needs it to.
        let unified = device.and_then(|device| device.capacity_bytes).filter(|_| cfg!(target_os = "macos"));
        let host =
            options.max_memory.unwrap_or(unified.map_or(spare, |capacity| spare.max(capacity + START_UP)));
        let cap = estimate
            .map_or(Bytes(u64::MAX), |estimate| SMALLEST_CAP.max(Bytes(estimate.most).times(3.0) + START_UP));
        let silence = options.timeout.unwrap_or(if options.profile == Profile::Full {
            Self::LONG_SILENCE
        } else {
            Duration::from_secs(120)
        });
        Self { silence, host, cap, allowance: None, deadline: options.deadline }
    }

    /// The first import of torch compiles it.
    pub fn start_up(&self) -> Duration {
        self.silence.max(Duration::from_secs(180))
    }

    /// For a worker that keeps reporting and never ends.
    pub fn whole(&self) -> Duration {
        self.start_up().saturating_add(self.silence.saturating_mul(20))
    }

    /// Why the work cannot fit, if it cannot.
    pub fn refuse(&self, device: &Device, estimate: Estimate) -> Option<String> {
        let needed = Bytes(estimate.least);
        match device.capacity_bytes {
            Some(capacity) if needed > capacity => {
                Some(format!("it needs {needed}, and the device has {capacity}"))
            }
            _ if device.host_memory && needed > self.host => {
                Some(format!("it needs {needed}; {}", self.host_words()))
            }
            _ => None,
        }
    }

    pub fn host_words(&self) -> String {
        format!("a worker may take {} here, which --max-memory changes", self.host)
    }
}
