//! The commands, their flags and the flags' values. A value counts if the program's parser takes it,
//! so one that has left the help and still works is no break.

use std::path::Path;
use std::process::Command;

use super::facts::Facts;
use super::release::Release;
use super::{Subject, output};
use crate::Outcome;

const TAKES: &str = "takes ";
const NO_VALUE: &str = "no value";

/// Values that no help lists, by the name that it gives them.
fn samples(value_name: &str) -> &'static str {
    match value_name {
        "B" => {
            "torch candle wgpu torch:cpu torch:cuda torch:rocm torch:mps torch:xpu torch:directml candle:cpu \
             candle:cuda candle:metal wgpu:vulkan wgpu:metal wgpu:dx12 Torch:CPU torch:cpu,candle:cpu"
        }
        "D" => "f32 fp32 float32 float f16 fp16 float16 half bf16 bfloat16 torch.float16 F16 f16,bf16",
        "FORMAT" => "md",
        "ID|DIR" => "owner/name",
        "K/N" => "1/2",
        "OP" => "matmul sdpa softmax layer_norm conv2d sum add,mul",
        "PKG==VER" => "torch==2.0.1 torch-directml==0.2.0.dev230426",
        "SECONDS" => "5 0.5 5s",
        "SIZE" => "6GiB 512MiB 6GB 6G 1000000",
        "V" => "0.31.0",
        "HOURS" | "N" | "PID" => "7",
        _ => "word",
    }
}

/// The lines under a heading of the help.
fn section<'a>(help: &'a str, heading: &str) -> impl Iterator<Item = &'a str> {
    help.lines().skip_while(move |line| *line != heading).skip(1).take_while(|line| !line.is_empty())
}

/// The text of `[label: text]` in a line of the help.
fn note<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    line.split_once(&format!("[{label}: "))?.1.split(']').next()
}

struct Parser<'a> {
    program: &'a Path,
    released: &'a Facts,
    facts: Facts,
}

impl Parser<'_> {
    /// The help after these words, if they parse. Nothing runs.
    fn help(&self, words: &[&str]) -> Outcome<Option<String>> {
        let answer = output(Command::new(self.program).args(&words[1..]).arg("-h").env("COLUMNS", "9999"))?;
        let text = String::from_utf8_lossy(&answer.stdout);
        // Where the help is wrapped, a line goes on further to the right than any begins.
        let unwrapped = text.lines().fold(String::new(), |all, line| match line.strip_prefix("        ") {
            Some(rest) => format!("{all} {}", rest.trim()),
            None => format!("{all}\n{line}"),
        });
        Ok(answer.status.success().then_some(unwrapped))
    }

    /// Tries these values after `words`, and those that the release took there.
    fn values<'v>(&mut self, words: &[&str], values: impl Iterator<Item = &'v str>) -> Outcome {
        let thing = words.join(" ");
        let old = self.released.about(&thing).filter_map(|fact| fact.strip_prefix(TAKES));
        let all: std::collections::BTreeSet<String> =
            values.map(Into::into).chain(old.map(Into::into)).collect();
        for value in all {
            let given = [words, &[&*value][..usize::from(value != NO_VALUE)]].concat();
            if self.help(&given)?.is_some() {
                self.facts.add(&thing, format!("{TAKES}{value}"));
            }
        }
        Ok(())
    }

    fn command(&mut self, words: &[&str]) -> Outcome {
        let (Some(help), thing) = (self.help(words)?, words.join(" ")) else { return Ok(()) };
        let choices = |line| note(line, "possible values").into_iter().flat_map(|all| all.split(", "));
        let usage = help.lines().find(|line| line.starts_with("Usage:")).unwrap_or_default();
        let required = usage.split(' ').filter(|word| word.starts_with(['<', '-'])).enumerate();
        self.facts.needs(&thing, required.map(|(at, _)| format!("word {}", at + 1)));
        for (at, line) in section(&help, "Arguments:").enumerate() {
            self.facts.add(&thing, format!("has argument {}", at + 1));
            if line.split_whitespace().next().is_some_and(|name| name.ends_with("...")) {
                self.facts.add(&thing, format!("repeats argument {}", at + 1));
            }
            self.values(words, choices(line))?;
        }
        for line in help.lines().filter(|line| line.starts_with("  ") && line.trim().starts_with('-')) {
            let form: Vec<&str> = line.split([' ', ',']).filter(|word| !word.is_empty()).collect();
            let flags = form.iter().take_while(|word| word.starts_with('-')).count();
            let value_name = form.get(flags).and_then(|word| word.strip_prefix('<')?.split('>').next());
            for flag in &form[..flags] {
                let words = [words, &[flag]].concat();
                let Some(value_name) = value_name else {
                    self.values(&words, [NO_VALUE].into_iter())?;
                    continue;
                };
                self.values(&words, choices(line).chain(samples(value_name).split(' ')))?;
                if let Some(default) =
                    note(line, "default").filter(|text| !text.contains(' ') && *text != "all")
                {
                    self.facts.add(&words.join(" "), format!("defaults to {default}"));
                }
            }
        }
        let named = section(&help, "Commands:").filter_map(|line| line.split_whitespace().next());
        named.filter(|name| *name != "help").try_for_each(|name| self.command(&[words, &[name]].concat()))
    }
}

pub fn gather(subject: &Subject, _: &Release, released: &Facts) -> Outcome<Facts> {
    let mut parser = Parser { program: &subject.faultline, released, facts: Facts::default() };
    parser.command(&["faultline"])?;
    // What the help no longer names.
    for thing in released.things() {
        let words: Vec<&str> = thing.split(' ').collect();
        match words.last() {
            _ if parser.facts.about(thing).next().is_some() => {}
            Some(flag) if flag.starts_with('-') => parser.values(&words, std::iter::empty())?,
            _ => parser.command(&words)?,
        }
    }
    Ok(parser.facts)
}
