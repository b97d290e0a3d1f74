//! ROCm's compute driver keeps a `vram_<gpu id>` file of bytes in `/sys/class/kfd/kfd/proc/PID`.

use std::fs;
use std::path::Path;

use faultline_record::Bytes;

pub fn read(folder: &Path) -> Option<Bytes> {
    let files = fs::read_dir(folder)
        .ok()?
        .flatten()
        .filter(|file| file.file_name().to_string_lossy().starts_with("vram_"));
    files.filter_map(|file| super::size(&fs::read_to_string(file.path()).ok()?)).reduce(|a, b| a + b)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cards_are_added_up() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(read(folder.path()), None);
        for (name, text) in [
            ("vram_4106", "1048576\n"),
            ("vram_51786", "2097152\n"),
            ("sdma_4106", "77\n"),
            ("pasid", "32768\n"),
        ] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        assert_eq!(read(folder.path()), Some(Bytes::mib(3)));
    }
}
