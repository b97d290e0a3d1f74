use faultline_program::{DType, Mark, Op};
use faultline_record::{Bytes, Counters, Device};
use serde::{Deserialize, Serialize};

/// Why a worker stopped early, in the framework's own words.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "kind", content = "message", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Failure {
    /// The device or a package is missing. The message says how to get it.
    #[error("{0}")]
    Unavailable(String),
    /// The framework lacks the op, the form or the dtype.
    #[error("{0}")]
    Unsupported(String),
    /// Past a limit that the device declares.
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Oom(String),
    #[error("the device was lost: {0}")]
    Lost(String),
    #[error("{0}")]
    Error(String),
    /// In one of many programs, where the worker goes on with the next.
    #[error("panicked: {0}")]
    Panicked(String),
    /// A script lacks a module, a file or an argument, or has a slip of its own.
    #[error("{0}")]
    Setup(String),
    /// A script ended well, but left work undone.
    #[error("{0}")]
    Unfinished(String),
}

/// What a script may ask of its cell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Wish {
    Device,
    Dtype,
    Models,
}

/// The framework's own view of its memory.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gauge {
    pub now: Counters,
    pub peak: Counters,
}

/// One timing sample: `calls` iterations, from one synchronisation to the next.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lap {
    pub label: String,
    pub warm_up: bool,
    pub calls: u64,
    pub wall_ns: u64,
    pub cpu_ns: Option<u64>,
}

/// A result of a program that is not portable, with what the worker has found to judge it by.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Checked {
    pub name: String,
    /// The operator that gave it, and its line in the case file.
    pub call: String,
    pub line: Option<usize>,
    /// As for [`Event::Call`]. Without it, `doubt` says why the result has no reference.
    pub file: Option<String>,
    pub op: Option<Op>,
    pub reference: String,
    /// Why a result that differs from its reference may be right all the same.
    pub doubt: Option<String>,
    pub values: u64,
    /// It is no input that is read only to see that it is unchanged.
    pub is_result: bool,
    /// Where every right run has it: after which of the flattened steps, in which variable, as its how-manieth tensor.
    pub place: Option<(usize, String, usize)>,
}

/// Workers report facts. They never judge.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The process that does the work, which a launcher or a fork server may have started.
    Hello {
        pid: u32,
    },
    /// Sent by a wgpu worker before it opens one of them.
    Adapter {
        name: String,
        software: bool,
    },
    Ready {
        device: Box<Device>,
        pci: Option<String>,
    },
    /// The step at these indices is about to run.
    Step {
        at: Vec<usize>,
    },
    Lap(Lap),
    Sample {
        mark: Mark,
        gauge: Gauge,
    },
    /// The `read`th read step as written, counted from 0, saved this file in the job's folder.
    Tensor {
        read: usize,
        file: String,
    },
    /// A script saved the tensors `actual` and `truth` in this file of the job's folder, and perhaps `honest`
    /// and `conventions`. An empty one, `whole_model`, marks them as a model's result.
    Compared {
        name: String,
        file: String,
    },
    /// A traced call, in a file as for `Compared`; or with `op`, as `actual` and the arguments `0`, `1` and so on.
    /// The worker waits for a line: `right`, `unchecked` and a reason, or `wrong`, which `doubtful` or `nonfinite`
    /// may follow. In the last case, the file of an `op` then holds its `truth` and `honest`.
    Call {
        file: String,
        op: Option<Op>,
    },
    /// So many traced calls could not be checked, for this reason.
    Untraced {
        why: String,
        ops: u64,
    },
    /// A script asked for a check that could not be made.
    Unjudged {
        why: String,
    },
    Asked {
        wish: Wish,
    },
    /// The event is too long for a line, and is in this file of the job's folder.
    Long {
        file: String,
    },
    /// A script wrote this file in the job's folder. With `about`, it is kept only if the tensor
    /// of that name is the one found wrong.
    Attached {
        name: String,
        file: String,
        about: Option<String>,
    },
    /// What a script does from here on is checking, and is no part of its memory figures.
    Measured,
    /// A script has checked this many ops of a model one by one.
    Traced {
        ops: u64,
    },
    /// The dtype and layout of a tensor, such as `f32 contiguous` or `f16 strided`.
    Inspected {
        name: String,
        found: String,
    },
    /// No worker sends it: a workaround that gave nothing back shows in the samples.
    NoCache,
    Fallback {
        message: String,
    },
    Capped {
        at: Bytes,
    },
    Finished {
        failure: Option<Failure>,
    },
    /// No worker sends it: a fork server that cannot fork exits.
    CannotFork,
    /// From a fork server: its child is gone.
    Exited {
        code: Option<i32>,
        signal: Option<i32>,
    },
    Checked(Box<Checked>),
    /// By meta tensors: the bytes of a program's largest result, and of all of them.
    Needs {
        least: u64,
        most: u64,
    },
    /// A lap, with how long its threads waited for a core, and the time that the yardstick took after it.
    Paced {
        lap: Lap,
        waited_ns: u64,
        yardstick_ns: u64,
    },
    /// A runtime has taken a graph. `computed_in` is there if that is not the graph's own dtype.
    Loaded {
        provider: String,
        computed_in: Option<DType>,
    },
}
