use std::io::Write;

use anyhow::Result;
use engine::DefinitionError;

use crate::reference::Reference;

#[derive(clap::Args)]
pub struct Arguments {
    /// [default: list them]
    #[arg(add = crate::completion::kinds())]
    kind: Option<String>,
    /// Print the whole reference, as Markdown
    #[arg(long, conflicts_with = "kind")]
    all: bool,
}

pub fn run(Arguments { kind, all }: Arguments, out: &mut impl Write) -> Result<()> {
    let kinds = crate::kinds::all();
    let reference = Reference::of(&kinds);
    let text = match kind {
        None if all => reference.page(),
        None => reference.list(),
        Some(name) => reference
            .kind(&name)
            .ok_or_else(|| DefinitionError::new(format!("there is no kind `{name}`")).suggest(&name, kinds.names()))?,
    };
    Ok(out.write_all(text.as_bytes())?)
}
