//! Follows one worker: takes its events, meters it from outside, and ends it at a limit.

use std::path::Path;
use std::time::{Duration, Instant};

use faultline_meter::{DriverMeter, process_memory};
use faultline_process::{Child, Exit, Received};
use faultline_program::Mark;
use faultline_protocol::{Event, Failure, Job, Task};
use faultline_record::{Bytes, Counter, Counters};

use crate::launch::await_exit;
use crate::limits::Limits;
use crate::observed::{Ending, MOST_EVENTS, Observed};

/// The kernel keeps the peak, so polling only has to be quick enough to protect the host.
const POLL: Duration = Duration::from_millis(10);
/// Each poll disturbs timed work, so that is polled less, while it is too far from a limit to reach it meanwhile.
const TIMED_POLL: Duration = Duration::from_millis(100);
const FAR: Bytes = Bytes::mib(2048);
/// For what costs a millisecond or more: the GPU drivers' counters, and the process table.
const SLOW_POLL: Duration = Duration::from_millis(200);
/// Anything longer is a library's own output.
const LONGEST_EVENT: usize = 16 << 10;
/// Of the events that bring a name.
const MOST_NAMES: usize = 1000;
/// Of an event that comes in a file.
const LONGEST_FILE: u64 = 64 << 20;
const LEAVING: Duration = Duration::from_secs(10);

pub enum Link<'a> {
    Own(&'a mut Child),
    /// The worker is a child of this fork server.
    Forked(&'a mut Child),
}

struct Supervisor<'a> {
    child: &'a mut Child,
    forked: bool,
    script: bool,
    folder: &'a Path,
    limits: Limits,
    observed: Observed,
    pid: Option<u32>,
    /// What a script has started counts toward its memory.
    descendants: Vec<u32>,
    driver: Option<DriverMeter>,
    start: Instant,
    ready: Option<Instant>,
    /// The last event was a lap, so the next may well be one.
    timing: bool,
    /// A script has said that it is at its end.
    finished: bool,
    gone: bool,
}

pub fn supervise(link: Link<'_>, job: &Job, limits: Limits) -> Observed {
    let (child, forked) = match link {
        Link::Own(child) => (child, false),
        Link::Forked(child) => (child, true),
    };
    let observed = Observed::default();
    let mut supervisor = Supervisor {
        child,
        forked,
        script: matches!(job.task, Task::Script { .. }),
        folder: &job.folder,
        limits,
        observed,
        pid: None,
        descendants: Vec::new(),
        driver: None,
        start: Instant::now(),
        ready: None,
        timing: false,
        finished: false,
        gone: false,
    };
    let ending = supervisor.follow();
    if matches!(ending, Ending::OverBudget | Ending::OverCap(_)) {
        // So that the series shows how it ended.
        let millis = supervisor.ready.map_or(0, |ready| ready.elapsed().as_millis() as u64);
        supervisor.observed.sample(millis, Mark::End, [(Counter::ProcessResident, supervisor.peak())].into());
    }
    supervisor.end();
    let peaks =
        supervisor.observed.measured.clone().unwrap_or(std::mem::take(&mut supervisor.observed.peaks));
    Observed { ending, peaks, errors: supervisor.child.take_errors(), ..supervisor.observed }
}

