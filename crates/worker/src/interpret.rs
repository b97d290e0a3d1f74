//! Runs steps on an engine.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;
use std::time::Instant;

use cpu_time::ProcessTime;
use faultline_program::{Call, Fill, HostTensor, Input, Mark, Step};
use faultline_protocol::answers::Reads;
use faultline_protocol::{Event, Failure, Gauge, Lap, tensors};
use faultline_record::{Bytes, Counter, Counters};

use crate::link::Link;
use crate::timing::Timed;
use crate::yardstick::Waits;
use crate::{Engine, send, timing};

/// A tensor, and the size of the storage that it shares with its views.
type Held<T> = (T, Rc<usize>);

pub struct Machine<'a, E: Engine> {
    tensors: HashMap<&'a str, Held<E::Tensor>>,
    engine: E,
    streams: &'a BTreeMap<String, HostTensor>,
    folder: &'a Path,
    link: &'a Link,
    reads: Vec<&'a Step>,
    warmed: HashSet<&'a str>,
    path: Vec<usize>,
    /// Inside a timed pass, where nothing is reported.
    quiet: bool,
    saved: usize,
    /// Where tensors go that are not saved one by one.
    answer: Option<Reads>,
    /// These frameworks keep no peak, so on a GPU the counters are read after each untimed step.
    watch_peak: bool,
    peak: Counters,
}

fn reads(steps: &[Step]) -> Vec<&Step> {
    steps.iter().flat_map(Step::flatten).filter(|step| matches!(step, Step::Read { .. })).collect()
}

impl<'a, E: Engine> Machine<'a, E> {
    pub fn new(
        engine: E,
        streams: &'a BTreeMap<String, HostTensor>,
        folder: &'a Path,
        link: &'a Link,
    ) -> Self {
        Self {
            watch_peak: !engine.describe().host_memory,
            engine,
            streams,
            folder,
            link,
            reads: Vec::new(),
            tensors: HashMap::new(),
            warmed: HashSet::new(),
            path: Vec::new(),
            quiet: false,
            saved: 0,
            answer: None,
            peak: Counters::new(),
        }
    }

    /// Runs a job's only program, and reports all that it does.
    pub fn run(&mut self, steps: &'a [Step]) -> Result<(), Failure> {
        self.reads = reads(steps);
        self.sample(Mark::Start)?;
        self.block(steps)?;
        self.sample(Mark::End)
    }

    /// Runs one of many programs without a word, and returns what it reads.
    pub fn answer(&mut self, steps: &'a [Step]) -> Result<Reads, Failure> {
        self.tensors.clear();
        (self.reads, self.quiet, self.answer) = (reads(steps), true, Some(Vec::new()));
        self.block(steps).map(|()| self.answer.take().unwrap_or_default())
    }

    fn block(&mut self, steps: &'a [Step]) -> Result<(), Failure> {
        if self.quiet {
            return steps.iter().try_for_each(|step| self.step(step));
        }
        for (index, step) in steps.iter().enumerate() {
            self.path.push(index);
            send(&Event::Step { at: self.path.clone() });
            self.step(step)?;
            if self.watch_peak {
                self.counters();
            }
            self.path.pop();
        }
        Ok(())
    }

    fn step(&mut self, step: &'a Step) -> Result<(), Failure> {
        match step {
            Step::Input(input) => self.input(input, &input.shape)?,
            Step::Call(call) => self.call(call)?,
            Step::View { out, of, view } => {
                let (base, storage) = &self.tensors[&**of];
                self.tensors.insert(out, (self.engine.view(base, view)?, storage.clone()));
            }
            Step::Free { names } => names.iter().for_each(|name| _ = self.tensors.remove(&**name)),
            Step::EmptyCache => _ = self.engine.empty_cache()?,
            Step::Sync => self.engine.synchronize()?,
            Step::Sample { mark } => self.sample(*mark)?,
            Step::Read { name } => self.read(step, name)?,
            Step::Inspect { name } => {
                let (dtype, _, contiguous) = self.engine.facts(&self.tensors[&**name].0);
                let found = format!("{dtype} {}", if contiguous { "contiguous" } else { "strided" });
                send(&Event::Inspected { name: name.clone(), found });
            }
            Step::Repeat { least, most, seconds, steps } => {
                let start = Instant::now();
                for _ in
                    (0..*most).take_while(|pass| pass < least || start.elapsed().as_secs_f64() < *seconds)
                {
                    self.block(steps)?;
                }
            }
            Step::Each { input, shapes, steps } => {
                for shape in shapes {
                    self.input(input, shape)?;
                    self.block(steps)?;
                }
            }
            Step::Lap { label, steps } => send(&self.lap(label, steps, 1)?.paced()),
            Step::Bench { label, seconds, steps } => self.bench(label, *seconds, steps)?,
            _ => return Err(Failure::Unsupported(format!("this worker lacks the step `{step}`"))),
        }
        Ok(())
    }

