//! `gc`, `verify` and `push`.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use engine::{DefinitionError, Project};
use store::{Offer, Policy, RunLock, Store};

use super::Definitions;
use crate::words::{bytes, counted};

#[derive(clap::Args)]
pub struct Gc {
    /// Trim the shared cache, not the local one
    #[arg(long)]
    shared: bool,
    /// Say what would go, and remove nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Keep this many of the newest runs, beside the last result of each stage under each profile
    #[arg(long, value_name = "N", default_value_t = 10)]
    keep_runs: usize,
    /// Keep whatever is younger than this
    #[arg(long, value_name = "AGE", default_value = "1day", value_parser = humantime::parse_duration)]
    grace: Duration,
    /// Evict outputs of intermediate stages until the cache is this small, such as 20GB
    #[arg(long, value_name = "SIZE")]
    max_size: Option<ByteSize>,
    /// Evict this intermediate stage's outputs, whatever their age
    #[arg(long, value_name = "STAGE", add = crate::completion::stages())]
    evict: Vec<String>,
    /// No longer keep results for projects that have stored or fetched nothing for this long
    #[arg(long, value_name = "AGE", requires = "shared", value_parser = humantime::parse_duration)]
    forget_projects: Option<Duration>,
    #[command(flatten)]
    definitions: Definitions,
}

#[derive(clap::Args)]
pub struct Verify {
    /// Check the shared cache, not the local one
    #[arg(long)]
    shared: bool,
    /// Repair nothing, and exit with 1 if anything is corrupt
    #[arg(short = 'n', long)]
    dry_run: bool,
    #[command(flatten)]
    definitions: Definitions,
}

#[derive(clap::Args)]
pub struct Push {
    #[command(flatten)]
    definitions: Definitions,
}

pub fn gc(arguments: Gc, out: &mut impl Write) -> Result<()> {
    let Gc { shared, dry_run, keep_runs, grace, max_size, evict, forget_projects, definitions } = arguments;
    let project = definitions.load()?;
    let evict = project.targets(&evict)?.into_iter().map(|id| project.graph[id].name.clone()).collect();
    let policy = Policy { keep_runs, grace, max_bytes: max_size.map(|size| size.0), evict, forget_projects, dry_run };
    Store::release_reserve(&Project::store_folder(&project.root));
    let (store, _lock) = open(&project, shared, !dry_run)?;
    let trimmed = if shared { store.trim_shared(&policy) } else { store.trim(&policy) }?;
    store.keep_reserve();
    let runs = if shared { String::new() } else { counted(trimmed.runs, "run") + ", " };
    writeln!(
        out,
        "{} {runs}{} and {} that nothing needs, and {} of intermediate outputs; {} are left",
        if dry_run { "Would remove" } else { "Removed" },
        counted(trimmed.records, "record"),
        bytes(trimmed.garbage_bytes),
        bytes(trimmed.evicted_bytes),
        bytes(trimmed.remaining_bytes)
    )?;
    out.flush()?;
    if policy.max_bytes.is_some_and(|limit| trimmed.remaining_bytes > limit) {
        eprintln!("note: that is above the limit, but the rest is needed or young; see --grace and --keep-runs");
    } else if !policy.evict.is_empty() && trimmed.evicted_bytes == 0 {
        eprintln!("note: nothing was evicted; outputs stay if a kept run had them as a target or as its rows");
    }
    Ok(())
}

pub fn verify(Verify { shared, dry_run, definitions }: Verify, out: &mut impl Write) -> Result<ExitCode> {
    let project = definitions.load()?;
    let folder = Project::store_folder(&project.root);
    if Store::is_damaged(&folder)? {
        if dry_run {
            writeln!(out, "The database is damaged")?;
            return Ok(ExitCode::FAILURE);
        }
        let aside = Store::salvage(&folder, waiting)?;
        writeln!(out, "The database was damaged, and is rebuilt from what could be read of {}", aside.display())?;
    }
    let (store, _lock) = open(&project, shared, !dry_run)?;
    let found = if shared { store.verify_shared(!dry_run) } else { store.verify(!dry_run) }?;
    let corrupt = found.corrupt_records + found.corrupt_blobs > 0;
    write!(out, "Checked {} and {}: ", counted(found.records, "record"), counted(found.blobs, "file"))?;
    if !corrupt {
        writeln!(out, "all are sound")?;
        return Ok(ExitCode::SUCCESS);
    }
    writeln!(
        out,
        "{} and {} were corrupt",
        counted(found.corrupt_records, "record"),
        counted(found.corrupt_blobs, "file")
    )?;
    if !dry_run {
        let restored = counted(found.restored_blobs, "file");
        writeln!(
            out,
            "Restored {restored} from the other cache and removed the rest, which a run makes again if it needs them"
        )?;
    }
    Ok(ExitCode::from(u8::from(dry_run)))
}

pub fn push(Push { definitions }: Push, out: &mut impl Write) -> Result<()> {
    let project = definitions.load()?;
    let (store, _lock) = open(&project, true, true)?;
    project.withhold(&store)?;
    let private = store.private_keys()?;
    let offers: Vec<Offer> =
        store.keys()?.into_iter().filter(|key| !private.contains(key)).map(Offer::yielding).collect();
    store.survey()?;
    let mut rivals = vec![];
    let pushed = store.push(&offers, &mut rivals);
    store.commit(&rivals)?;
    pushed.and_then(|()| store.pin())?;
    let traffic = store.traffic().unwrap_or_default();
    writeln!(out, "Stored {} of {}", traffic.stored, counted(offers.len(), "result"))?;
    if !private.is_empty() {
        writeln!(out, "Kept {} on this machine", counted(private.len(), "private result"))?;
    }
    if !rivals.is_empty() {
        writeln!(out, "Took {} that other machines had stored first", counted(rivals.len(), "result"))?;
    }
    Ok(())
}

/// Waits for a run to end, since its tasks may need anything.
fn open(project: &Project, needs_shared: bool, writes: bool) -> Result<(Store, RunLock)> {
    let named = project.sharing(false).is_some();
    let sharing = project.sharing(named && needs_shared);
    if needs_shared && sharing.as_ref().is_none_or(|sharing| writes && sharing.read_only) {
        let problem = if named { "the shared cache is read-only" } else { "this project has no shared cache" };
        return Err(DefinitionError::new(problem)
            .hint("name one with --cache, or under [cache] in workflows.toml")
            .into());
    }
    let store = Project::share(Project::open_store(&project.root)?, sharing.as_ref(), Box::new(|_| ()))?;
    let lock = store.lock(waiting)?;
    Ok((store, lock))
}

fn waiting() {
    eprintln!("waiting for a run in this project");
}
