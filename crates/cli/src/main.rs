//! The command line. It parses, calls the other crates and prints; it decides nothing.

mod args;
mod catalogue;
mod commands;
mod progress;
mod status;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::commands::{doctor, list, run, worker};
use crate::status::Status;

/// Tries reported ML-backend bugs on real PyTorch, candle and wgpu.
#[derive(Debug, Parser)]
#[command(version, after_help = status::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run scenarios on each backend and dtype, record the results, and print the verdicts
    Run(run::Args),
    /// List the scenarios and their claims
    List(list::Args),
    /// Say which backends are ready, and how to mend the others
    Doctor(doctor::Args),
    #[command(hide = true)]
    Worker(worker::Args),
}

/// Writes to standard output. A reader that has left, as `head` does, is no reason to stop.
fn print(text: &str) {
    _ = std::io::stdout().lock().write_all(text.as_bytes());
}

fn main() -> ExitCode {
    let done = match Cli::parse().command {
        Command::Run(args) => run::main(args),
        Command::List(args) => list::main(&args),
        Command::Doctor(args) => doctor::main(args),
        Command::Worker(args) => worker::main(&args),
    };
    let status = done.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        Status::of_error(&error)
    });
    ExitCode::from(status as u8)
}