    fn bind(&mut self, name: &'a str, tensor: E::Tensor) {
        let (dtype, elements, _) = self.engine.facts(&tensor);
        self.tensors.insert(name, (tensor, Rc::new(elements * dtype.bytes())));
    }

    fn input(&mut self, input: &'a Input, shape: &[usize]) -> Result<(), Failure> {
        let tensor = match input.fill.constant() {
            Some(value) => {
                self.engine.full(input.dtype, shape, (input.fill != Fill::Empty).then_some(value))?
            }
            None => {
                let bytes = shape.iter().product::<usize>() * input.dtype.bytes();
                self.engine.upload(input.dtype, shape, &self.streams[&input.stream].bytes[..bytes])?
            }
        };
        self.bind(&input.name, tensor);
        Ok(())
    }

    fn call(&mut self, call: &'a Call) -> Result<(), Failure> {
        let args: Vec<&E::Tensor> = call.args.iter().map(|name| &self.tensors[&**name].0).collect();
        let target = call.form.overwrites().then(|| &self.tensors[&*call.out].0);
        let (dtype, _, contiguous) = self.engine.facts(args[0]);
        let result = self.engine.call(call, &args, target)?;
        if call.form.overwrites() {
            return Ok(());
        }
        if call.op.is_identity(dtype, contiguous) {
            self.tensors.insert(&call.out, (result, self.tensors[&*call.args[0]].1.clone()));
        } else {
            self.bind(&call.out, result);
        }
        Ok(())
    }

    fn read(&mut self, step: &Step, name: &String) -> Result<(), Failure> {
        let tensor = self.engine.download(&self.tensors[&**name].0)?;
        let read =
            self.reads.iter().position(|known| std::ptr::eq(*known, step)).expect("every read is listed");
        if let Some(answer) = &mut self.answer {
            answer.push((read, tensor));
            return Ok(());
        }
        let file = format!("{}.safetensors", self.saved);
        self.saved += 1;
        tensors::save(&self.folder.join(&file), [(name, &tensor)])
            .map_err(|cause| Failure::Unavailable(format!("cannot save a tensor: {cause}")))?;
        send(&Event::Tensor { read, file });
        Ok(())
    }

    fn counters(&mut self) -> Counters {
        let now = self.engine.counters();
        for (&counter, &value) in &now {
            let peak = self.peak.entry(counter).or_default();
            *peak = value.max(*peak);
        }
        now
    }

    /// Does not synchronise: in wgpu and in candle on Metal, that would empty the cache.
    fn sample(&mut self, mark: Mark) -> Result<(), Failure> {
        if mark == Mark::End {
            self.engine.synchronize()?;
        }
        let storages: HashMap<_, _> =
            self.tensors.values().map(|(_, size)| (Rc::as_ptr(size), **size as u64)).collect();
        let mut now = self.counters();
        now.insert(Counter::LiveTensors, Bytes(storages.values().sum()));
        self.link.send_and_wait(&Event::Sample { mark, gauge: Gauge { now, peak: self.peak.clone() } });
        Ok(())
    }

    fn lap(&mut self, label: &'a str, steps: &'a [Step], calls: u64) -> Result<Timed, Failure> {
        let warm_up = self.warmed.insert(label);
        let was_quiet = self.quiet;
        self.quiet |= !warm_up;
        self.engine.synchronize()?;
        let waits = Waits::now();
        let (cpu, start) = (ProcessTime::try_now().ok(), Instant::now());
        (0..calls).try_for_each(|_| self.block(steps))?;
        self.engine.synchronize()?;
        let wall_ns = start.elapsed().as_nanos() as u64;
        let cpu_ns = cpu.and_then(|cpu| cpu.try_elapsed().ok()).map(|spent| spent.as_nanos() as u64);
        self.quiet = was_quiet;
        let waited_ns = waits.longest_since();
        Ok(Timed { lap: Lap { label: label.into(), warm_up, calls, wall_ns, cpu_ns }, waited_ns })
    }

    fn bench(&mut self, label: &'a str, seconds: f64, steps: &'a [Step]) -> Result<(), Failure> {
        let time = |calls| {
            let before = timing::new_pages();
            Ok((self.lap(label, steps, calls)?, timing::new_pages().saturating_sub(before)))
        };
        timing::bench(seconds, time, |event| send(&event))
    }
}
