//! How faultline gets into the Pythons that a command starts.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use crate::spool::{Python, Spool};

const UNSEEN: &str = "No Python that it started let faultline in. One that a script starts with -I, -E or -S does not, nor \
    does an embedded one, as in ComfyUI's portable build. Give faultline the Python command from inside that script.";

/// Where `launch.py` has to go among the words, if they start a Python that ignores `PYTHONPATH`.
fn launcher_place(words: &[OsString]) -> Option<usize> {
    let python = which::which(&words[0]).ok()?;
    python.file_name()?.to_str().filter(|name| name.starts_with("python"))?;
    let is_path_file = |entry: fs::DirEntry| entry.path().extension() == Some("_pth".as_ref());
    let mut is_closed = fs::read_dir(python.parent()?).ok()?.flatten().any(is_path_file);
    let mut at = 1;
    loop {
        match words.get(at)?.to_string_lossy().strip_prefix('-') {
            None | Some("m" | "c") => return is_closed.then_some(at),
            Some("W" | "X") => at += 1,
            Some(flags) if flags.starts_with(['W', 'X']) => {}
            Some(flags) if flags.is_empty() || flags.contains(['m', 'c', '-']) => return None,
            Some(flags) => is_closed |= flags.contains(['I', 'E', 'S']),
        }
        at += 1;
    }
}

/// `words` as a command whose processes write to `spool`. Nothing is written into their environment's folders.
pub fn command(words: &[OsString], cache: &Path, spool: &Spool<'_>) -> io::Result<Command> {
    let boot = faultline_worker_torch::install(&cache.join("workers"))?.join("boot");
    let mut args = words[1..].to_vec();
    if let Some(at) = launcher_place(words) {
        args.insert(at - 1, boot.join("launch.py").into());
    }
    let others = env::var_os("PYTHONPATH").filter(|path| !path.is_empty());
    let path = env::join_paths([boot].into_iter().chain(others.iter().flat_map(env::split_paths)));
    let mut command = Command::new(&words[0]);
    command.args(args).env("PYTHONPATH", path.map_err(io::Error::other)?).env("FAULTLINE_SPOOL", spool.0);
    Ok(command)
}

/// Why no op of the program was seen, if that is known.
pub fn failure(spool: &Spool<'_>) -> Option<String> {
    match (spool.text("started"), spool.text("refused")) {
        (None, _) => Some(UNSEEN.into()),
        (_, Some(why)) => Some(format!("{why}. It takes torch 2.0 or later.")),
        _ => spool.all::<Python>("python").is_empty().then(|| "The program never imported torch.".into()),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn only_a_python_that_ignores_the_path_gets_the_launcher() {
        let folder = tempfile::tempdir().unwrap();
        let python = folder.path().join("python3");
        fs::write(&python, "").unwrap();
        fs::set_permissions(&python, fs::Permissions::from_mode(0o755)).unwrap();
        let place = |args: &str| {
            let words = [python.clone().into()].into_iter().chain(args.split(' ').map(OsString::from));
            launcher_place(&Vec::from_iter(words))
        };
        let all = ["a.py -I", "-W I a.py", "-uI a.py", "-E -X dev -m a", "-I", "-Ic pass"];
        assert_eq!(all.map(place), [None, None, Some(2), Some(4), None, None]);
        fs::write(folder.path().join("python311._pth"), "").unwrap();
        assert_eq!(place("-s main.py"), Some(2));
    }
}
