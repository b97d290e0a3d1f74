//! Progress goes to standard error: a bar on a terminal, and elsewhere a few lines, ever further apart.

use std::cell::Cell;
use std::time::Duration;

use faultline_record::Line;
use faultline_report::plain;
use faultline_runner::Progress;
use indicatif::{ProgressBar, ProgressStyle};

const FIRST_LINE: Duration = Duration::from_secs(30);

pub struct Display {
    bar: ProgressBar,
    /// How long after the start the next line is due, where there is no bar.
    due: Cell<Duration>,
    /// Print each recorded line as it comes.
    json: bool,
}

impl Display {
    pub fn new(json: bool) -> Self {
        let style = ProgressStyle::with_template("{spinner} [{pos}/{len}] {elapsed} {prefix} {wide_msg}")
            .expect("a valid template");
        let bar = ProgressBar::new(0).with_style(style);
        bar.enable_steady_tick(Duration::from_millis(250));
        Self { bar, due: FIRST_LINE.into(), json }
    }

    /// [`Self::finish`], for another thread.
    pub fn clearer(&self) -> impl Fn() + Send + use<> {
        let bar = self.bar.clone();
        move || bar.finish_and_clear()
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.finish();
    }
}

impl Progress for Display {
    fn note(&self, text: &str) {
        self.bar.suspend(|| say!("{text}"));
    }

    fn cell(&self, done: usize, of: usize, name: &str) {
        if self.bar.is_hidden() && self.bar.elapsed() >= self.due.get() {
            self.due.set(3 * self.bar.elapsed());
            self.note(&format!("[{}/{of}] {name}", done + 1));
        }
        self.bar.set_length(of as u64);
        self.bar.set_position(done as u64 + 1);
        self.bar.set_prefix(plain(name));
    }

    fn case(&self, name: &str) {
        self.bar.set_message(plain(name));
    }

    fn line(&self, line: &Line) {
        if self.json {
            self.bar.suspend(|| crate::print(&(line.to_json() + "\n")));
        }
    }
}
