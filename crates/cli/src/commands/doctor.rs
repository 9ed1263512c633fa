use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use engine::{Overrides, Project, Toolbox};
use stage::Tool;

use crate::{kinds, words};

pub fn run(out: &mut impl Write) -> Result<ExitCode> {
    let machine = engine::machine();
    writeln!(
        out,
        "pipeline {}, with {} and {} of memory",
        env!("CARGO_PKG_VERSION"),
        words::counted(machine.cores, "core"),
        words::bytes(machine.memory)
    )?;
    // Outside a project there is nothing to remember tools in.
    let scratch = tempfile::tempdir()?;
    let root = super::root().inspect_err(|error| drop(writeln!(out, "note  {error}"))).ok();
    // Those of the default profile, and of any.
    let (mut needed, mut all): (Vec<Tool>, Vec<Tool>) = Default::default();
    let (cache, mut sharing) = (std::env::var("PIPELINE_CACHE").ok(), None);
    if let Some(root) = &root {
        let load = |profile: Option<&str>| {
            Project::load(
                root,
                &kinds::all(),
                &Overrides { profile: profile.map(str::to_owned), cache: cache.clone(), ..Overrides::default() },
            )
        };
        let project = load(None)?;
        sharing = project.sharing(false);
        for profile in [None].into_iter().chain(project.profiles().map(Some)) {
            let graph = load(profile)?.graph;
            graph.ids().try_for_each(|id| graph[id].check_files(root))?;
            all.extend(graph.ids().flat_map(|id| graph[id].needs.tools.clone()));
            if profile.is_none() {
                needed = all.clone();
            }
        }
        let counts = [
            (project.graph.names().count(), "stage"),
            (project.workflows().count(), "workflow"),
            (project.profiles().count(), "profile"),
        ];
        writeln!(out, "ok    definitions: {}", counts.map(|(count, noun)| words::counted(count, noun)).join(", "))?;
    }
    let home = root.as_deref().unwrap_or(scratch.path());
    let store = Project::share(Project::open_store(home)?, sharing.as_ref(), Box::new(|_| ()))?;
    if root.is_some() {
        writeln!(
            out,
            "ok    cache: format {}, {}",
            store::FORMAT_VERSION,
            words::counted(store.runs().collect::<Result<Vec<_>, _>>()?.len(), "run")
        )?;
    }
    match sharing.map(|sharing| store.probe().map(|()| sharing.url)) {
        Some(Ok(url)) => writeln!(out, "ok    shared cache: {url}")?,
        Some(Err(cause)) => writeln!(out, "note  {cause}")?,
        None => {}
    }

    let optional: Vec<Tool> = [gmsh::tool(), febio::tool(None)]
        .into_iter()
        .filter(|tool| all.iter().all(|other| other.name != tool.name))
        .collect();
    let tools = Toolbox::new(home, &store, all.iter().chain(&optional))?;
    let mut healthy = true;
    for found in tools.all() {
        let (name, required) = (&found.name, needed.iter().any(|tool| tool.name == found.name));
        match (&found.path, tools.locked_otherwise(found).filter(|locked| required && *locked != "nothing")) {
            (Ok(path), None) => {
                writeln!(out, "ok    {name}: {} at {}", found.identity.as_deref().unwrap_or_default(), path.display())?
            }
            (Ok(path), Some(locked)) => writeln!(
                out,
                "note  {name}: {} is not the locked {locked}, so its stages will run again",
                path.display()
            )?,
            (Err(cause), _) if required => {
                healthy = false;
                writeln!(out, "FAIL  {name}: {cause}")?;
            }
            (Err(cause), _) => writeln!(out, "note  {name}, which a plain run does not need: {cause}")?,
        }
    }
    Ok(ExitCode::from(u8::from(!healthy)))
}
