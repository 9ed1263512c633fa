use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Arguments {
    folder: PathBuf,
    index: usize,
}

pub fn run(Arguments { folder, index }: Arguments) -> Result<ExitCode> {
    let finished = engine::work(&folder, index, &crate::kinds::all())?;
    Ok(ExitCode::from(if finished { 0 } else { 130 }))
}
