use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::Result;
use engine::DefinitionError;
use store::{SIGNING_KEY, SigningKey};

#[derive(clap::Args)]
pub struct Arguments {
    /// A new file for the secret key. Keep it out of the project
    file: PathBuf,
}

pub fn run(Arguments { file }: Arguments, out: &mut impl Write) -> Result<()> {
    let secret = SigningKey::generate();
    let created = File::options().write(true).create_new(true).mode(0o600).open(&file);
    writeln!(created.map_err(|error| DefinitionError::new(format!("{}: {error}", file.display())))?, "{secret}")?;
    eprintln!("Set {SIGNING_KEY} to the content of {}, and add this to `trusted_keys` under [cache]:", file.display());
    Ok(writeln!(out, "{}", SigningKey::parse(&secret)?.public())?)
}
