//! How often `gate` fails the example app for each of four faults and for none, and whether `bisect --commits` finds them.
//! `cargo xtask bench gate [TRIALS] [faults] [unchanged] [bisect] [only=FAULT]`

mod support;

use std::path::Path;
use std::time::Instant;

use faultline_record::{Aspect, Gate, GateVerdict, Line, Standing};

const APP: &str = "src/studio/__init__.py";
const COMMITS: usize = 16;

/// Its name, what the gate has to say of it, and the text that it puts in the place of some other.
type Fault = (&'static str, (Aspect, &'static str), &'static str, String);

fn faults(peak: u64) -> [Fault; 4] {
    let (schedule, start) = ("self.scheduler = DDIMScheduler()", "sample = noise");
    [
        ("wrong", (Aspect::Verdict, "wrong"), "sample / 2 +", "sample / 2.05 +".into()),
        // A seventh pass beside six.
        ("slower", (Aspect::Speed, ""), start, format!("{start}\n        self.unet(sample, 0)")),
        (
            "larger",
            (Aspect::Memory, ""),
            schedule,
            format!("{schedule}\n        self.spare = torch.ones({})", peak / 5 / 4),
        ),
        (
            "leak",
            (Aspect::Verdict, "creep"),
            start,
            format!("{start}\n        vars(self).setdefault('kept', []).append(noise.repeat(32, 1, 1, 1))"),
        ),
    ]
}

fn git(app: &Path, words: &str) -> String {
    let identity = ["-c", "user.name=Studio", "-c", "user.email=studio@example.invalid"];
    duct::cmd("git", identity.into_iter().chain(words.split(' '))).dir(app).read().unwrap()
}

fn commit(app: &Path, change: impl FnOnce(String) -> String) -> String {
    std::fs::write(app.join(APP), change(std::fs::read_to_string(app.join(APP)).unwrap())).unwrap();
    git(app, "commit --quiet --all --message=change");
    git(app, "rev-parse HEAD")
}

fn faultline(app: &Path, words: &str) -> Vec<Line> {
    let command = duct::cmd(support::FAULTLINE, words.split(' ').chain(["--format=json"])).dir(app);
    let printed = command.unchecked().stderr_null().read().unwrap();
    printed.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn gate(app: &Path, base: &str, head: &str) -> Gate {
    match faultline(app, &format!("gate --base {base} --head {head}")).pop() {
        Some(Line::Gate(gate)) => *gate,
        other => panic!("{other:?}"),
    }
}

fn tell(name: &str, gates: &[Gate], is_right: impl Fn(&Gate) -> bool) {
    let seconds = faultline_judge::median(gates.iter().map(|own| own.seconds)).unwrap();
    println!(
        "{name}: right in {} of {}, in a median of {seconds:.0} s",
        gates.iter().filter(|own| is_right(own)).count(),
        gates.len()
    );
    gates
        .iter()
        .filter(|own| !is_right(own))
        .for_each(|own| println!("{}", faultline_report::formats::gate::table(own)));
}

fn main() {
    let parts = ["faults", "unchanged", "bisect"].map(|part| std::env::args().any(|word| word == part));
    let [with_faults, unchanged, bisect] = parts.map(|named| named || parts == [false; 3]);
    let only = std::env::args().find_map(|word| Some(word.strip_prefix("only=")?.to_owned()));
    let is_chosen = |name| only.as_ref().is_none_or(|only| only == name);
    let (folder, trials) = (tempfile::tempdir().unwrap(), support::argument().unwrap_or(10));
    let (example, app) = (concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/studio/."), folder.path());
    duct::cmd!("cp", "-R", example, app).run().unwrap();
    ["init --quiet", "add .", "commit --quiet --message=start"]
        .into_iter()
        .for_each(|words| _ = git(app, words));
    let base = git(app, "rev-parse HEAD");
    let peak = faultline(app, "run picture --threads 1")
        .into_iter()
        .find_map(|line| if let Line::Case(case) = line { case.peak_bytes } else { None });
    for (at, (name, (what, words), old, new)) in faults(peak.unwrap().0).into_iter().enumerate() {
        if with_faults && is_chosen(name) {
            git(app, &format!("checkout --quiet --detach {base}"));
            let head = commit(app, |text| text.replace(old, &new));
            let has_reason = |gate: &Gate| {
                gate.changes.iter().any(|own| {
                    (own.standing, own.what) == (Standing::Regressed, what) && own.detail.starts_with(words)
                })
            };
            tell(name, &Vec::from_iter((0..trials).map(|_| gate(app, &base, &head))), has_reason);
        }
        if bisect && is_chosen(name) {
            git(app, &format!("checkout --quiet --detach {base}"));
            let (culprit, start) = (3 + 3 * at, Instant::now());
            let change = |number| {
                commit(
                    app,
                    |text| if number == culprit { text.replace(old, &new) } else { text + "# A change.\n" },
                )
            };
            let commits = Vec::from_iter((0..COMMITS).map(change));
            let check = if name == "leak" { "session" } else { "picture" };
            let Some(Line::Bisect(found)) =
                faultline(app, &format!("bisect {check} --commits {base}..HEAD")).pop()
            else {
                panic!("no answer")
            };
            let is_found = matches!(&found.transitions[..], [only] if only.after == commits[culprit] && only.between.is_empty());
            println!(
                "{name}: bisect {} in {:.0} s",
                if is_found { "names it" } else { "MISSES it" },
                start.elapsed().as_secs_f64()
            );
        }
    }
    if unchanged {
        git(app, &format!("checkout --quiet --detach {base}"));
        let head = commit(app, |text| text + "# A change.\n");
        tell("unchanged", &Vec::from_iter((0..5 * trials).map(|_| gate(app, &base, &head))), |own| {
            own.verdict == GateVerdict::Passed
        });
    }
}
