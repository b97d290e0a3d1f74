//! The command line. It parses, calls the other crates and prints; it decides nothing.

/// `eprintln!`, by way of [`output::say`].
macro_rules! say {
    ($($words:tt)*) => {
        crate::output::say(&format!($($words)*))
    };
}

mod args;
mod catalogue;
mod commands;
mod followed;
mod old_site;
mod out_folder;
mod output;
mod progress;
mod project;
mod revisions;
mod status;
mod stored;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{
    bench, bisect, check, checkup, compare, completions, diagnose, doctor, envs, export, gate, list, new,
    report, run, site, sweep, validate, watch, worker,
};
use crate::output::print;
use crate::status::Status;

/// Tries reported ML-backend bugs on real PyTorch, ONNX Runtime, OpenVINO, IREE, MLX, candle and wgpu.
#[derive(Debug, Parser)]
#[command(version, after_help = status::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Say within a minute which dtypes can be trusted on this machine's GPU, and how fast they are
    Checkup(checkup::Args),
    /// Try known bugs, or your own checks, on each backend and dtype, and record the results
    Run(run::Args),
    /// List the scenarios: the known bugs, and your own checks
    List(list::Args),
    /// Say which backends are ready, and how to mend the others
    Doctor(doctor::Args),
    /// Print the latest recorded result of each scenario, by backend and dtype
    Report(report::Args),
    /// Put two runs, machines, backends or package versions side by side
    Compare(compare::Args),
    /// Say what broke, got slower or grew in the recorded results; exit with 1 if anything did
    Check(check::Args),
    /// Run your project's checks on two of its revisions; exit with 1 if the newer fails, is slower or is larger
    Gate(gate::Args),
    /// Write the results as a static site
    Site(site::Args),
    /// Write a new check, from a bug report or from a template
    New(new::Args),
    /// Find the release of a Python package, or the commit of your project, in which a bug came or went
    Bisect(bisect::Args),
    /// Hunt for wrong results with generated programs, and shrink each to a case file
    Sweep(sweep::Args),
    /// Write a standalone reproduction, and a report to paste upstream
    Export(export::Args),
    /// Time the same work on several backends in turns, and say which is right, fastest and smallest
    Bench(bench::Args),
    /// Name the op at which a PyTorch program or an ONNX model goes wrong
    Diagnose(diagnose::Args),
    /// Run any program, and say whether its memory leaks
    Watch(watch::Args),
    /// Check a file that `checkup --share` wrote, before it joins the results
    Validate(validate::Args),
    /// List or prune the cached Python environments
    Envs(envs::Args),
    /// Print the JSON Schema of a line of results
    #[command(after_help = "Example:\n  faultline schema > results.schema.json")]
    Schema,
    /// Print the completions for a shell
    #[command(after_help = "Examples:\n  mkdir -p ~/.local/share/bash-completion/completions\n  \
        faultline completions bash > ~/.local/share/bash-completion/completions/faultline\n  \
        faultline completions fish > ~/.config/fish/completions/faultline.fish")]
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Worker(worker::Args),
    /// What the Python module starts where no runner judges for it
    #[command(hide = true)]
    Judge { folder: std::path::PathBuf },
}

fn main() -> ExitCode {
    exit_status(Cli::try_parse().map_or_else(|answer| Ok(explain(&answer)), |cli| obey(cli.command))).into()
}

/// Prints the error, if there is one.
fn exit_status(done: anyhow::Result<Status>) -> u8 {
    let status = done.unwrap_or_else(|error| {
        say!("error: {}", faultline_report::plain(&format!("{error:#}")));
        Status::of_error(&error)
    });
    (if output::failed() { Status::Usage } else { status }) as u8
}

/// Prints the help, the version or a mistake in the arguments.
fn explain(answer: &clap::Error) -> Status {
    if answer.use_stderr() {
        // It quotes the arguments, which may be anybody's text.
        say!("{}", answer.render().to_string().trim_end());
        return Status::Usage;
    }
    output::printed(answer.print().and_then(|()| std::io::stdout().flush()));
    Status::AsExpected
}

fn obey(command: Command) -> anyhow::Result<Status> {
    match command {
        Command::Checkup(args) => checkup::main(args),
        Command::Validate(args) => validate::main(&args),
        Command::Run(args) => run::main(args),
        Command::List(args) => list::main(&args),
        Command::Doctor(args) => doctor::main(args),
        Command::Report(args) => report::main(&args),
        Command::Compare(args) => compare::main(&args),
        Command::Check(args) => check::main(&args),
        Command::Gate(args) => gate::main(args),
        Command::Site(args) => site::main(&args),
        Command::New(args) => new::main(&args),
        Command::Bisect(args) => bisect::main(args),
        Command::Sweep(args) => sweep::main(args),
        Command::Export(args) => export::main(args),
        Command::Diagnose(args) => diagnose::main(args),
        Command::Bench(args) => bench::main(args),
        Command::Watch(args) => watch::main(&args),
        Command::Envs(args) => envs::main(&args),
        Command::Schema => {
            print(&format!("{:#}\n", faultline_record::schema()));
            Ok(Status::AsExpected)
        }
        Command::Completions { shell } => Ok(completions::main(shell, Cli::command())),
        Command::Worker(args) => worker::main(&args),
        Command::Judge { folder } => {
            for event in std::io::stdin().lines() {
                print(&(faultline_runner::rule_alone(&folder, &event?) + "\n"));
            }
            Ok(Status::AsExpected)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// The commands in a text: its lines that start with the program's name.
    fn commands(text: &str) -> Vec<Vec<String>> {
        let lines =
            text.lines().map(str::trim).filter(|line| line.starts_with("faultline ") && !line.ends_with('.'));
        let words = |line: &str| {
            let command = line.split(" #").flat_map(|part| part.split(" >")).next().unwrap_or_default();
            let quoted = |(at, part): (usize, &str)| {
                if at % 2 == 1 {
                    vec![part.to_owned()]
                } else {
                    part.split_whitespace().map(String::from).collect()
                }
            };
            command.split(['\'', '"']).enumerate().flat_map(quoted).collect()
        };
        lines.map(words).collect()
    }

    #[track_caller]
    fn assert_parses(words: &[String]) {
        let error = Cli::try_parse_from(words).err().filter(|error| error.use_stderr());
        assert!(error.is_none(), "{words:?}: {}", error.unwrap());
    }

    #[test]
    fn every_command_has_examples_that_parse() {
        let cli = Cli::command();
        for command in cli.get_subcommands().filter(|command| !command.is_hide_set()).chain([&cli]) {
            let examples = commands(&command.get_after_help().map(ToString::to_string).unwrap_or_default());
            assert!(!examples.is_empty(), "{}", command.get_name());
            examples.iter().for_each(|words| assert_parses(words));
        }
    }

    #[test]
    fn every_command_in_the_manual_parses() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let pages = std::fs::read_dir(root.join("docs"))
            .unwrap()
            .map(|page| page.unwrap().path())
            .chain([root.join("README.md")]);
        let texts: Vec<String> = pages.filter_map(|page| std::fs::read_to_string(page).ok()).collect();
        let blocks = texts
            .iter()
            .flat_map(|text| text.split("```sh").skip(1))
            .filter_map(|block| block.split("```").next());
        let all: Vec<_> = blocks.flat_map(commands).collect();
        assert!(all.len() > 20);
        all.iter().for_each(|words| assert_parses(words));
    }
}
