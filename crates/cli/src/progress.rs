//! A run's progress on stderr: bars on a terminal, and plain lines elsewhere.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use engine::{Event, Observer, Status};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::words;

/// Between plain lines about one stage.
const INTERVAL: Duration = Duration::from_secs(15);
/// Causes of one stage's failures that are printed as they happen, each once.
const FAILURES_SHOWN: usize = 10;

pub struct Progress {
    bars: MultiProgress,
    stages: Mutex<HashMap<String, Stage>>,
}

/// Prints notes, and no progress.
pub struct Notes;

#[derive(Default)]
struct Stage {
    tasks: u64,
    /// Those that needed no work.
    skipped: u64,
    causes: Vec<String>,
    /// Failures that were not printed.
    unshown: usize,
    /// With the time of the last plain line, once a task has started.
    bar: Option<(ProgressBar, Instant)>,
}

impl Progress {
    pub fn new() -> Self {
        Self { bars: MultiProgress::new(), stages: Mutex::default() }
    }

    pub fn clear(&self) {
        let _ = self.bars.clear();
    }

    /// A closed stderr is no reason to stop a run.
    fn line(&self, text: &str) {
        self.bars.suspend(|| drop(writeln!(std::io::stderr(), "{text}")));
    }

    fn tick(&self, name: &str, (bar, last): &mut (ProgressBar, Instant)) {
        if self.bars.is_hidden() && last.elapsed() >= INTERVAL {
            *last = Instant::now();
            self.line(&format!(
                "{name}: {} of {}, about {} left",
                bar.position(),
                bar.length().unwrap_or(0),
                words::duration(bar.eta().as_secs_f64())
            ));
        }
    }
}

impl Observer for Notes {
    fn event(&self, event: Event<'_>) {
        if let Event::Note(note) = event {
            eprintln!("{}", words::printable(note));
        }
    }
}

impl Observer for Progress {
    fn event(&self, event: Event<'_>) {
        let Ok(mut stages) = self.stages.lock() else { return };
        match event {
            Event::Note(note) => self.line(&words::printable(note)),
            Event::Opened { stage, tasks } => {
                drop(stages.insert(stage.to_owned(), Stage { tasks: tasks as u64, ..Stage::default() }))
            }
            Event::Started { stage: name } => {
                if let Some(stage) = stages.get_mut(name).filter(|stage| stage.bar.is_none()) {
                    let style = ProgressStyle::with_template("{prefix:<22} {bar:28} {pos}/{len}  ETA {eta}")
                        .expect("the template is valid");
                    let bar = self.bars.add(
                        ProgressBar::new(stage.tasks - stage.skipped).with_style(style).with_prefix(name.to_owned()),
                    );
                    bar.tick();
                    stage.bar = Some((bar, Instant::now()));
                }
            }
            Event::Progress { stage: name, done, total } => {
                if let Some(bar) =
                    stages.get_mut(name).filter(|stage| stage.tasks == 1).and_then(|stage| stage.bar.as_mut())
                {
                    bar.0.set_length(total);
                    bar.0.set_position(done);
                    self.tick(name, bar);
                }
            }
            Event::Settled { stage: name, status } => match stages.get_mut(name) {
                Some(Stage { bar: Some(bar), tasks: 2.., .. }) => {
                    if matches!(status, Status::Ran | Status::Diverged | Status::Crashed) {
                        bar.0.inc(1)
                    } else {
                        bar.0.dec_length(1)
                    }
                    self.tick(name, bar);
                }
                Some(stage) => stage.skipped += 1,
                None => {}
            },
            Event::Failed(failure) => {
                let stage = stages.entry(failure.stage.clone()).or_default();
                if stage.causes.len() < FAILURES_SHOWN && !stage.causes.contains(&failure.cause) {
                    stage.causes.push(failure.cause.clone());
                    return self.line(&words::failure(failure));
                }
                stage.unshown += 1;
                if stage.unshown == 1 {
                    self.line(&format!("{0}: more have failed; see `pipeline logs {0} --failed`", failure.stage));
                }
            }
            Event::Finished { stage, counts, seconds } => {
                stages.get_mut(stage).and_then(|stage| stage.bar.take()).inspect(|(bar, _)| bar.finish_and_clear());
                let time =
                    if seconds > 0.0 { format!(" ({} in tasks)", words::duration(seconds)) } else { String::new() };
                self.line(&format!("{stage}: {}{time}", words::counts(counts, "not started")));
            }
        }
    }
}
