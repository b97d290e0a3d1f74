//! The faults that show in how the program's values or its process ended.

use faultline_record::{Blame, Diagnosis};

use crate::call::Recorded;
use crate::checking::{Found, backend_of};
use crate::spool::{Overflow, Spool};

/// SIGILL, SIGABRT, SIGBUS on Linux, SIGFPE, SIGBUS on macOS and SIGSEGV.
const CRASHES: [i32; 6] = [4, 6, 7, 8, 10, 11];
/// SIGHUP, SIGINT and SIGTERM.
const REQUESTS: [i32; 3] = [1, 2, 15];

/// Infinity or NaN that is no fault as far as can be told, or whose origin was not seen.
pub fn harmless_overflow(spool: &Spool<'_>) -> Option<String> {
    let first = spool.all::<Overflow>("overflow").into_iter().next()?;
    let (op, reached) = (&first.op, &first.reached);
    Some(match first.place.fault(op).source {
        _ if op.is_empty() => {
            format!(
                "NaN reaches {reached}, and no op that was followed made it. It comes from the program's data, from a kernel \
                that is not torch's, or from a time that was not followed, which a higher --budget shortens."
            )
        }
        source => format!(
            "Infinity or NaN from {op} at {} reaches {reached}. That may be harmless, so it is not called a fault.",
            source.as_deref().unwrap_or("an unknown line")
        ),
    })
}

/// The first that reached a result.
pub fn overflow(spool: &Spool<'_>) -> Option<Found> {
    let mut faults = spool.all::<Overflow>("overflow").into_iter().filter(|own| own.is_fault);
    let (first, rulings) = (faults.next()?, spool.rulings());
    let ruling =
        rulings.iter().find(|(name, _)| Some(name) == first.call.as_ref()).map(|(_, ruling)| &**ruling);
    let mut fault = first.place.fault(&first.op);
    let kernel;
    (fault.verdict, kernel) = match ruling {
        Some("right") => (Blame::ProgramFault, "The kernel is right".into()),
        Some(why) if why.starts_with("its reference would be") => {
            (Blame::ProgramFault, "The same op on the CPU in a new process gives the same".into())
        }
        Some(why) => (Blame::Inconclusive, format!("Whether the kernel is right is not known: {why}")),
        None => (Blame::Inconclusive, "This call was not checked, so its kernel may be at fault".into()),
    };
    fault.detail = format!(
        "Infinity or NaN first appears here, in {}, and reaches {}. {kernel}.",
        first.dtype, first.reached
    );
    let others = Vec::from_iter(
        faults.take(4).filter_map(|own| Some(format!("{} at {}", own.op, own.place.fault("").source?))),
    );
    fault.notes.extend((!others.is_empty()).then(|| format!("Later, also from {}.", others.join(", "))));
    Some(Found { fault, call: None })
}

/// The op in which a program that failed was stopped.
pub fn stop(spool: &Spool<'_>, ended: &Diagnosis) -> Option<Found> {
    // A shell reports its child's signal as a status.
    let signal =
        ended.signal.or(ended.exit_code.map(|code| code - 128).filter(|signal| (1..32).contains(signal)));
    if ended.exit_code == Some(0) || signal.is_some_and(|signal| REQUESTS.contains(&signal)) {
        return None;
    }
    let is_crash = signal.is_some_and(|signal| CRASHES.contains(&signal))
        || ended.exit_code.is_some_and(|code| code < 0);
    let all = spool.in_flight();
    let flight = all
        .iter()
        .find(|own| own.error.is_some())
        .or(all.first().filter(|_| is_crash || signal.is_some()))?;
    let (mut fault, recorded) = (flight.place.fault(&flight.op), Recorded::read(spool.0, &flight.call));
    let is_memory =
        |error: &String| error.to_lowercase().contains("memory") && !error.contains("illegal memory");
    (fault.verdict, fault.detail) = match (&flight.error, signal) {
        (Some(error), _) if is_memory(error) => {
            (Blame::Inconclusive, format!("It ran out of memory: {error}"))
        }
        (Some(error), _) => (
            Blame::Inconclusive,
            format!("It failed here, perhaps for an earlier op or its arguments: {error}"),
        ),
        (None, _) if is_crash && all.len() == 1 && flight.is_on_the_main_thread => {
            (Blame::BackendFault, "The process crashed while this op was running.".into())
        }
        (None, _) if is_crash => (
            Blame::Inconclusive,
            "The process crashed while this op was running on one of its threads.".into(),
        ),
        (None, _) => (
            Blame::Inconclusive,
            "The process was killed while this op was running, as it is when memory runs out.".into(),
        ),
    };
    fault.backend = recorded.as_ref().and_then(backend_of);
    let call =
        recorded.filter(|_| is_crash && flight.error.is_none()).map(|own| own.call(spool.0, &flight.call));
    Some(Found { fault, call })
}
