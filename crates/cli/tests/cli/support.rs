use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::rc::Rc;

use faultline_envs::{Envs, Wheels};
use faultline_record::{Case, Cell, Line, Profile, Verdict};
use faultline_runner::{Options, Runner, Selection, Silent, Target};
use faultline_scenario::{Claim, Scenario};

pub const FAULTLINE: &str = env!("CARGO_BIN_EXE_faultline");

pub fn words(text: &str) -> Vec<&str> {
    text.split_whitespace().collect()
}

pub fn python_folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/python").join(name)
}

/// The cached Python with the newest torch.
pub fn python() -> PathBuf {
    Envs::new(faultline_envs::cache_folder(), |_| {}).torch(Wheels::Cpu, &[]).unwrap().executable
}

/// A folder to run in, which gets the results.
pub struct Desk(pub tempfile::TempDir);

impl Desk {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("a désk ").tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(FAULTLINE);
        command.args(words(args)).current_dir(self.0.path());
        command
    }

    /// With this fault of `planted/sitecustomize.py` in its torch.
    pub fn planted(&self, fault: &str, args: &str) -> Command {
        // Built first, so that the fault does not reach the tools that build it.
        python();
        let mut command = self.command(args);
        command.env("PYTHONPATH", python_folder("planted")).env("PLANTED", fault);
        command
    }

    pub fn run(&self, args: &str) -> Ran {
        Ran::from(self.command(args).output().unwrap())
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    /// Runs the scripts together on `torch:cpu`. Each has to get its answer, with these words in the reason.
    #[track_caller]
    pub fn answers(&self, variables: &[(&str, &str)], scripts: &[(&str, Answer, &str)]) {
        let names: Vec<String> = (0..scripts.len()).map(|index| format!("s{index}.py")).collect();
        names.iter().zip(scripts).for_each(|(name, script)| self.write(name, script.0));
        let mut command = self.command(&format!("run {} --backend torch:cpu --format json", names.join(" ")));
        let ran = Ran::from(command.envs(variables.iter().copied()).output().unwrap());
        let cells = ran.lines().cells;
        assert_eq!(cells.len(), scripts.len(), "{}", ran.err);
        let missed = scripts
            .iter()
            .zip(&cells)
            .filter(|((_, answer, words), cell)| Answer::of(cell) != *answer || !cell.reason.contains(words));
        let missed = missed.map(|((script, answer, words), cell)| {
            format!(
                "{script:.600}\nshould be {answer:?} `{words}`, and is {:?}: {}\n\n",
                Answer::of(cell),
                cell.reason
            )
        });
        let missed = String::from_iter(missed);
        assert!(missed.is_empty(), "{missed}");
    }

    /// The text of each results file.
    pub fn recorded(&self) -> Vec<String> {
        let machines = std::fs::read_dir(self.path("results")).unwrap().flatten();
        let files =
            machines.flat_map(|machine| std::fs::read_dir(machine.path()).into_iter().flatten().flatten());
        files
            .filter(|file| file.path().is_file())
            .map(|file| std::fs::read_to_string(file.path()).unwrap())
            .collect()
    }
}

/// What a reader takes from a cell.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Answer {
    Passes,
    Fails,
    NotChecked,
    BrokenSetup,
    Other,
}

impl Answer {
    pub fn of(cell: &Cell) -> Self {
        match cell.verdict {
            Verdict::NotReproduced => Self::Passes,
            Verdict::Reproduced => Self::Fails,
            _ if cell.claims[0].not_checked => Self::NotChecked,
            _ if cell.reason.starts_with("its set-up is broken") => Self::BrokenSetup,
            _ => Self::Other,
        }
    }
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}\n{}", self.err, self.out);
        self
    }

    pub fn lines(&self) -> Lines {
        Lines::parse(&self.out)
    }
}

#[derive(Debug, Default)]
pub struct Lines {
    pub cases: Vec<Case>,
    pub cells: Vec<Cell>,
}

impl Lines {
    pub fn parse(text: &str) -> Self {
        let mut lines = Self::default();
        text.lines().for_each(|line| lines.push(serde_json::from_str(line).unwrap()));
        lines
    }

    fn push(&mut self, line: Line) {
        match line {
            Line::Case(case) => self.cases.push(*case),
            Line::Verdict(cell) => self.cells.push(*cell),
            _ => {}
        }
    }

    #[track_caller]
    pub fn case(&self, claim: &str, name: &str) -> &Case {
        self.cases
            .iter()
            .find(|case| case.claim == claim && case.case == name)
            .unwrap_or_else(|| panic!("no {claim}/{name} in {self:?}"))
    }
}

/// A runner whose torch is the real one under the `sitecustomize.py` of a test folder.
#[cfg(unix)]
pub fn patched_lab(desk: &Desk, folder: &str, variables: &str) -> Runner {
    use std::os::unix::fs::PermissionsExt;
    let wrapper = desk.path("python");
    let script = format!(
        "#!/bin/sh\nPYTHONPATH='{}' {variables} exec '{}' \"$@\"\n",
        python_folder(folder).display(),
        python().display()
    );
    // Written by a child, so that no other test's fork holds it open when it is run.
    duct::cmd!("tee", &wrapper).stdin_bytes(script).stdout_null().run().unwrap();
    std::fs::set_permissions(&wrapper, std::fs::Permissions::from_mode(0o755)).unwrap();
    let mut options = Options::new(FAULTLINE.into());
    (options.python, options.seed, options.profile) = (Some(wrapper), 7, Profile::Quick);
    Runner::open(options, Rc::new(Silent)).unwrap()
}

/// Runs one claim as a cell of its own.
pub fn try_claim(runner: &mut Runner, target: &Target, claim: Claim) -> Lines {
    let selection = Selection::from(Scenario::new("test", "", "", move |_| vec![claim.clone()]));
    let mut lines = Lines::default();
    let mut record = |line| {
        lines.push(line);
        Ok(())
    };
    runner.cell(&selection, target, None, &mut record).unwrap();
    lines
}

#[cfg(unix)]
pub fn eventually(what: &str, test: impl Fn() -> bool) {
    let start = std::time::Instant::now();
    while !test() {
        assert!(start.elapsed() < std::time::Duration::from_secs(300), "never happened: {what}");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}
