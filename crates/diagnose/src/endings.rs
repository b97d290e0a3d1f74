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
            format!("NaN reaches {reached}, but there was no time to see where it began. Raise --budget.")
        }
        source => format!(
            "Infinity or NaN from {op} at {} reaches {reached}. The program may mean it, or test for it.",
            source.as_deref().unwrap_or("an unknown line")
        ),
    })
}

/// The first that reached a result.
pub fn overflow(spool: &Spool<'_>) -> Option<Found> {
    let (first, rulings) = (spool.all::<Overflow>("overflow").into_iter().find(|own| own.is_fault)?, spool.rulings());
    let is_right =
        rulings.iter().any(|(name, ruling)| Some(name) == first.call.as_ref() && ruling == "right");
    let kernel = if is_right { "The kernel is right" } else { "This call itself could not be checked" };
    let mut fault = first.place.fault(&first.op);
    fault.verdict = Blame::ProgramFault;
    fault.detail = format!(
        "Finite values first become infinite or NaN here, in {}, and that reaches {}. {kernel}.",
        first.dtype, first.reached
    );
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
        (None, _) if is_crash && all.len() == 1 => {
            (Blame::BackendFault, "The process crashed while this op was running.".into())
        }
        (None, _) if is_crash => {
            (Blame::Inconclusive, "The process crashed while this op and others were running.".into())
        }
        (None, _) => (
            Blame::Inconclusive,
            "The process was killed while this op was running, as it is when memory runs out.".into(),
        ),
    };
    fault.backend = recorded.as_ref().and_then(backend_of);
    let call =
        recorded.filter(|_| fault.verdict == Blame::BackendFault).map(|own| own.call(spool.0, &flight.call));
    Some(Found { fault, call })
}
