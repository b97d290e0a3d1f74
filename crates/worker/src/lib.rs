//! The half of a Rust worker that no framework changes: the steps, the clock and the protocol.

mod batch;
mod heap;
mod interpret;
mod link;
mod own_code;
mod timing;
mod yardstick;

use std::io;

use faultline_program::{Call, DType, HostTensor, View};
use faultline_protocol::{Event, Failure, Job, Task, tensors};
use faultline_record::{Counters, Device};

pub use heap::trim_heap;
pub use link::send;

/// A framework with an open device.
pub trait Engine: Sized {
    type Tensor: Clone;

    fn open(job: &Job) -> Result<Self, Failure>;

    fn describe(&self) -> Device;

    /// The device's PCI address, by which the OS knows it.
    fn pci(&self) -> Option<String> {
        None
    }

    fn upload(&mut self, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self::Tensor, Failure>;

    /// With no `value`, a tensor that need not be initialised.
    fn full(&mut self, dtype: DType, shape: &[usize], value: Option<f32>) -> Result<Self::Tensor, Failure>;

    fn view(&self, tensor: &Self::Tensor, view: &View) -> Result<Self::Tensor, Failure>;

    /// Calls the framework's own op. `target` is the tensor that an overwriting form writes.
    fn call(
        &mut self,
        call: &Call,
        args: &[&Self::Tensor],
        target: Option<&Self::Tensor>,
    ) -> Result<Self::Tensor, Failure>;

    fn download(&mut self, tensor: &Self::Tensor) -> Result<HostTensor, Failure>;

    /// The dtype, the element count, and whether the tensor is contiguous.
    fn facts(&self, tensor: &Self::Tensor) -> (DType, usize, bool);

    fn synchronize(&mut self) -> Result<(), Failure>;

    /// Returns `false` if the framework has no way to.
    fn empty_cache(&mut self) -> Result<bool, Failure>;

    fn counters(&self) -> Counters {
        Counters::new()
    }
}

/// Runs the job, and reports on standard output.
pub fn serve<E: Engine>(job: &Job) -> io::Result<()> {
    own_code::make_resident();
    let link = link::Link::open();
    send(&Event::Hello { pid: std::process::id() });
    let streams = match &job.task {
        Task::Program { streams, .. } | Task::Programs { streams, .. } => tensors::load(streams)?,
        _ => Default::default(),
    };
    let work = |engine: E| {
        send(&Event::Ready { device: Box::new(engine.describe()), pci: engine.pci() });
        let mut machine = interpret::Machine::new(engine, &streams, &job.folder, &link);
        match &job.task {
            Task::Program { program, .. } => machine.run(&program.steps),
            Task::Programs { programs, .. } => batch::run(machine, programs, &job.folder),
            Task::Probe => machine.run(&[]),
            _ => Err(Failure::Unsupported("scripts run on torch backends only".into())),
        }
    };
    link.send_and_wait(&Event::Finished { failure: E::open(job).and_then(work).err() });
    Ok(())
}
