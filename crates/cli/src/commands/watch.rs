use std::ffi::OsString;
use std::time::Duration;

use anyhow::Context;
use faultline_record::{Bytes, Line, Shape, Watch};
use faultline_report::formats::watch;

use crate::args::{self, Readable};
use crate::followed::{self, Recorded, Recording};
use crate::status::Status;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "The verdict goes to standard error, and with --format json or markdown to standard output. \
    The exit status is the command's, unless that is 0 and a limit that you set is passed.\n\nExamples:\n  faultline watch -- python generate.py --steps 30\n  \
    faultline watch --results results --name webui -- ./webui.sh\n  faultline watch --pid 4242 --seconds 600\n  \
    faultline watch --fail-on-leak --max-peak 6GiB -- python soak.py"
)]
pub struct Args {
    /// The program to run, and its arguments
    #[arg(
        value_name = "COMMAND",
        trailing_var_arg = true,
        required_unless_present = "pid",
        conflicts_with = "pid"
    )]
    command: Vec<OsString>,
    /// Follow this running process instead, until it ends or you press Ctrl-C
    #[arg(long, value_name = "PID")]
    pid: Option<u32>,
    /// With --pid, stop after this long
    #[arg(long, value_name = "SECONDS", value_parser = args::seconds)]
    seconds: Option<Duration>,
    /// Go inside a PyTorch program, to name the lines whose tensors pile up. That slows it down
    #[arg(long, conflicts_with = "pid")]
    inside: bool,
    /// Exit with 1 if its memory leaks or spills, and with 3 if it ran too briefly to tell
    #[arg(long)]
    fail_on_leak: bool,
    /// Exit with 1 if its memory, or its GPU's, peaks above this, such as 6GiB
    #[arg(long, value_name = "SIZE")]
    max_peak: Option<Bytes>,
    #[command(flatten)]
    recording: Recording,
    /// Its name in the results, whose runs form one history [default: one history for each command line]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    #[arg(long, value_enum, default_value = "table")]
    format: Readable,
}

/// How it failed the limits that the flags set, if it did.
fn breach(args: &Args, watch: &Watch) -> Option<(Status, String)> {
    let peak = watch.peak_bytes.max(watch.gpu_peak_bytes);
    Some(match (args.max_peak, peak) {
        (Some(limit), Some(peak)) if peak > limit => {
            (Status::News, format!("its peak of {peak} is above --max-peak {limit}"))
        }
        _ if args.fail_on_leak && matches!(watch.shape, Shape::Leak | Shape::Spill) => {
            (Status::News, format!("its memory has a {}, and --fail-on-leak is set", watch.shape))
        }
        _ if args.fail_on_leak && watch.shape == Shape::Unknown => {
            (Status::CannotRun, "it ran too briefly for --fail-on-leak to tell; let it do more work".into())
        }
        (Some(_), None) => {
            (Status::CannotRun, "its peak could not be read, so --max-peak was not checked".into())
        }
        _ => return None,
    })
}

fn fail((status, why): (Status, String)) -> Status {
    say!("error: {why}");
    status
}

fn conclude(args: &Args, mut watch: Watch, recorded: Recorded) -> anyhow::Result<()> {
    if let Some(name) = &args.name {
        (watch.name, watch.command_hash) = (name.clone(), faultline_program::digest(name.as_bytes()));
    }
    watch.run = recorded.as_ref().map(|(run, _)| run.id.clone()).unwrap_or_default();
    let line = Line::Watch(Box::new(watch.clone()));
    match args.format {
        Readable::Table => say!("\n{}", watch::table(&watch).trim_end()),
        Readable::Markdown => crate::print(&format!("\n{}", watch::markdown(&watch))),
        Readable::Json => crate::print(&(line.to_json() + "\n")),
    }
    followed::record(recorded, &line)
}

pub fn main(args: &Args) -> anyhow::Result<Status> {
    anyhow::ensure!(
        args.seconds.is_none() || args.pid.is_some(),
        "--seconds goes with --pid; a command is followed to its end"
    );
    let recorded = args.recording.open()?;
    if let Some(pid) = args.pid {
        let Some(watch) = faultline_watch::attach(pid, args.seconds) else {
            followed::discard(recorded);
            return None.context(format!(
                "there is no process {pid} whose memory you may read; check the number, and run as its user"
            ));
        };
        let breach = breach(args, &watch);
        conclude(args, watch, recorded)?;
        return Ok(breach.map_or(Status::AsExpected, fail));
    }
    let ran = match args.inside {
        true => faultline_diagnose::watch_inside(&args.command, &faultline_envs::cache_folder())
            .context("cannot write the files that go inside the program; make room in the cache")?,
        false => faultline_watch::run(&args.command),
    };
    match ran {
        Ok(watched) => {
            crate::print(if watched.open_line && args.format != Readable::Table { "\n" } else { "" });
            let breach = breach(args, &watched.watch).filter(|_| watched.status.success());
            let unrecorded = conclude(args, watched.watch, recorded).err().map(|error| error.to_string());
            let unrelayed = watched.lost_output.map(|cause| {
                format!("cannot pass on the command's output: {cause}. Make room, or send it elsewhere")
            });
            let losses: Vec<String> = unrecorded.into_iter().chain(unrelayed).collect();
            losses.iter().for_each(|loss| say!("error: {loss}"));
            // A status with which the command itself failed says more.
            if (!losses.is_empty() || crate::output::failed())
                && watched.status.code().is_none_or(|code| code == 0)
            {
                return Ok(Status::Usage);
            }
            breach.map_or_else(|| faultline_watch::exit_as(watched.status), |own| Ok(fail(own)))
        }
        Err(cause) => followed::cannot_start(&args.command[0], &cause, recorded),
    }
}
