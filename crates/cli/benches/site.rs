//! `site` on 20 machines and 200 scenarios, after 37 nights and after 365, made from a real run.
//! `cargo xtask bench site`

mod support;

use std::fs;
use std::path::Path;
use std::process::Command;

use faultline_record::{Bytes, Case, Cell, Line, Role, Run};
use faultline_report::history::History;
use jiff::{SignedDuration, Timestamp};

const MACHINES: usize = 20;
const SCENARIOS: usize = 200;
const NIGHTS: [usize; 2] = [37, 365];

/// The run, and one cell of each of its scenarios with the trigger that decided it, without samples.
fn model() -> (Run, Vec<(Case, Cell)>) {
    let mut committed = History::load(concat!(env!("CARGO_MANIFEST_DIR"), "/../../results").as_ref());
    let mut rows = committed.latest(Timestamp::MIN).rows;
    rows.retain(|row| row.lead().is_some_and(|lead| lead.role == Role::Trigger && lead.outcome.ran()));
    rows.dedup_by(|a, b| a.cell.scenario == b.cell.scenario);
    let cell = |row: &faultline_report::Row| {
        let (mut case, mut cell) = (row.lead().unwrap().clone(), row.cell.clone());
        (case.timings, case.memory, case.attachments) = (Vec::new(), None, Vec::new());
        cell.claims.retain(|claim| claim.claim == case.claim);
        (case, cell)
    };
    ((*rows[0].run).clone(), rows.iter().map(cell).collect())
}

/// Each machine has a device of its own. The framework has a new release every month, and each
/// scenario gets a fifth slower on each machine in some night.
fn record(results: &Path, (run, cells): &(Run, Vec<(Case, Cell)>), machine: usize, ago: usize) -> usize {
    let (mut run, device) = (run.clone(), format!("Vendor Graphics {machine}000 XT"));
    (run.id, run.machine) = (format!("run-{ago}"), format!("machine-{machine}"));
    run.started = Timestamp::now() - SignedDuration::from_hours(24 * ago as i64 + 1);
    run.fingerprint.devices.iter_mut().for_each(|own| own.name = device.clone());
    let file = results.join(format!("{}-{}.jsonl", run.machine, run.id));
    let mut lines = vec![Line::Run(Box::new(run))];
    for (index, (mut case, mut cell)) in cells.iter().cloned().cycle().take(SCENARIOS).enumerate() {
        if index >= cells.len() {
            cell.scenario += &format!("-{index}");
        }
        (case.scenario, case.program_hash) = (cell.scenario.clone(), format!("{index:016}"));
        (case.device, cell.device) = (Some(device.clone()), Some(device.clone()));
        case.packages.insert(case.backend.framework().to_string(), format!("3.{}.0", 12 - ago / 30));
        let level = if ago < (index * 7 + machine * 31) % 365 { 0.8 } else { 1.0 };
        case.its_per_sec =
            case.its_per_sec.map(|its| its * level * (1.0 + 0.01 * ((ago + index) as f64).sin()));
        lines.extend([Line::Case(Box::new(case)), Line::Verdict(Box::new(cell))]);
    }
    let text = String::from_iter(lines.iter().map(|line| line.to_json() + "\n"));
    fs::write(file, &text).unwrap();
    text.len()
}

fn main() {
    let (model, folder) = (model(), tempfile::tempdir().unwrap());
    let (results, site) = (folder.path().join("results"), folder.path().join("site"));
    fs::create_dir(&results).unwrap();
    let (mut recorded, mut bytes) = (0, 0);
    for nights in NIGHTS {
        for ago in recorded..nights {
            bytes += (0..MACHINES).map(|machine| record(&results, &model, machine, ago)).sum::<usize>();
        }
        recorded = nights;
        let (seconds, peak) = support::measure(
            Command::new(support::FAULTLINE)
                .args(["site", "--results"])
                .arg(&results)
                .arg("--out")
                .arg(&site),
        );
        let size = |name: &str| fs::metadata(site.join(name)).unwrap().len();
        let front: u64 = ["index.html", "style.css", "site.js"].map(size).iter().sum();
        let pages = fs::read_dir(&site).unwrap().map(|file| file.unwrap().metadata().unwrap().len());
        println!(
            "{nights} nights ({}): {seconds:.1} s, {peak}; the front page with its style and script {} KB, all pages {}",
            Bytes(bytes as u64),
            front / 1000,
            Bytes(pages.sum())
        );
    }
}
