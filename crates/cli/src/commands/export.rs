use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use engine::{DefinitionError, Handover};
use mesh::{Field, Mesh};
use stage::Artifacts;

use super::Definitions;

#[derive(clap::Args)]
pub struct Arguments {
    /// A stage that meshes, solves or reads a plot file
    #[arg(add = crate::completion::stages())]
    stage: String,
    /// Needed if the stage has for_each
    #[arg(long)]
    case: Option<String>,
    #[arg(short, long, value_enum, default_value_t = Format::Vtu)]
    format: Format,
    /// The folder to write to [default: out/export/STAGE/CASE]
    #[arg(short, long)]
    output: Option<PathBuf>,
    /// Replace files there that differ
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    definitions: Definitions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The mesh with its results, for ParaView: one file for each time, and a .pvd of them all
    Vtu,
    /// The deck with its includes, for FEBio Studio, whether or not it was solved
    Feb,
    /// The lumen of an aorta, from a stage that has the table `wall`
    Stl,
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    let Arguments { stage, case, format, output, overwrite, definitions } = arguments;
    let project = definitions.load()?;
    let id = project.graph.find(&stage).ok_or_else(|| {
        DefinitionError::new(format!("there is no stage `{stage}`")).suggest(&stage, project.graph.names())
    })?;
    let handover = Handover::new(&project, id, case.as_deref())?;
    let folder = output.unwrap_or_else(|| {
        project.root.join("out/export").join(&stage).join(stage::file_name(case.as_deref().unwrap_or_default()))
    });
    let mut save =
        |name: &str, bytes: &[u8]| Ok(writeln!(out, "{}", save(&folder.join(name), bytes, overwrite)?.display())?);
    let outputs =
        || handover.outputs()?.with_context(|| format!("this task has no result; see `pipeline explain {stage}`"));
    match format {
        Format::Feb => handover.model()?.iter().try_for_each(|(name, bytes)| save(name, bytes)),
        Format::Vtu => series(&outputs()?.iter().map(|outputs| outputs as &dyn Artifacts).collect::<Vec<_>>(), save),
        Format::Stl => save("lumen.stl", &aorta_assess::lumen_stl(&outputs()?[0])?),
    }
}

/// `outputs` are the task's own, then those of its inputs, one of which may hold the mesh.
fn series(outputs: &[&dyn Artifacts], mut save: impl FnMut(&str, &[u8]) -> Result<()>) -> Result<()> {
    let meshed = outputs
        .iter()
        .find(|outputs| outputs.table_names().contains(&"elements"))
        .context("neither this stage nor its inputs hold a mesh")?;
    let mesh = Mesh::from_tables(&meshed.table("nodes")?, &meshed.table("elements")?)?;
    let mut states: BTreeMap<u64, Vec<Field>> = BTreeMap::new();
    for name in outputs[0].table_names().into_iter().filter(|name| !["nodes", "elements"].contains(name)) {
        let table = outputs[0].table(name)?;
        if table.names().nth(1).is_some_and(|site| ["node", "element"].contains(&site)) {
            // Times are not negative, so their bits sort as they do.
            Field::series(name, &table)?
                .into_iter()
                .for_each(|(time, field)| states.entry(time.to_bits()).or_default().push(field));
        }
    }
    if states.is_empty() {
        return save("mesh.vtu", vtk::write(&mesh, &[])?.as_bytes());
    }
    let files: Vec<(f64, String)> = (1..)
        .zip(states.keys())
        .map(|(number, &time)| (f64::from_bits(time), format!("result_{number:04}.vtu")))
        .collect();
    files
        .iter()
        .zip(states.values())
        .try_for_each(|((_, name), fields)| save(name, vtk::write(&mesh, fields)?.as_bytes()))?;
    save("result.pvd", vtk::collection(&files).as_bytes())
}

fn save<'a>(path: &'a Path, bytes: &[u8], overwrite: bool) -> Result<&'a Path> {
    if !overwrite && std::fs::read(path).is_ok_and(|existing| existing != bytes) {
        bail!("{} is there already and differs; use --overwrite, or another --output", path.display());
    }
    std::fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| std::fs::write(path, bytes))
        .with_context(|| path.display().to_string())?;
    Ok(path)
}
