//! The worker's end of the pipes.

use std::io::{self, Write};
use std::sync::mpsc::{Receiver, channel};

use faultline_protocol::Event;

/// Tells the runner of an event.
pub fn send(event: &Event) {
    // The leading newline ends whatever a driver has printed.
    let line = format!("\n{}\n", serde_json::to_string(event).expect("an event has only string keys"));
    if io::stdout().write_all(line.as_bytes()).is_err() {
        std::process::exit(1);
    }
}

pub struct Link {
    replies: Option<Receiver<()>>,
}

impl Link {
    /// From now on the process ends with the runner, even in the middle of a step.
    pub fn open() -> Self {
        // There a job object does that, and a pending read can block the loading of a driver.
        if cfg!(windows) {
            return Self { replies: None };
        }
        let (reply, replies) = channel();
        std::thread::spawn(move || {
            io::stdin().lines().map_while(Result::ok).for_each(|_| _ = reply.send(()));
            std::process::exit(1);
        });
        Self { replies: Some(replies) }
    }

    pub fn send_and_wait(&self, event: &Event) {
        send(event);
        match &self.replies {
            Some(replies) => _ = replies.recv(),
            None => _ = io::stdin().read_line(&mut String::new()),
        }
    }
}
