//! A job of many programs.

use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::time::Instant;

use faultline_program::Program;
use faultline_protocol::{Event, Failure, answers};

use crate::interpret::Machine;
use crate::{Engine, send};

pub fn run<'a, E: Engine>(
    mut machine: Machine<'a, E>,
    programs: &'a [Program],
    folder: &Path,
) -> Result<(), Failure> {
    let unsaved = |cause| Failure::Unavailable(format!("cannot save a tensor: {cause}"));
    let mut file = File::create(folder.join(answers::FILE)).map_err(unsaved)?;
    let mut due = Instant::now();
    for (index, program) in programs.iter().enumerate() {
        if Instant::now() >= due {
            send(&Event::Step { at: vec![index] });
            due = Instant::now() + answers::BEAT;
        }
        let answer = panic::catch_unwind(AssertUnwindSafe(|| machine.answer(&program.steps))).unwrap_or_else(
            |panic| {
                let words = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                Err(Failure::Panicked(words.unwrap_or_default().into()))
            },
        );
        if let Err(lost @ Failure::Lost(_)) = answer {
            return Err(lost);
        }
        answers::write(&mut file, &answer).map_err(unsaved)?;
    }
    Ok(())
}
