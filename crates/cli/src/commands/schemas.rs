use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

/// Where the first line of each of a project's TOML files sends an editor.
pub const FOLDER: &str = "schemas";

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(default_value = FOLDER)]
    folder: PathBuf,
}

pub fn run(Arguments { folder }: Arguments) -> Result<()> {
    for (name, text) in files()? {
        let path = folder.join(name);
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(&path, text))
            .with_context(|| path.display().to_string())?;
    }
    Ok(())
}

/// Each one's name and text.
pub fn files() -> Result<[(String, String); 3]> {
    let kinds = crate::kinds::all();
    let schemas = [
        ("pipeline", engine::pipeline_schema(&kinds)),
        ("workflows", engine::workflows_schema()),
        ("tables", serde_json::to_value(kinds.tables())?),
    ];
    Ok(schemas.map(|(name, schema)| (format!("{name}.json"), format!("{schema:#}\n"))))
}
