//! `sbatch`, `squeue` and `scancel`. Jobs are known by name, which is chosen before they exist, so a
//! driver that dies while submitting one still finds it.

use std::collections::HashMap;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::Stage;
use crate::definition::SlurmSettings;

/// For a worker beside its task.
const WORKER_MB: u64 = 200;
/// For a worker to start, fetch its inputs and store its results.
const MARGIN: Duration = Duration::from_secs(300);
/// States from which a job does not come back.
const ENDED: [&str; 9] =
    ["BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"];
/// In messages of `sbatch` whose cause may pass.
const PASSING: [&str; 6] = ["Unable to contact", "timed out", "temporarily", "Zero Bytes", "MaxSubmit", "standby mode"];

/// The state of each element of each of this user's job arrays, by name and index.
pub type Queue = HashMap<(String, usize), String>;

pub struct Array<'a> {
    pub name: &'a str,
    pub folder: &'a Path,
    pub elements: usize,
    /// How long a job may go on starting tasks.
    pub patience: Duration,
}

pub fn submit(array: &Array, stage: &Stage, site: &SlurmSettings, program: &Path) -> Result<(), String> {
    let (own, wants) = (&stage.settings, stage.resources());
    let minutes = own.time_limit.map(|limit| limit.0.saturating_add(array.patience + MARGIN).as_secs().div_ceil(60));
    let options = [
        ("job-name", Some(array.name.to_owned())),
        ("comment", Some(stage.name.clone())),
        ("array", Some(format!("0-{}", array.elements - 1))),
        ("cpus-per-task", Some(wants.cores.to_string())),
        ("mem", (wants.memory > 0).then(|| format!("{}M", wants.memory.div_ceil(1 << 20) + WORKER_MB))),
        ("time", minutes.map(|minutes| minutes.to_string())),
        ("gres", (own.gpus > 0).then(|| format!("gpu:{}", own.gpus))),
        ("partition", own.partition.clone().or(site.partition.clone())),
        ("account", own.account.clone().or(site.account.clone())),
    ];
    let mut sbatch = Command::new("sbatch");
    sbatch.args(["--nodes=1", "--ntasks=1", "--requeue", "--export=ALL", "--open-mode=append", "--output=%a.out"]);
    sbatch
        .args(&site.options)
        .args(options.iter().filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?))));
    call(sbatch.current_dir(array.folder).arg(super::ticket::SCRIPT).arg(program).arg(array.folder)).map(drop)
}

/// Whether a job that `sbatch` failed on in these words may be accepted later, or was after all.
pub fn may_pass(message: &str) -> bool {
    PASSING.iter().any(|words| message.contains(words))
}

pub fn queue() -> Result<Queue, String> {
    let mut squeue = Command::new("squeue");
    // These would hide some of our jobs.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SQUEUE_")) {
        squeue.env_remove(name);
    }
    let text = call(squeue.args(["--me", "--all", "--array", "--states=all", "--noheader", "--format=%K %T %j"]))?;
    let element = |line: &str| {
        let mut words = line.splitn(3, ' ');
        let (index, state, name) = (words.next()?.parse().ok()?, words.next()?, words.next()?);
        Some(((name.to_owned(), index), state.to_owned()))
    };
    Ok(text.lines().filter_map(element).collect())
}

/// `state` is None for a job that Slurm no longer lists.
pub fn has_ended(state: Option<&String>) -> bool {
    state.is_none_or(|state| ENDED.contains(&state.as_str()))
}

pub fn cancel(name: &str) -> Result<(), String> {
    call(Command::new("scancel").arg(format!("--name={name}"))).map(drop)
}

/// In a process group of its own, so that Ctrl-C does not cut a submission in half.
fn call(command: &mut Command) -> Result<String, String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output =
        command.stdin(Stdio::null()).process_group(0).output().map_err(|error| format!("{program}: {error}"))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false if output.stderr.is_empty() => Err(format!("{program} ended with {}", output.status)),
        false => Err(String::from_utf8_lossy(&output.stderr).trim().replace('\n', "; ")),
    }
}
