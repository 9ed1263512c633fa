use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(default_value = "schemas")]
    folder: PathBuf,
}

pub fn run(Arguments { folder }: Arguments) -> Result<()> {
    let kinds = crate::kinds::all();
    let schemas = [
        ("pipeline", engine::pipeline_schema(&kinds)),
        ("workflows", engine::workflows_schema()),
        ("tables", serde_json::to_value(kinds.tables())?),
    ];
    for (name, schema) in schemas {
        let path = folder.join(format!("{name}.json"));
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(&path, format!("{schema:#}\n")))
            .with_context(|| path.display().to_string())?;
    }
    Ok(())
}
