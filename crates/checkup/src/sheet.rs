//! All that has been learnt of one backend so far.

use std::time::Instant;

use faultline_record::{Backend, Device, Figure, Precision, Returned};

use crate::check::Check;

/// A reported bug whose trigger failed and whose controls passed.
#[derive(Debug, Clone)]
pub struct Confirmed {
    pub scenario: String,
    /// The name of a workaround that made it right, and how many times as long that took.
    pub cure: Option<(String, Option<f64>)>,
}

#[derive(Debug, Clone)]
pub struct Sheet {
    pub backend: Backend,
    pub device: Option<Device>,
    /// Why it did not start.
    pub missing: Option<String>,
    pub started: Option<Instant>,
    pub ended: Option<Instant>,
    pub checks: Vec<Check>,
    /// How many known bugs of the device's family have no check.
    pub left_out: usize,
    pub confirmed: Vec<Confirmed>,
    pub figures: Vec<Figure>,
    pub memory: Option<Returned>,
    /// Each dtype that the runtime says it computed in another, with that one.
    pub computed_in: Vec<(Precision, Precision)>,
}

impl Sheet {
    pub fn new(backend: Backend) -> Self {
        Self {
            backend,
            device: None,
            missing: None,
            started: None,
            ended: None,
            checks: Vec::new(),
            left_out: 0,
            confirmed: Vec::new(),
            figures: Vec::new(),
            memory: None,
            computed_in: Vec::new(),
        }
    }

    pub fn confirmed(&self, scenario: &str) -> Option<&Confirmed> {
        self.confirmed.iter().find(|own| own.scenario == scenario)
    }
}
