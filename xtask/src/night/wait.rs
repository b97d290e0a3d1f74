//! A job for an offline runner stays queued for a day, and so would any job that `needs` it. The
//! publisher needs none of them, and watches them from here.

use std::process::Command;
use std::time::{Duration, Instant};

use super::{capture, variable};
use crate::Outcome;

const POLL: Duration = Duration::from_secs(30);
/// How long a job may stay queued while none runs.
const OFFLINE: Duration = Duration::from_secs(10 * 60);
/// Within the 6 hours of a hosted job.
const LONGEST: Duration = Duration::from_secs(5 * 3600);

/// `idle` is how long no job has been running.
fn is_over(statuses: &[&str], jobs: usize, idle: Duration) -> bool {
    statuses.iter().filter(|&&status| status == "completed").count() >= jobs || idle >= OFFLINE
}

pub fn for_the_runners() -> Outcome {
    let jobs = variable("JOBS").parse().map_err(|_| "JOBS has to be the number of the runners' jobs")?;
    let (start, mut busy) = (Instant::now(), Instant::now());
    while start.elapsed() < LONGEST {
        let filter = r#".jobs[] | select(.name | startswith("run ")) | .status"#;
        // A failed request counts as a quiet half minute.
        let (_, listed) = capture(Command::new("gh").args([
            "run",
            "view",
            &variable("GITHUB_RUN_ID"),
            "--json",
            "jobs",
            "--jq",
            filter,
        ]))?;
        let statuses: Vec<&str> = listed.split_whitespace().collect();
        if statuses.contains(&"in_progress") {
            busy = Instant::now();
        }
        if is_over(&statuses, jobs, busy.elapsed()) {
            break;
        }
        std::thread::sleep(POLL);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offline_runner_is_not_waited_for() {
        assert!(is_over(&["completed", "completed"], 2, Duration::ZERO));
        assert!(!is_over(&["completed"], 2, Duration::ZERO));
        assert!(!is_over(&["completed", "queued"], 2, POLL));
        assert!(is_over(&["completed", "queued"], 2, OFFLINE));
    }
}
