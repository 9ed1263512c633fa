//! What a run tells those who watch it.

use store::Counts;

pub trait Observer: Send + Sync {
    fn event(&self, event: Event<'_>);
}

/// Watches nothing.
impl Observer for () {
    fn event(&self, _: Event<'_>) {}
}

pub enum Event<'a> {
    Note(&'a str),
    /// The number of its tasks is now known.
    Opened {
        stage: &'a str,
        tasks: usize,
    },
    Started {
        stage: &'a str,
    },
    /// From inside a task.
    Progress {
        stage: &'a str,
        done: u64,
        total: u64,
    },
    Settled {
        stage: &'a str,
        status: Status,
    },
    Failed(&'a Failure),
    /// `seconds` is summed over the tasks that ran.
    Finished {
        stage: &'a str,
        counts: Counts,
        seconds: f64,
    },
}

/// What became of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Cached,
    Ran,
    Diverged,
    Crashed,
    /// Something that it reads failed.
    Blocked,
    /// It was not started: the run is dry, or was cut short.
    Pending,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub stage: String,
    pub case: Option<String>,
    pub cause: String,
    /// A divergence is cached, and other failures are not.
    pub diverged: bool,
}

impl Status {
    pub(super) fn succeeded(self) -> bool {
        matches!(self, Self::Cached | Self::Ran)
    }

    pub(super) fn count(self, counts: &mut Counts) {
        *match self {
            Self::Cached => &mut counts.cached,
            Self::Ran => &mut counts.ran,
            Self::Diverged | Self::Crashed => &mut counts.failed,
            Self::Blocked => &mut counts.blocked,
            Self::Pending => &mut counts.pending,
        } += 1;
    }
}
