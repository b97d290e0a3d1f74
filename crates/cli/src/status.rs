use faultline_runner::RunError;

pub const HELP: &str = "Examples:\n  faultline checkup\n  faultline diagnose -- python app.py\n  faultline run\n  faultline help run\n\nExit status: 0 nothing unexpected; 1 a new failure, an unexpected pass or a regression; 2 bad usage or input; \
    3 nothing could run, or a backend named with --backend is missing.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    AsExpected = 0,
    News = 1,
    Usage = 2,
    CannotRun = 3,
}

impl Status {
    pub fn of(cannot_run: bool, news: bool) -> Self {
        match (cannot_run, news) {
            (true, _) => Self::CannotRun,
            (_, true) => Self::News,
            _ => Self::AsExpected,
        }
    }

    pub fn of_error(error: &anyhow::Error) -> Self {
        if error.downcast_ref::<RunError>().is_none_or(RunError::is_usage) {
            Self::Usage
        } else {
            Self::CannotRun
        }
    }
}
