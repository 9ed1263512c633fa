use std::io::Write;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use clap_complete::env::Shells;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_parser = PossibleValuesParser::new(Shells::builtins().names()))]
    shell: String,
}

/// The script calls the `pipeline` on the path, so it knows each project's stages and outlives an upgrade.
pub fn run(Arguments { shell }: Arguments, out: &mut impl Write) -> Result<()> {
    let (shells, name) = (Shells::builtins(), env!("CARGO_BIN_NAME"));
    let script = shells.completer(&shell).context("there is no such shell")?;
    Ok(script.write_registration(crate::completion::VARIABLE, name, name, name, out)?)
}
