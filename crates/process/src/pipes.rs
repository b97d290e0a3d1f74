//! Reading a child's output in bounded memory, whatever it prints.

use std::io::{BufRead, BufReader, Read};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

const LONGEST_LINE: u64 = 1 << 20;
const QUEUED_LINES: usize = 64;
const TAIL: usize = 64 << 10;

/// The lines that are not blank. A longer one than the limit arrives in pieces.
pub fn lines(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = sync_channel(QUEUED_LINES);
    thread::spawn(move || {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while pipe.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
            let text = line.trim_ascii_end();
            if !text.is_empty() && sender.send(String::from_utf8_lossy(text).into_owned()).is_err() {
                return;
            }
            line.clear();
        }
    });
    receiver
}

/// The end of what a pipe has carried.
pub struct Tail {
    kept: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

fn lock(kept: &Mutex<Vec<u8>>) -> MutexGuard<'_, Vec<u8>> {
    kept.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Tail {
    pub fn follow(mut pipe: impl Read + Send + 'static) -> Self {
        let kept = Arc::new(Mutex::new(Vec::new()));
        let shared = kept.clone();
        let reader = thread::spawn(move || {
            let mut chunk = vec![0; TAIL];
            while let Ok(read @ 1..) = pipe.read(&mut chunk) {
                let mut kept = lock(&shared);
                kept.extend(&chunk[..read]);
                let excess = kept.len().saturating_sub(TAIL);
                kept.drain(..excess);
            }
        });
        Self { kept, reader }
    }

    /// Waits up to `patience` for the pipe to close, and starts afresh.
    pub fn take(&self, patience: Duration) -> String {
        let start = Instant::now();
        while !self.reader.is_finished() && start.elapsed() < patience {
            thread::sleep(Duration::from_millis(1));
        }
        String::from_utf8_lossy(&std::mem::take(&mut *lock(&self.kept))).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_read_in_bounded_pieces() {
        let flood = || std::io::repeat(b'x').take(5 * LONGEST_LINE).chain(&b"\n\nlast\r\n"[..]);
        let lines: Vec<String> = lines(flood()).iter().collect();
        assert_eq!((lines.len(), lines[0].len() as u64, &*lines[5]), (6, LONGEST_LINE, "last"));
        let tail = Tail::follow(flood()).take(Duration::from_secs(60));
        assert!(tail.len() == TAIL && tail.ends_with("last\r\n"));
    }
}
