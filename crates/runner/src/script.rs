//! What a script case needs before it runs, and what it leaves.

use std::path::{Path, PathBuf};
use std::{fs, io};

use faultline_record::{Attachment, Case};
use faultline_scenario::Script;

use crate::observed::Observed;

/// Writes what is not on disk already, and returns the file to run.
pub fn write(script: &Script, folder: &Path) -> io::Result<PathBuf> {
    for (name, text) in &script.modules {
        let path = folder.join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text))?;
    }
    match &script.path {
        Some(path) => Ok(path.clone()),
        None => fs::write(folder.join("case.py"), &script.source).map(|()| folder.join("case.py")),
    }
}

/// A model by a name that gives away no path.
pub fn model_name(model: &str) -> String {
    let path = Path::new(model);
    path.file_name().filter(|_| path.is_absolute()).map_or(model.into(), |name| name.to_string_lossy().into())
}

/// Copies the attached files from the job's `folder` to the run's, which lies beside its results.
pub fn keep(seen: &Observed, folder: &Path, run: &Path, line: &mut Case) -> io::Result<()> {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
    let names = [&line.scenario, &line.claim, &line.case, &line.backend.to_string(), &line.dtype.to_string()];
    let own: String = names.map(|name| name.chars().take(40).map(plain).collect::<String>()).join("-");
    let damaged = line.damage.as_ref().map(|damage| &damage.tensor);
    for (name, file, _) in
        seen.attached.iter().filter(|(.., about)| about.is_none() || about.as_ref() == damaged)
    {
        // One op of one module may be a suspect twice, and the first is the one that is named.
        let Some(file) =
            Path::new(file).file_name().filter(|_| line.attachments.iter().all(|kept| kept.name != *name))
        else {
            continue;
        };
        fs::create_dir_all(run.join(&own))?;
        fs::copy(folder.join(file), run.join(&own).join(file))?;
        let run = run.file_name().unwrap_or_default();
        line.attachments.push(Attachment::new(name, format!("{}/{own}/{}", run.display(), file.display())));
    }
    Ok(())
}
