//! Clocks, for code and for programs.

use std::process::Command;
use std::time::Instant;

use crate::project::Project;

pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// The peak of its largest process.
    pub megabytes: f64,
    pub stdout: Vec<u8>,
}

impl Cost {
    /// Of a program that succeeds in the project. `arguments` are split at spaces.
    pub fn of(project: &Project, program: &str, arguments: &str) -> Self {
        let mut time = Command::new("/usr/bin/time");
        time.args(["-f", "%U %M", program]);
        let mut command = project.prepare(time, arguments);
        let (seconds, output) = timed(|| command.output().unwrap());
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{arguments}\n{stderr}");
        let (cpu, kilobytes) = stderr.lines().last().unwrap().split_once(' ').unwrap();
        let [cpu_seconds, kilobytes]: [f64; 2] = [cpu, kilobytes].map(|figure| figure.parse().unwrap());
        Self { seconds, cpu_seconds, megabytes: kilobytes / 1000.0, stdout: output.stdout }
    }

    /// The middle one of three, by time.
    pub fn median(mut measure: impl FnMut() -> Self) -> Self {
        let mut costs = [(); 3].map(|()| measure());
        costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let [_, middle, _] = costs;
        middle
    }
}

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.3} s, {:.0} MB", self.seconds, self.megabytes)
    }
}

/// With its seconds.
pub fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let clock = Instant::now();
    let result = work();
    (clock.elapsed().as_secs_f64(), result)
}

/// In seconds, after one call that is not timed.
pub fn median(repeats: usize, mut work: impl FnMut()) -> f64 {
    dense::quantile(&Vec::from_iter((0..=repeats).map(|_| timed(&mut work).0))[1..], 0.5)
}
