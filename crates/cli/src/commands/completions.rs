use clap::builder::PossibleValuesParser;
use faultline_program::DType;

use crate::status::Status;

/// These flags take more spellings than they offer, so their own parsers list none.
fn with_choices(flag: clap::Arg) -> clap::Arg {
    let choices: Vec<String> = match flag.get_long() {
        Some("backend") => faultline_adapters::listed().iter().map(ToString::to_string).collect(),
        Some("dtype") => DType::FLOATS.iter().map(ToString::to_string).collect(),
        _ => return flag,
    };
    flag.value_parser(PossibleValuesParser::new(choices.into_iter().map(|choice| &*choice.leak())))
}

pub fn main(shell: clap_complete::Shell, program: clap::Command) -> Status {
    let (mut program, mut script) =
        (program.mut_subcommands(|command| command.mut_args(with_choices)), Vec::new());
    clap_complete::generate(shell, &mut program, "faultline", &mut script);
    crate::print(&String::from_utf8_lossy(&script));
    Status::AsExpected
}
