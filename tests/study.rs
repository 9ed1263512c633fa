//! A study of half a second with small and large files, which tests can hold at any task.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Child;
use std::sync::LazyLock;

use crate::project::{Project, wait_until};

pub const CASES: usize = 12;
/// Of one task of `heavy`, at least.
pub const HEAVY_BYTES: u64 = 100_000;

const STAGES: &str = r#"
[stages.cases]
kind = "table"
file = "cases.csv"

[stages.heavy]
kind = "command"
for_each = "cases"
files = ["heavy.sh"]
run = ["sh", "heavy.sh", "{{ n }}"]
outputs = ["field.txt"]

[stages.light]
kind = "command"
for_each = "cases"
inputs = { heavy = "heavy" }
run = ["sh", "-c", "(echo sum; cksum < heavy/field.txt | cut -d ' ' -f 1) > y.csv; head -n 9000 heavy/field.txt > part.txt; true"]
outputs = ["y.csv", "part.txt"]

[stages.all]
kind = "gather"
from = "light"
"#;

/// `HOME` reaches every task and is in no key. Case n waits while `hold-n` is there.
const HEAVY: &str = r#"echo $1 >> "$HOME/started"; echo "case $1"
while [ -e "$HOME/hold-$1" ]; do sleep 0.05; done
seq $1 $(($1 + 20000)) > field.txt; true
"#;

/// What `run full` exports.
pub static CLEAN: LazyLock<BTreeMap<PathBuf, Vec<u8>>> = LazyLock::new(|| {
    let project = study();
    project.run("full");
    project.files("out")
});

pub fn study() -> Project {
    let mut project = Project::new(STAGES);
    project.environment.insert("HOME".into(), project.path("home").display().to_string());
    let cases: String = (1..=CASES).map(|n| format!("{n}\n")).collect();
    project.write("cases.csv", format!("n\n{cases}")).write("heavy.sh", HEAVY).write("home/started", "");
    project.write("workflows.toml", "workflows.full.targets = ['p.light', 'p.all']\n");
    project
}

impl Project {
    /// Starts a run, and returns once its task of `heavy` for `case` is waiting for [`Self::release`].
    pub fn hold(&self, case: usize, arguments: &str) -> Child {
        self.write(&format!("home/hold-{case}"), "").write("home/started", "");
        let run = self.spawn(&format!("run {arguments}"));
        wait_until("the task is held", || self.starts(case) > 0);
        run
    }

    pub fn release(&self, case: usize) {
        fs::remove_file(self.path(&format!("home/hold-{case}"))).unwrap();
    }

    pub fn starts(&self, case: usize) -> usize {
        self.read("home/started").lines().filter(|line| *line == case.to_string()).count()
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        let files = self.files("out");
        assert!(
            CLEAN.len() > 2 * CASES && files == *CLEAN,
            "the exports differ from a clean run's: {:?}",
            files.keys()
        );
    }
}
