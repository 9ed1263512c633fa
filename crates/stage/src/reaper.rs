//! Kills the programs that tasks are running if this process dies, even by SIGKILL.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use nix::unistd::Pid;

/// Each line lists every group that is running. The kernel closes the pipe when its writer dies.
const SCRIPT: &str = "kill -s KILL -- $(tail -n 1)";

static REAPER: LazyLock<Mutex<(Option<Child>, Vec<Pid>)>> = LazyLock::new(|| {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT]).env_clear().env("PATH", "/usr/bin:/bin").current_dir("/").process_group(0);
    let child = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    Mutex::new((child.ok(), vec![]))
});

/// Call it before the first program starts, so that no time passes until that one is watched.
pub fn start() {
    LazyLock::force(&REAPER);
}

pub fn watch(group: Pid) {
    change(|groups| groups.push(group));
}

pub fn release(group: Pid) {
    change(|groups| groups.retain(|other| *other != group));
}

fn change(edit: impl FnOnce(&mut Vec<Pid>)) {
    let (child, groups) = &mut *REAPER.lock().expect("nothing panics under this lock");
    edit(groups);
    let line: String = groups.iter().map(|group| format!("-{group} ")).chain(["\n".to_owned()]).collect();
    if let Some(pipe) = child.as_mut().and_then(|child| child.stdin.as_mut()) {
        // Without it, programs only outlive a killed run.
        let _ = pipe.write_all(line.as_bytes());
    }
}
