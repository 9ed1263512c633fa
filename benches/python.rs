//! Peers that are Python scripts in this folder. `PYTHON` names the interpreter.

use std::process::Command;

use serde::de::DeserializeOwned;

use crate::project::repository;

pub fn script(name: &str) -> Command {
    let mut python = Command::new(std::env::var("PYTHON").unwrap_or("python3".into()));
    python.arg(repository().join("benches").join(name));
    python
}

/// The JSON that it prints. Without any, `peer` is named as not measured, with the last line of the error.
pub fn measure<T: DeserializeOwned>(peer: &str, script: &mut Command) -> Option<T> {
    let output = script.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    let say = |_: &_| println!("{peer} not measured: {}", errors.lines().last().unwrap_or_default());
    serde_json::from_slice(&output.stdout).inspect_err(say).ok()
}
