//! What a program's output says, in bounded memory and at little cost however much there is.

use std::io;
use std::time::Instant;

use faultline_record::Hint;

use crate::tqdm::{self, Bars};

/// Of a line that has not ended, this much of its end is kept.
const LONGEST_LINE: usize = 4096;

#[derive(Debug)]
pub struct Output {
    start: Instant,
    /// Of standard output and of standard error, each with the time of its last byte.
    unfinished: [(Vec<u8>, f64); 2],
    pub bars: Bars,
    pub hint: Option<Hint>,
    /// Standard output's last byte was no line break.
    pub open_line: bool,
    /// Why some of it could not be passed on.
    pub lost: Option<String>,
}

impl Output {
    pub fn new(start: Instant) -> Self {
        Self {
            start,
            unfinished: Default::default(),
            bars: Bars::default(),
            hint: None,
            open_line: false,
            lost: None,
        }
    }

    /// `stream` is 0 for standard output and 1 for standard error.
    pub fn take(&mut self, stream: usize, bytes: &[u8]) {
        let (now, ends) = (self.start.elapsed().as_secs_f64(), |byte: &u8| matches!(byte, b'\r' | b'\n'));
        self.open_line = if stream == 0 { bytes.last() != Some(&b'\n') } else { self.open_line };
        let (mut line, written) = std::mem::take(&mut self.unfinished[stream]);
        let (whole, rest) = bytes.split_at(bytes.iter().rposition(ends).map_or(0, |at| at + 1));
        if let Some(first) = whole.iter().position(ends) {
            // A bar ends only when the next is drawn, which may be a slow step later.
            let began = if line.is_empty() { now } else { written };
            line.extend(&whole[..first]);
            self.read(&line, began);
            self.read(&whole[first..], now);
            line.clear();
        }
        line.extend(&rest[rest.len().saturating_sub(LONGEST_LINE)..]);
        line.drain(..line.len().saturating_sub(LONGEST_LINE));
        self.unfinished[stream] = (line, now);
    }

    /// A reader that has left, as `head` does, is no loss.
    pub fn lose(&mut self, cause: io::Error) {
        if cause.kind() != io::ErrorKind::BrokenPipe {
            self.lost.get_or_insert(cause.to_string());
        }
    }

    /// Reads the lines that never ended.
    pub fn finish(&mut self) {
        std::mem::take(&mut self.unfinished)
            .into_iter()
            .for_each(|(line, written)| self.read(&line, written));
    }

    fn read(&mut self, bytes: &[u8], seconds: f64) {
        let text = String::from_utf8_lossy(bytes);
        if self.hint.is_none() {
            self.hint = faultline_adapters::memory_hint(&text);
        }
        if text.contains("/s") || text.contains("s/") {
            text.split(['\r', '\n'])
                .filter_map(tqdm::parse)
                .for_each(|reading| self.bars.add(seconds, reading));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_reads_the_same_however_it_is_cut() {
        let text = "\r 1/3 [00:01<00:02, 1.00it/s]\r█ 2/3 [00:03<00:01, 2.00s/it]\nRuntimeError: MPS backend out of memory";
        for size in 1..text.len() {
            let mut output = Output::new(Instant::now());
            text.as_bytes().chunks(size).for_each(|chunk| output.take(1, chunk));
            output.finish();
            let rates: Vec<f64> = output.bars.main().unwrap().readings.iter().map(|own| own.2).collect();
            assert_eq!((rates, &*output.hint.unwrap().scenario), (vec![1.0, 0.5], "second-model-oom"));
        }
    }
}
