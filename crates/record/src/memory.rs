use std::collections::BTreeMap;
use std::fmt;

use faultline_program::Mark;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::Bytes;

/// The source of a memory figure.
#[derive(
    Debug, Display, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Counter {
    /// The sizes of the program's live tensors, added up by the worker.
    LiveTensors,
    FrameworkAllocated,
    FrameworkReserved,
    /// The GPU's own memory that the driver holds for the process.
    DriverDedicated,
    /// System memory that the driver holds for the process.
    DriverShared,
    /// On macOS the physical footprint, which includes Metal buffers.
    ProcessResident,
    ProcessSwap,
}

/// One reading. A counter that is absent is unknown.
pub type Counters = BTreeMap<Counter, Bytes>;

/// Memory over time. All the lists have one entry for each point.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MemorySeries {
    /// Since the worker was ready.
    pub millis: Vec<u64>,
    /// The timed iterations finished so far.
    pub iteration: Vec<u64>,
    pub mark: Vec<Mark>,
    pub counters: BTreeMap<Counter, Vec<Option<Bytes>>>,
}

impl MemorySeries {
    pub fn push(&mut self, millis: u64, iteration: u64, mark: Mark, reading: &Counters) {
        for &counter in reading.keys() {
            self.counters.entry(counter).or_insert_with(|| vec![None; self.mark.len()]);
        }
        for (counter, values) in &mut self.counters {
            values.push(reading.get(counter).copied());
        }
        self.millis.push(millis);
        self.iteration.push(iteration);
        self.mark.push(mark);
    }

    /// The known values of a counter, each with its mark and iteration.
    pub fn points(&self, counter: Counter) -> impl Iterator<Item = (Mark, u64, Bytes)> {
        let values = self.counters.get(&counter).into_iter().flatten();
        let places = self.mark.iter().zip(&self.iteration);
        places.zip(values).filter_map(|((&mark, &iteration), &value)| Some((mark, iteration, value?)))
    }
}

/// How memory moves over many iterations.
#[derive(Debug, Display, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Shape {
    Flat,
    /// Levels off.
    Bounded,
    /// Freed, but given back only on request.
    Retention,
    /// Grows without bound, and survives emptying the cache.
    Leak,
    /// Moves into shared memory or swap, and slows down.
    Spill,
    /// Too short a series, or no counter.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Growth {
    pub shape: Shape,
    pub counter: Option<Counter>,
    /// The slope late in the run.
    pub bytes_per_iteration: Option<f64>,
    /// From the first iterations to the highest point.
    pub grown_bytes: Option<Bytes>,
    /// What emptying the cache gave back.
    pub returned_bytes: Option<Bytes>,
    /// Still held near the device's capacity once the tensors were freed.
    pub held_at_capacity: Option<Bytes>,
    /// The time of a late iteration over that of an early one.
    pub slowdown: Option<f64>,
}

impl Growth {
    pub fn unknown(counter: Option<Counter>) -> Self {
        Self {
            shape: Shape::Unknown,
            counter,
            bytes_per_iteration: None,
            grown_bytes: None,
            returned_bytes: None,
            held_at_capacity: None,
            slowdown: None,
        }
    }

    pub fn is_creep(&self) -> bool {
        matches!(self.shape, Shape::Leak | Shape::Spill) || self.held_at_capacity.is_some()
    }
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.shape, self.counter) {
            (Shape::Unknown, None) => return f.write_str("no counter shows this device's memory"),
            (Shape::Unknown, _) => return f.write_str("too short a series to judge"),
            (Shape::Bounded, _) => f.write_str("bounded cache")?,
            (shape, _) => write!(f, "{shape}")?,
        }
        if let Some(held) = self.held_at_capacity {
            write!(f, ", {held} still held after the tensors were freed, near the device's capacity")?;
        }
        if let (Some(grown), Some(slope)) = (self.grown_bytes, self.bytes_per_iteration) {
            let sign = if slope <= -512.0 { "-" } else { "" };
            write!(f, ", grew {grown}, lately {sign}{} an iteration", Bytes(slope.abs() as u64))?;
        }
        if let Some(returned) = self.returned_bytes {
            write!(f, ", emptying gave back {returned}")?;
        }
        match self.slowdown {
            Some(slowdown) => write!(f, ", late it/s {:.2}x the early", 1.0 / slowdown),
            None => Ok(()),
        }
    }
}
