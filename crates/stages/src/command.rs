use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Invalid, Kind, Needs, Reads, Row, Source, Task, Tool, Upstream, file_name};
use template::Reader;
use walkdir::WalkDir;

/// Programs that take code on their command line, and the options after which it comes.
const INTERPRETERS: [(&[&str], &[&str]); 4] = [
    (
        &["sh", "bash", "dash", "zsh", "ksh", "fish", "csh", "tcsh"],
        &["-c", "-ec", "-lc", "-uc", "-xc", "-euc", "-exc", "-euxc"],
    ),
    (&["python"], &["-c"]),
    (&["perl", "ruby", "node", "Rscript", "R", "julia"], &["-e", "-E", "--eval"]),
    (&["matlab", "octave"], &["-batch", "-r", "--eval"]),
];

/// Runs a program in a folder of its own that holds its files and inputs, and keeps the outputs that it names.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Command {
    /// The program, then its arguments. `{{ column }}` is filled in from the row. No shell reads them.
    run: Vec<String>,
    /// Files and folders of the project, copied to the same paths. They too may hold `{{ column }}`.
    #[serde(default)]
    files: Vec<String>,
    /// Other stages, each in a folder of the given name. One that is gathered has a folder inside that for each case.
    #[serde(default)]
    inputs: BTreeMap<String, Upstream>,
    /// Files and folders that it must write.
    #[serde(default)]
    outputs: Vec<String>,
    /// Environment variables that it may read. Their values are part of its key.
    #[serde(default)]
    env: Vec<String>,
    /// Programs that it calls. Like the first word of `run`, they are part of its key.
    #[serde(default)]
    tools: Vec<String>,
}

impl Kind for Command {
    const NAME: &str = "command";

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        let Some(program) = self.run.first() else {
            return Err(Invalid::new("run", "`run` must start with a program"));
        };
        Invalid::unless(
            !template::is_templated(program),
            "run",
            "a fixed program; only its arguments can come from a row",
        )?;
        let mut needs = Needs { environment: self.env.clone(), ..Needs::default() };
        for argument in &self.run {
            needs.read_columns(
                "run",
                template::columns(argument, argument).map_err(|error| Invalid::new("run", error))?,
            );
        }
        template::declare_files("files", &self.files, &mut needs)?;
        self.outputs.iter().try_for_each(|output| Needs::file("outputs", output).map(drop))?;
        for (name, stage) in &self.inputs {
            Invalid::unless(
                *name == file_name(name) && !name.contains('.'),
                &format!("inputs.{name}"),
                "named with letters, digits, - and _",
            )?;
            needs.inputs.push(stage.input(format!("inputs.{name}"), Reads::Either));
        }
        Invalid::unless(
            self.env.iter().all(|name| !name.is_empty() && !name.contains(['=', '\0'])),
            "env",
            "names of variables; their values come from your environment",
        )?;
        if self.is_own_file(program)
            && !self.inputs.keys().any(|name| program.trim_start_matches("./").starts_with(&format!("{name}/")))
        {
            needs.files.push(Needs::file("run", program)?);
        }
        let tool = |program: &String| Tool {
            name: tool_name(program),
            program: program.clone(),
            hint: "Install it, or put its folder on PATH.",
            ..Tool::default()
        };
        needs.tools = self.tools.iter().chain((!self.is_own_file(program)).then_some(program)).map(tool).collect();
        Ok(needs)
    }

    fn row_files(&self, row: &Row) -> Result<Vec<String>> {
        template::row_files(&self.files, row)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let folder = task.folder()?;
        task.files().copy_all(folder)?;
        for name in self.inputs.keys() {
            match task.source(&format!("inputs.{name}"))? {
                Source::One(outputs) => outputs.copy_all(&folder.join(name))?,
                Source::All(gathered) => gathered.successes().try_for_each(|(row, outputs)| {
                    outputs.copy_all(&folder.join(name).join(file_name(gathered.cases[row].label)))
                })?,
            }
        }
        let name = &self.run[0];
        let program: PathBuf =
            if self.is_own_file(name) { folder.join(name) } else { task.tool(&tool_name(name))?.into() };
        let mut command = task.command(&program)?;
        for (index, argument) in self.run.iter().enumerate().skip(1) {
            let reader = if self.is_code(index) { Reader::Script } else { Reader::Plain };
            let hint = if reader == Reader::Script {
                "pass text as an argument after the code, not inside it"
            } else {
                "cannot fill in `run`"
            };
            command.arg(template::fill(argument, argument, task.row(), reader).context(hint)?);
        }
        let ending = task.execute(&mut command)?;
        if !ending.status.success() {
            let lost =
                ending.tail.contains("No such file").then_some("\nhint: a command sees only its `files` and `inputs`");
            bail!("`{name}` {ending}\n{}{}", ending.last_lines(8), lost.unwrap_or_default());
        }
        for output in &self.outputs {
            ensure!(folder.join(output).exists(), "`{name}` ended well, but did not write its output `{output}`");
            for entry in WalkDir::new(folder.join(output)).follow_links(true).sort_by_file_name() {
                let entry = entry?;
                if entry.file_type().is_file() {
                    task.keep(
                        entry.path().strip_prefix(folder)?.to_str().context("an output's name is not UTF-8")?,
                        entry.path(),
                    )?;
                }
            }
        }
        Ok(())
    }
}

impl Command {
    /// Whether it is a script in the task's folder, and not a tool of the machine.
    fn is_own_file(&self, program: &str) -> bool {
        program.contains('/') && !program.starts_with('/') && !self.tools.iter().any(|tool| tool == program)
    }

    fn is_code(&self, index: usize) -> bool {
        let name =
            |word: &String| tool_name(word).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').to_owned();
        let before = &self.run[..index];
        let awk = before.last().is_some_and(|word| name(word).ends_with("awk"));
        awk || INTERPRETERS.iter().any(|(programs, options)| {
            let Some(start) = before.iter().position(|word| programs.contains(&name(word).as_str())) else {
                return false;
            };
            // Options after a script's name are the script's own.
            let own = &before[start + 1..];
            own.last().is_some_and(|option| options.contains(&option.as_str()))
                && own.iter().all(|word| word.starts_with('-') || !word.contains('.'))
        })
    }
}

fn tool_name(program: &str) -> String {
    program.rsplit('/').next().unwrap_or(program).to_owned()
}
