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
    let mut ask = || {
        let output = script.output().map_err(|error| format!("{}: {error}", script.get_program().display()))?;
        let errors = String::from_utf8_lossy(&output.stderr);
        serde_json::from_slice(&output.stdout).map_err(|_| errors.lines().last().unwrap_or_default().to_owned())
    };
    ask().inspect_err(|cause| println!("  {peer} not measured: {cause}")).ok()
}
