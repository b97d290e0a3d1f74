use std::path::{Path, PathBuf};
use std::{fs, io};

macro_rules! embed {
    ($($path:literal,)*) => { &[$(($path, include_str!(concat!("../python/", $path)))),*] };
}

const FILES: &[(&str, &str)] = embed![
    "__main__.py",
    "faultline.py",
    "faultline_worker/__init__.py",
    "faultline_worker/batch.py",
    "faultline_worker/compared.py",
    "faultline_worker/dtypes.py",
    "faultline_worker/failure.py",
    "faultline_worker/fork_server.py",
    "faultline_worker/job.py",
    "faultline_worker/link.py",
    "faultline_worker/runtime.py",
    "faultline_worker/tensors.py",
    "faultline_worker/timing.py",
    "faultline_worker/devices/__init__.py",
    "faultline_worker/devices/base.py",
    "faultline_worker/devices/cpu.py",
    "faultline_worker/devices/cuda.py",
    "faultline_worker/devices/directml.py",
    "faultline_worker/devices/mps.py",
    "faultline_worker/devices/xpu.py",
    "faultline_worker/script/__init__.py",
    "faultline_worker/script/escaped.py",
    "faultline_worker/script/imports.py",
    "faultline_worker/script/slips.py",
    "faultline_worker/script/undone.py",
    "faultline_worker/trace/__init__.py",
    "faultline_worker/trace/attention.py",
    "faultline_worker/trace/calls.py",
    "faultline_worker/trace/portable.py",
    "faultline_worker/trace/reference.py",
    "faultline_worker/trace/rounding.py",
    "faultline_worker/trace/saved.py",
    "faultline_worker/trace/tracer.py",
];

/// Writes the worker under `parent`, unless it is there, and returns the folder to give to Python.
pub fn install(parent: &Path) -> io::Result<PathBuf> {
    let folder = parent.join(faultline_program::digest(format!("{FILES:?}").as_bytes()));
    if folder.exists() {
        return Ok(folder);
    }
    let draft = folder.with_extension(std::process::id().to_string());
    ["devices", "script", "trace"]
        .iter()
        .try_for_each(|part| fs::create_dir_all(draft.join("faultline_worker").join(part)))?;
    let moved = FILES
        .iter()
        .try_for_each(|(path, text)| fs::write(draft.join(path), text))
        .and_then(|()| fs::rename(&draft, &folder));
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
