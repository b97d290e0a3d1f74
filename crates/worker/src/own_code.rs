/// Makes all of this program's own file resident. How much of it Linux maps otherwise depends on the
/// state of the page cache, which moves a small worker's peak by a fifth with nothing changed.
pub fn make_resident() {
    #[cfg(target_os = "linux")]
    {
        /// `MADV_POPULATE_READ`, which kernels before 5.14 refuse.
        const POPULATE: libc::c_int = 22;
        let (Ok(own), Ok(maps)) = (std::env::current_exe(), std::fs::read_to_string("/proc/self/maps"))
        else {
            return;
        };
        for line in maps.lines().filter(|line| line.ends_with(&*own.to_string_lossy())) {
            if let [Ok(start), Ok(end)] = line
                .split(['-', ' '])
                .take(2)
                .map(|address| usize::from_str_radix(address, 16))
                .collect::<Vec<_>>()[..]
            {
                // SAFETY: the range is one of this process's mappings, and its contents do not change.
                unsafe { libc::madvise(start as *mut libc::c_void, end - start, POPULATE) };
            }
        }
    }
}