impl Supervisor<'_> {
    fn follow(&mut self) -> Ending {
        let start = self.start;
        let (mut heard, mut polled, mut polled_slowly) = (start, start, start);
        loop {
            let poll = if self.timing && self.is_far_from_limits() { TIMED_POLL } else { POLL };
            let ending = match self.child.receive(poll) {
                Received::Line(line) if line.len() > LONGEST_EVENT => None,
                Received::Line(line) => serde_json::from_str(&line).ok().and_then(|event| {
                    let ending = self.take(event);
                    heard = Instant::now();
                    ending
                }),
                Received::Silence => None,
                Received::Ended(exit) => Some(self.exited(exit)),
            };
            if let Some(ending) = ending {
                return ending;
            }
            if polled.elapsed() >= poll {
                let slowly = polled_slowly.elapsed() >= SLOW_POLL;
                polled = Instant::now();
                polled_slowly = if slowly { polled } else { polled_slowly };
                self.meter(slowly);
                if let Some(ending) = self.over_a_limit() {
                    return ending;
                }
            }
            if self.limits.deadline.is_some_and(|deadline| Instant::now() > deadline) {
                return Ending::OutOfTime;
            }
            let working = self.ready.is_some() || (self.script && self.pid.is_some());
            let patience = if working { self.limits.silence } else { self.limits.start_up() };
            if heard.elapsed() > patience || start.elapsed() > self.limits.whole() {
                return Ending::Hung(if heard.elapsed() > patience { patience } else { self.limits.whole() });
            }
        }
    }

    fn take(&mut self, event: Event) -> Option<Ending> {
        self.timing = matches!(event, Event::Lap(_));
        let seen = &mut self.observed;
        match event {
            Event::Hello { pid } if self.pid.is_none() => (self.pid, seen.started) = (Some(pid), true),
            Event::Adapter { name, software } if seen.adapters.len() < MOST_NAMES => {
                seen.adapters.push((name, software))
            }
            Event::Ready { device, pci } => {
                self.driver = (!device.host_memory).then(DriverMeter::new);
                (seen.device, seen.pci, self.ready) = (Some(*device), pci, Some(Instant::now()));
            }
            Event::Step { at } => seen.step = Some(at),
            Event::Lap(lap) if seen.laps.len() < MOST_EVENTS => {
                seen.first_lap.get_or_insert(self.start.elapsed());
                seen.laps.push(lap)
            }
            Event::Paced { lap, waited_ns, yardstick_ns } => {
                // A wait just before or after the lap is counted too, so the work's own CPU time is the least that it took.
                let threads = seen.device.as_ref().and_then(|own| own.threads).unwrap_or(1).max(1);
                let least = lap.wall_ns.min(lap.cpu_ns.unwrap_or(0) / u64::from(threads));
                let on_a_core = lap.wall_ns.saturating_sub(waited_ns).max(least);
                if !lap.warm_up
                    && lap.calls > 0
                    && yardstick_ns > 0
                    && on_a_core > 0
                    && seen.laps.len() < MOST_EVENTS
                {
                    let pace = on_a_core as f64 / lap.calls as f64 / yardstick_ns as f64;
                    seen.paces.entry(lap.label.clone()).or_default().push(pace);
                }
                return self.take(Event::Lap(lap));
            }
            Event::Loaded { provider, computed_in } => {
                (seen.provider, seen.computed_in) = (Some(provider), computed_in.or(seen.computed_in));
            }
            Event::Tensor { read, file } if seen.tensors.len() < MOST_EVENTS => {
                seen.tensors.push((read, file))
            }
            Event::Compared { name, file } if seen.compared.len() < MOST_EVENTS => {
                seen.compared.push((name, file))
            }
            Event::Checked(checked) if seen.checked.len() < MOST_EVENTS => seen.checked.push(*checked),
            Event::Needs { least, most } => {
                let needs = seen.needs.insert(Default::default());
                (needs.tensors, needs.least, needs.most) = (least, least, most);
            }
            Event::Attached { name, file, about } if seen.attached.len() < MOST_NAMES => {
                seen.attached.push((name, file, about))
            }
            Event::Traced { ops } => seen.traced_ops = Some(ops.saturating_add(seen.traced_ops.unwrap_or(0))),
            Event::Untraced { why, ops } if seen.untraced.len() < MOST_NAMES => {
                let count = seen.untraced.entry(why).or_default();
                *count = count.saturating_add(ops);
            }
            Event::Call { file, op } => self.child.send(&crate::assess::rule_on_call(self.folder, &file, op)),
            Event::Unjudged { why } => _ = seen.unjudged.get_or_insert(why),
            Event::Compared { .. } | Event::Tensor { .. } | Event::Checked(_) => {
                seen.unjudged.get_or_insert(format!("it has more than {MOST_EVENTS} results"));
            }
            Event::Asked { wish } => _ = seen.wishes.insert(wish),
            Event::Long { file } => {
                let path = self.folder.join(Path::new(&file).file_name()?);
                let fits = path.metadata().is_ok_and(|file| file.len() <= LONGEST_FILE);
                return match fits.then(|| serde_json::from_slice(&std::fs::read(path).ok()?).ok()).flatten() {
                    Some(Event::Long { .. }) | None => Some(Ending::Failed(Failure::Unfinished(format!(
                        "a message of the worker is unreadable, or past the limit of {}",
                        Bytes(LONGEST_FILE)
                    )))),
                    Some(event) => self.take(event),
                };
            }
            Event::Measured if seen.measured.is_none() => seen.measured = Some(seen.peaks.clone()),
            Event::Inspected { name, found } if seen.inspected.len() < MOST_NAMES => {
                _ = seen.inspected.insert(name, found)
            }
            Event::Fallback { message } => _ = seen.fallback.get_or_insert(message),
            Event::Capped { at } => seen.budget = Some(at),
            Event::Sample { mark, gauge } => {
                let mut reading = self.meter(self.driver.is_some());
                reading.extend(gauge.now);
                if let (Mark::Start, Some(allowance), Some(&resident)) =
                    (mark, self.limits.allowance, reading.get(&Counter::ProcessResident))
                {
                    self.observed.budget = Some(resident + allowance);
                }
                self.observed.raise_peaks(&gauge.peak);
                self.observed.sample(
                    self.ready.map_or(0, |ready| ready.elapsed().as_millis() as u64),
                    mark,
                    reading,
                );
                self.child.send("");
            }
            Event::Finished { failure } => return self.finished(failure),
            Event::Exited { code, signal } if self.forked => return Some(self.exited(Exit { code, signal })),
            _ => {}
        }
        None
    }

    fn finished(&mut self, failure: Option<Failure>) -> Option<Ending> {
        // The last chance to read the high-water mark, which may show a spike that no poll saw.
        self.meter(self.driver.is_some());
        let ending = self.over_budget().or(failure.map(Ending::Failed));
        // A script that says it has finished may still fail as it exits.
        if self.script && ending.is_none() {
            self.finished = true;
            self.child.send("");
            return None;
        }
        ending.or(Some(Ending::Finished))
    }

    fn exited(&mut self, exit: Exit) -> Ending {
        self.gone = true;
        match exit.code {
            Some(0) if self.finished => Ending::Finished,
            Some(0) if self.script && self.pid.is_some() => Ending::Failed(Failure::Unfinished(
                "the process left through os._exit or exec, so nothing shows that the script's work ended"
                    .into(),
            )),
            _ => self.over_budget().unwrap_or(Ending::Died(exit)),
        }
    }

    fn meter(&mut self, slowly: bool) -> Counters {
        let Some(pid) = self.pid else { return Counters::new() };
        let mut reading = Counters::new();
        if slowly && self.script {
            self.descendants = faultline_meter::descendants(pid);
        }
        if let Some(mut memory) = process_memory(pid) {
            memory.resident = self
                .descendants
                .iter()
                .filter_map(|&pid| process_memory(pid))
                .fold(memory.resident, |sum, more| sum + more.resident);
            self.observed.raise_peaks(&[(Counter::ProcessResident, memory.peak)].into());
            reading = memory.counters();
        }
        if let Some(driver) = self.driver.as_mut().filter(|_| slowly) {
            reading.extend(driver.read(pid));
        }
        self.observed.raise_peaks(&reading);
        reading
    }

    fn peak(&self) -> Bytes {
        self.observed.peaks.get(&Counter::ProcessResident).copied().unwrap_or_default()
    }

    /// What a driver takes from the system for a GPU is the host's memory too.
    fn taken(&self) -> Bytes {
        self.peak().max(self.observed.peaks.get(&Counter::DriverShared).copied().unwrap_or_default())
    }

    fn is_far_from_limits(&self) -> bool {
        self.limits.allowance.is_none() && self.taken() + FAR < self.limits.cap.min(self.limits.host)
    }

    fn over_budget(&self) -> Option<Ending> {
        self.limits
            .allowance
            .and(self.observed.budget)
            .filter(|&budget| self.peak() > budget)
            .map(|_| Ending::OverBudget)
    }

    fn over_a_limit(&self) -> Option<Ending> {
        let over_cap = (self.peak() > self.limits.cap).then_some(Ending::OverCap(self.limits.cap));
        self.over_budget().or(over_cap).or((self.taken() > self.limits.host).then_some(Ending::OverHost))
    }

    /// Leaves no process of this job, and a fork server only if it is ready for the next.
    fn end(&mut self) {
        let Some(pid) = self.pid.filter(|_| self.forked) else { return self.child.kill() };
        if self.script && !self.gone {
            self.descendants = faultline_meter::descendants(pid);
        }
        self.descendants
            .iter()
            .filter(|&&pid| process_memory(pid).is_some())
            .for_each(|&pid| faultline_process::kill_process(pid));
        if !self.gone {
            faultline_process::kill_process(pid);
            if !await_exit(self.child, LEAVING) {
                self.child.kill();
            }
        }
    }
}
