use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use engine::DefinitionError;
use include_dir::{Dir, DirEntry, include_dir};

use super::schemas;

static PIPELINES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../pipelines");
static SWEEP: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../templates/sweep");
static FEBIO_SWEEP: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../templates/febio-sweep");
static VOICE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../templates/voice");
const RUBRIC: &[u8] = include_bytes!("../../../../datasets/rubric.toml");
const WORKFLOWS: &[u8] = include_bytes!("../../../../workflows.toml");

#[derive(clap::Args)]
pub struct Arguments {
    /// [default: this folder]
    folder: Option<PathBuf>,
    #[arg(short, long, value_enum, default_value_t = Template::Studies)]
    template: Template,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Template {
    /// The studies that pipeline ships
    Studies,
    /// A design, a script for each case, and one table
    Sweep,
    /// A design, a mesh and a deck for each case, and a surrogate with its sensitivities
    FebioSweep,
    /// The 3D motion, flow and sound of vocal folds, from a recording of the glottis
    Voice,
}

pub fn run(Arguments { folder, template }: Arguments) -> Result<()> {
    let files = match template {
        Template::Studies => {
            let single = vec![("workflows.toml".into(), WORKFLOWS), ("datasets/rubric.toml".into(), RUBRIC)];
            [single, files(&PIPELINES, "pipelines")].concat()
        }
        Template::Sweep => files(&SWEEP, ""),
        Template::FebioSweep => files(&FEBIO_SWEEP, ""),
        Template::Voice => files(&VOICE, ""),
    };
    let root = folder.clone().unwrap_or_default();
    if let Some(taken) = files.iter().map(|(name, _)| root.join(name)).find(|path| path.symlink_metadata().is_ok()) {
        return Err(DefinitionError::new(format!("{} is there already, so nothing was written", taken.display()))
            .hint("name a new folder: pipeline init my-study")
            .into());
    }
    let schemas = schemas::files()?;
    let schemas = schemas.iter().map(|(name, text)| (Path::new(schemas::FOLDER).join(name), text.as_bytes()));
    // The project works without these, so any that are there already stay.
    let aids = schemas.chain([(PathBuf::from(".gitignore"), &b"/.pipeline\n/out\n"[..])]);
    for (name, bytes) in files.into_iter().chain(aids.filter(|(name, _)| root.join(name).symlink_metadata().is_err())) {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&root))
            .and_then(|()| fs::write(&path, bytes))
            .with_context(|| path.display().to_string())?;
        eprintln!("wrote {}", path.display());
    }
    eprintln!(
        "Next: {}pipeline run full",
        folder.map(|folder| format!("cd {} && ", folder.display())).unwrap_or_default()
    );
    Ok(())
}

fn files(folder: &Dir<'static>, under: &str) -> Vec<(PathBuf, &'static [u8])> {
    let entry = |entry: &'static DirEntry| match entry {
        DirEntry::Dir(inner) => files(inner, under),
        DirEntry::File(file) => vec![(Path::new(under).join(file.path()), file.contents())],
    };
    folder.entries().iter().flat_map(entry).collect()
}
