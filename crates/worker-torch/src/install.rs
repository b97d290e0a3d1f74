use std::path::{Path, PathBuf};
use std::{fs, io};

use include_dir::{Dir, include_dir};

static PYTHON: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/python");

/// The paths and contents of the sources, without whatever Python or an editor has left beside them.
fn sources(folder: &'static Dir<'static>) -> Vec<(&'static Path, &'static [u8])> {
    let own = folder.files().filter(|file| file.path().extension() == Some("py".as_ref()));
    own.map(|file| (file.path(), file.contents())).chain(folder.dirs().flat_map(sources)).collect()
}

/// Writes the worker under `parent`, unless it is there, and returns the folder to give to Python.
pub fn install(parent: &Path) -> io::Result<PathBuf> {
    let files = sources(&PYTHON);
    let all = files.iter().flat_map(|(path, text)| [path.as_os_str().as_encoded_bytes(), text]);
    let folder = parent.join(faultline_program::digest(&all.collect::<Vec<_>>().join(&0)));
    if folder.exists() {
        return Ok(folder);
    }
    let draft = folder.with_extension(std::process::id().to_string());
    let write = |(path, text): (&Path, &[u8])| {
        let path = draft.join(path);
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text))
    };
    let moved = files.into_iter().try_for_each(write).and_then(|()| fs::rename(&draft, &folder));
    _ = fs::remove_dir_all(&draft);
    // Another run may have been quicker.
    if folder.exists() { Ok(folder) } else { moved.map(|()| folder) }
}

#[cfg(test)]
mod tests {
    use faultline_program::DType;

    #[test]
    fn the_workers_dtypes_are_the_tables() {
        let row = |dtype: &DType| {
            format!("    \"{dtype}\": ({:?}, {:?}),\n", dtype.torch_name(), dtype.safetensors_name())
        };
        let table = format!("TABLE = {{\n{}}}\n", DType::ALL.iter().map(row).collect::<String>());
        let text = include_str!("../python/faultline_worker/dtypes.py").replace("\r\n", "\n");
        assert!(text.ends_with(&table), "dtypes.py has to end with:\n{table}");
    }
}
