//! Reads a project's TOML files, and applies a profile's settings or `--set` to the stages in them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{DefinitionError, Node};

const BYTE_LIMIT: u64 = 16 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PipelineFile {
    #[serde(default, rename = "stages")]
    _stages: BTreeMap<String, BTreeMap<String, IgnoredAny>>,
}

pub fn read(root: &Path, name: &str) -> Result<Node, DefinitionError> {
    let path = root.join(name);
    if fs::metadata(&path).is_ok_and(|metadata| metadata.len() > BYTE_LIMIT) {
        return Err(
            DefinitionError::new(format!("{name} is over the limit of 16 MiB")).hint("put cases in a `table` stage")
        );
    }
    Node::document(name, fs::read_to_string(&path).map_err(|error| DefinitionError::new(format!("{name}: {error}")))?)
}

pub fn read_stages(root: &Path) -> Result<BTreeMap<String, Node>, DefinitionError> {
    let unreadable =
        |error| DefinitionError::new(format!("pipelines/: {error}")).hint("stages are declared in pipelines/*.toml");
    let mut files = vec![];
    for entry in fs::read_dir(root.join("pipelines")).map_err(unreadable)? {
        files.push(entry.map_err(unreadable)?.file_name().to_string_lossy().into_owned());
    }
    files.sort();
    let mut stages = BTreeMap::new();
    for file in files.iter().filter(|file| !file.starts_with('.')) {
        let Some(pipeline) = file.strip_suffix(".toml") else { continue };
        add_stages(pipeline, &read(root, &format!("pipelines/{file}"))?, &mut stages)?;
    }
    Ok(stages)
}

pub fn add_stages(pipeline: &str, document: &Node, stages: &mut BTreeMap<String, Node>) -> Result<(), DefinitionError> {
    document.parse::<PipelineFile>(&[])?;
    for (name, node) in document.get("stages").into_iter().flat_map(Node::entries) {
        let plain = |part: &&str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        if let Some(part) = [pipeline, name].iter().find(|part| !plain(part)) {
            return Err(node
                .key
                .error(format!("`{part}` cannot be part of a stage's name"))
                .hint("use letters, digits, - and _"));
        }
        stages.insert(format!("{pipeline}.{name}"), node.clone());
    }
    Ok(())
}

pub fn apply(stages: &mut BTreeMap<String, Node>, set: &Node) -> Result<(), DefinitionError> {
    for (path, value) in set.leaves() {
        let [pipeline, stage, _, ..] = path[..] else {
            return Err(value
                .key
                .error(format!("`{}` is not a setting", path.join(".")))
                .hint("write pipeline.stage.setting = value"));
        };
        let name = format!("{pipeline}.{stage}");
        if path.len() > 16 {
            return Err(value.key.error("settings are limited to 16 levels"));
        }
        match stages.get_mut(&name) {
            Some(node) => node.set(&path[2..], value),
            None => {
                return Err(value
                    .key
                    .error(format!("there is no stage `{name}`"))
                    .suggest(&name, stages.keys().map(String::as_str)));
            }
        }
    }
    Ok(())
}

/// A value that is not TOML is text, because shells take the quotes away.
pub fn parse_setting(setting: &str) -> Result<Node, DefinitionError> {
    let Some((path, value)) = setting.split_once('=') else {
        return Err(DefinitionError::new(format!("`--set {setting}` gives no value"))
            .hint("write --set pipeline.stage.setting=value"));
    };
    Node::document("--set", setting.to_owned()).or_else(|error| {
        if value.starts_with(['[', '{']) {
            Err(error)
        } else {
            Node::document("--set", format!("{path}={}", toml::Value::from(value)))
        }
    })
}
