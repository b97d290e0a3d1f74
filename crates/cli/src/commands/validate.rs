use std::path::PathBuf;

use crate::status::Status;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "It exits with 2 if a file is refused.\n\nExamples:\n  faultline validate my-gpu.jsonl\n  \
    faultline validate results/shared"
)]
pub struct Args {
    /// A file that `checkup --share` wrote, or a folder of them
    #[arg(value_name = "FILE|DIR", required = true)]
    paths: Vec<PathBuf>,
}

pub fn main(args: &Args) -> anyhow::Result<Status> {
    let mut files = Vec::new();
    for path in &args.paths {
        match path.read_dir().ok().filter(|_| !path.is_symlink()) {
            Some(entries) => files.extend(entries.flatten().map(|entry| entry.path())),
            None => files.push(path.clone()),
        }
    }
    files.sort();
    let refusal =
        |file: &PathBuf| Some(format!("{}: {}", file.display(), faultline_checkup::validate(file).err()?));
    let refused = Vec::from_iter(files.iter().filter_map(refusal));
    refused.iter().for_each(|why| say!("error: {}", faultline_report::plain(why)));
    if !refused.is_empty() {
        say!("Run `faultline checkup --share FILE` again, and send that file unchanged.");
    }
    crate::print(&format!("{} valid, {} refused\n", files.len() - refused.len(), refused.len()));
    Ok(if refused.is_empty() { Status::AsExpected } else { Status::Usage })
}
