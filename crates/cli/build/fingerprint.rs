//! A crate's fingerprint covers its sources and features, those of the crates below it, and the
//! locked version and requested features of every package that they use.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::fs;
use std::path::Path;

use toml::{Table, Value};
use walkdir::WalkDir;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Something that code depends on: a digest or a description of it, and what it depends on in turn.
#[derive(Default)]
struct Part {
    content: String,
    uses: Vec<String>,
}

/// By the name of each folder in `crates/`. `features` are the program's, and count for the crates
/// that have a feature of the same name.
pub fn all(root: &Path, features: &[String]) -> Result<BTreeMap<String, String>> {
    let read = |path: &str| -> Result<Table> { Ok(fs::read_to_string(root.join(path))?.parse()?) };
    let (workspace, lock) = (read("Cargo.toml")?, read("Cargo.lock")?);
    let mut parts: BTreeMap<String, Part> = BTreeMap::new();
    for package in lock["package"].as_array().into_iter().flatten() {
        // The lock names a package by its name alone where only one version is in use.
        let (name, version) = (text(&package["name"]), text(&package["version"]));
        let uses = package.get("dependencies").and_then(Value::as_array).into_iter().flatten().map(text).collect();
        parts.insert(
            format!("{name} {version}"),
            Part { content: package.get("checksum").map(text).unwrap_or_default(), uses },
        );
        parts.entry(name.clone()).or_default().uses = vec![format!("{name} {version}")];
    }

    let mut crates = vec![];
    for folder in fs::read_dir(root.join("crates"))? {
        let folder = folder?;
        let name = folder.file_name().to_string_lossy().into_owned();
        let Ok(manifest) = read(&format!("crates/{name}/Cargo.toml")) else { continue };
        let enabled: Vec<&String> = features
            .iter()
            .filter(|feature| manifest.get("features").is_some_and(|own| own.get(feature).is_some()))
            .collect();
        let mut content = format!("{} {enabled:?}", sources(&folder.path().join("src"))?);
        let locked = &mut parts
            .get_mut(&format!(
                "{} {}",
                text(&manifest["package"]["name"]),
                text(&workspace["workspace"]["package"]["version"])
            ))
            .ok_or("Cargo.lock is stale")?
            .uses;
        let (locked, mut uses) = (std::mem::take(locked), vec![]);
        for (dependency, request) in manifest["dependencies"].as_table().into_iter().flatten() {
            let shared = &workspace["workspace"]["dependencies"][dependency];
            content += &format!(" {dependency} {request} {shared}");
            let entry = locked.iter().find(|entry| entry.split(' ').next() == Some(dependency)).cloned();
            uses.extend(if shared.get("path").is_some() { Some(format!("crate {dependency}")) } else { entry });
        }
        parts.insert(format!("crate {name}"), Part { content, uses });
        crates.push(name);
    }
    Ok(crates.into_iter().map(|name| (name.clone(), closure(&parts, format!("crate {name}")))).collect())
}

fn closure(parts: &BTreeMap<String, Part>, start: String) -> String {
    let (mut seen, mut queue) = (BTreeSet::new(), vec![&start]);
    while let Some(name) = queue.pop() {
        if seen.insert(name) {
            queue.extend(parts.get(name).iter().flat_map(|part| &part.uses));
        }
    }
    // A bare name says only that the lock holds one version of it, which other crates decide.
    let lines = seen
        .into_iter()
        .filter(|name| name.contains(' '))
        .map(|name| format!("{name} {}\n", parts.get(name).map_or("", |part| &part.content)));
    blake3::hash(lines.collect::<String>().as_bytes()).to_hex()[..32].to_owned()
}

fn sources(folder: &Path) -> Result<String> {
    let mut hasher = blake3::Hasher::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        // Editors leave backups and swap files beside sources.
        if entry.file_type().is_file()
            && !entry.file_name().to_string_lossy().starts_with(['.', '#'])
            && !entry.file_name().to_string_lossy().ends_with('~')
        {
            let content = blake3::hash(&fs::read(entry.path())?);
            hasher.update(entry.path().strip_prefix(folder)?.to_string_lossy().as_bytes()).update(content.as_bytes());
        }
    }
    Ok(hasher.finalize().to_hex().to_string())
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
