//! Runs FEBio, and tells a bad deck from a divergence from a crash.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Diverged, Task, Tool};

/// What solves the deck.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Solver {
    /// The solver inside pipeline.
    #[default]
    Embedded,
    /// The FEBio program.
    Febio,
}

impl Solver {
    /// The tools that it needs. `setting` is the stage's own choice of program.
    pub fn tools(self, setting: Option<&str>) -> Vec<Tool> {
        (self == Self::Febio).then(|| tool(setting)).into_iter().collect()
    }
}

/// The program is `setting`, else `FEBIO`, else `febio4` on the path.
pub fn tool(setting: Option<&str>) -> Tool {
    Tool {
        name: "febio".into(),
        program: setting.map(str::to_owned).or(std::env::var("FEBIO").ok()).unwrap_or("febio4".into()),
        version_arguments: &["-info", "-norun", "-noconfig"],
        libraries: &["libfe", "libnumcore"],
        hint: "Get FEBio 4 from https://febio.org/downloads, then put febio4 on PATH, or name it in FEBIO or the stage's `febio`.",
    }
}

/// Solves the deck at `deck` in the task's folder, and returns the path of its plot file.
pub fn run(task: &dyn Task, deck: &Path) -> Result<PathBuf> {
    let deck = task.folder()?.join(deck);
    let (Some(folder), Some(name)) = (deck.parent(), deck.file_name()) else { bail!("the deck has no name") };
    let [plot, log] = ["pipeline-result.xplt", "pipeline-result.log"];
    let mut command = task.command(task.tool("febio")?)?;
    command
        .current_dir(folder)
        .args(["-nosplash", "-no_title", "-i"])
        .arg(Path::new(".").join(name))
        .args(["-p", plot, "-o", log]);
    let ending = task.execute(&mut command)?;
    // It repeats what was printed, with times that would differ from run to run.
    let _ = std::fs::remove_file(folder.join(log));
    match verdict(ending.status.code(), &ending.tail) {
        Verdict::Solved => Ok(folder.join(plot)),
        Verdict::Diverged(message) => Err(Diverged(format!("FEBio {message}")).into()),
        Verdict::Refused(message) => bail!("FEBio refused the deck: {message}"),
        Verdict::Crashed => bail!("FEBio crashed: it {ending}\n{}", ending.last_lines(5)),
    }
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Solved,
    Diverged(String),
    Refused(String),
    Crashed,
}

/// The exit code is 1 for a bad deck and for a failed solve alike, so the output has to decide.
fn verdict(code: Option<i32>, output: &str) -> Verdict {
    let errors = boxed_errors(output);
    let failed_at =
        output.rsplit_once("failed to converge at time :").and_then(|(_, rest)| rest.split_whitespace().next());
    // The machine's limits are not a property of the deck.
    let starved =
        errors.iter().any(|error| error.to_lowercase().contains("memory") || error.to_lowercase().contains("allocat"));
    let ended = output.contains("E R R O R   T E R M I N A T I O N");
    match (code, failed_at) {
        (Some(0), _) if !ended => Verdict::Solved,
        (Some(0 | 1), Some(time)) if ended && !starved => Verdict::Diverged(format!(
            "did not converge at time {time}{}",
            errors.last().map(|error| format!(": {error}")).unwrap_or_default()
        )),
        (Some(1), None) if !errors.is_empty() && !starved => Verdict::Refused(errors.join(" ")),
        _ => Verdict::Crashed,
    }
}

/// FEBio prints each error in a box of asterisks, under the word ERROR.
fn boxed_errors(output: &str) -> Vec<String> {
    let mut errors = vec![];
    let mut lines = output.lines().map(str::trim);
    while lines.any(|line| line.trim_matches(['*', ' ']) == "ERROR") {
        let inside =
            lines.by_ref().take_while(|line| !line.starts_with("**")).map(|line| line.trim_matches(['*', ' ']));
        errors.push(inside.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" "));
    }
    errors
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIVERGES: &str = include_str!("../../../tests/data/febio/diverges.log");
    const REFUSED: &str = include_str!("../../../tests/data/febio/refused.txt");

    #[test]
    fn recorded_output_is_told_apart() {
        assert_eq!(
            verdict(Some(1), DIVERGES),
            Verdict::Diverged("did not converge at time 0.111111: 3 negative jacobians detected.".into())
        );
        assert!(matches!(verdict(Some(1), REFUSED), Verdict::Refused(message) if message.contains("\"material\"")));
        assert_eq!(verdict(None, DIVERGES), Verdict::Crashed);
        assert_eq!(verdict(Some(1), &DIVERGES[..DIVERGES.len() / 2]), Verdict::Crashed);
    }
}
