//! Outside programs that can be stopped, with everything they started.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::reaper;

/// How much of a program's last output is kept for messages.
const TAIL_BYTES: u64 = 16 * 1024;

/// Stops one task.
#[derive(Default)]
pub struct Cancel {
    cancelled: AtomicBool,
    group: Mutex<Option<Pid>>,
}

/// How a program ended.
pub struct Ending {
    pub status: ExitStatus,
    /// The end of what it printed.
    pub tail: String,
}

impl Cancel {
    /// Asks the task and its program to stop.
    pub fn request(&self) {
        self.signal(Signal::SIGTERM);
    }

    pub fn kill(&self) {
        self.signal(Signal::SIGKILL);
    }

    pub fn is_requested(&self) -> bool {
        self.cancelled.load(Ordering::SeqCst)
    }

    fn signal(&self, signal: Signal) {
        self.cancelled.store(true, Ordering::SeqCst);
        if let Some(group) = *self.group.lock().expect("nothing panics under this lock") {
            // It may have ended just now.
            let _ = killpg(group, signal);
        }
    }

    fn watch(&self, group: Option<Pid>) {
        *self.group.lock().expect("nothing panics under this lock") = group;
    }
}

/// Runs `command` in a process group of its own, appending its output to `log`.
pub fn run_process(command: &mut Command, mut log: &File, cancel: &Cancel) -> io::Result<Ending> {
    let start = log.metadata()?.len();
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?).process_group(0);
    reaper::start();
    let mut attempts = 0;
    let mut child = loop {
        match command.spawn() {
            // Another thread's child holds a script that we just copied open until its own exec.
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy && attempts < 100 => attempts += 1,
            result => break result?,
        }
        std::thread::sleep(Duration::from_millis(10));
    };
    let group = Pid::from_raw(child.id() as i32);
    reaper::watch(group);
    cancel.watch(Some(group));
    if cancel.is_requested() {
        cancel.kill();
    }
    let status = child.wait();
    cancel.watch(None);
    // Whatever it left running could still write to its outputs.
    let _ = killpg(group, Signal::SIGKILL);
    reaper::release(group);
    let mut tail = vec![];
    log.seek(SeekFrom::Start(start.max(log.metadata()?.len().saturating_sub(TAIL_BYTES))))?;
    log.read_to_end(&mut tail)?;
    Ok(Ending { status: status?, tail: String::from_utf8_lossy(&tail).into_owned() })
}

impl Ending {
    pub fn last_lines(&self, count: usize) -> String {
        let lines: Vec<&str> = self.tail.lines().filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(count)..].join("\n")
    }
}

/// Completes a sentence that starts with the program's name.
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.status.code(), self.status.signal().and_then(|signal| Signal::try_from(signal).ok())) {
            (Some(code), _) => write!(f, "exited with code {code}"),
            (None, Some(signal)) => write!(f, "was killed by {signal}"),
            (None, None) => write!(f, "was killed"),
        }
    }
}
