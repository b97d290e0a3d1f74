use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, bail};
use faultline_draft::{FetchError, GitHub, Issue};

use crate::catalogue;
use crate::status::Status;

#[derive(Debug, clap::Args)]
#[command(after_help = "Nothing from the report is run.\n\nExamples:\n  faultline new my-bug\n  \
    faultline new masked-nan --from-issue https://github.com/pytorch/pytorch/issues/127055")]
pub struct Args {
    /// Lower-case letters, digits and hyphens
    #[arg(value_parser = name)]
    name: String,
    /// A GitHub issue or pull request, or a file that holds a report
    #[arg(long, value_name = "URL|FILE")]
    from_issue: Option<String>,
    /// The folder to write to
    #[arg(long, value_name = "DIR", default_value_os_t = crate::project::scenarios())]
    out: PathBuf,
}

fn name(text: &str) -> Result<String, &'static str> {
    let name = text.to_lowercase().replace('_', "-");
    let plain = name.len() <= 100
        && name
            .split('-')
            .all(|word| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    if plain { Ok(name) } else { Err("use letters, digits and hyphens, as in my-bug") }
}

pub fn main(args: &Args) -> anyhow::Result<Status> {
    let is_alone = crate::project::current()?.is_some_and(|project| !project.builtin);
    let path = |extension: &str| args.out.join(format!("{}.{extension}", args.name));
    if let Some(taken) = ["toml", "py"].map(path).into_iter().find(|path| path.exists()) {
        bail!("{} exists, and is left as it is; choose another name", taken.display());
    }
    if !is_alone && catalogue::built_in().iter().any(|scenario| scenario.name == args.name) {
        bail!("there is a scenario `{}` already; choose another name", args.name);
    }
    let draft = match &args.from_issue {
        Some(address) if address.contains("://") => match GitHub::from_env().fetch(address) {
            Err(error @ (FetchError::RateLimited(_) | FetchError::Failed(_))) => {
                say!("error: {error}");
                return Ok(Status::CannotRun);
            }
            issue => faultline_draft::draft(&issue?),
        },
        Some(file) => match faultline_casefile::read_text(file.as_ref())? {
            text if text.trim().is_empty() => bail!("{file} is empty; save the report's text in it"),
            text => faultline_draft::draft(&Issue::from_saved(&text)),
        },
        None => faultline_draft::blank(),
    };
    let path = path(draft.extension);
    let written = fs::create_dir_all(&args.out)
        .and_then(|()| File::create_new(&path))
        .and_then(|mut file| file.write_all(draft.text.as_bytes()));
    written.with_context(|| format!("cannot write {}; choose another folder with --out", path.display()))?;
    crate::print(&format!("{}\n", path.display()));
    draft.todo.iter().for_each(|item| say!("TODO {item}"));
    say!("Then: faultline run {}", path.display());
    Ok(Status::AsExpected)
}
