use std::rc::Rc;
use std::time::Instant;

use anyhow::anyhow;
use faultline_record::{GateVerdict, Line, Writer};
use faultline_report::formats::gate;

use crate::args::{Backends, DTypes, Readable, Stack};
use crate::followed::Recording;
use crate::progress::Display;
use crate::revisions::{self, Comparing};
use crate::status::Status;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "It runs the head's checks on copies of both revisions, and leaves your checkout as it is. It exits \
    with 1 on a regression, with 3 if it could not judge, and otherwise with 0.\n\nExamples:\n  \
    faultline gate --base main\n  faultline gate --base origin/main --slower 5 --format markdown\n  \
    faultline gate --base v1.2 --head v1.3 picture"
)]
pub struct Args {
    /// A check's name, file or folder [default: all of the project's]
    #[arg(value_name = "SCENARIO")]
    filters: Vec<String>,
    /// The commit, branch or tag to compare with
    #[arg(long, value_name = "REF")]
    base: String,
    /// The one to judge [default: the working tree, with its uncommitted changes]
    #[arg(long, value_name = "REF")]
    head: Option<String>,
    #[command(flatten)]
    comparing: Comparing,
    #[command(flatten)]
    backends: Backends,
    #[command(flatten)]
    dtypes: DTypes,
    #[command(flatten)]
    stack: Stack,
    #[command(flatten)]
    recording: Recording,
    #[arg(long, value_enum, default_value = "table")]
    format: Readable,
}

pub fn main(mut args: Args) -> anyhow::Result<Status> {
    let (start, (mut request, is_recorded)) = (Instant::now(), args.recording.request()?);
    let layout = revisions::layout(&mut args.stack, &args.filters, is_recorded.then_some(&request.results))?;
    let resolve = |name: &str| layout.repository.resolve(name).map_err(|why| anyhow!(why));
    let (base, head) = (resolve(&args.base)?, args.head.as_deref().map(resolve).transpose()?);
    let dirty = head.is_none() && layout.repository.has_changes(&layout.results);
    let display = Rc::new(Display::new(false));
    let mut runner = args.comparing.open(args.stack, display.clone())?;
    let head = head.map_or_else(|| layout.working_tree(&runner), |commit| layout.commit(&runner, &commit))?;
    let (base, checks) = (layout.commit(&runner, &base)?, revisions::checks(&layout, &head, &args.filters)?);
    let targets = revisions::targets(&mut runner, &args.backends, &checks, &*display)?;
    let devices = targets.iter().map(|target| target.device.clone()).collect();
    let plan = args.comparing.plan(&layout, (checks, targets), args.dtypes.named, &*display)?;
    let earlier = revisions::checks(&layout, &base, &args.filters).unwrap_or_default();
    let earlier = Vec::from_iter(earlier.into_iter().map(|own| own.scenario.name));
    let mut found = plan.gate(&mut runner, &base, &head, &earlier)?;
    found.notes.extend(args.comparing.raised_limits(&layout.in_revision(&layout.root, &base))?);
    display.finish();
    crate::project::sign(&mut request)?;
    (request.revision, request.dirty) = (Some(head.commit.clone()), dirty);
    let run = runner.describe(&request, devices);
    (found.dirty, found.seconds) = (dirty, start.elapsed().as_millis() as f64 / 1e3);
    found.run = if is_recorded { run.id.clone() } else { String::new() };
    let line = Line::Gate(Box::new(found.clone()));
    crate::print(&match args.format {
        Readable::Table => gate::table(&found),
        Readable::Markdown => gate::markdown(&found),
        Readable::Json => line.to_json() + "\n",
    });
    if is_recorded {
        let mut writer = Writer::create(&request.results, &run)?;
        [Line::Run(Box::new(run)), line].iter().try_for_each(|line| writer.append(line))?;
        say!("results are in {}", writer.path().display());
    }
    Ok(Status::of(found.verdict == GateVerdict::Inconclusive, found.verdict == GateVerdict::Regressed))
}
