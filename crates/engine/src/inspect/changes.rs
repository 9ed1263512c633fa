//! How the ingredients of a stage's keys differ between two runs.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use anyhow::Result;
use store::{Digest, Ingredient, Manifest, ManifestTask};

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// `parameter seed`, `file wall.feb`, `code`, or `case` for a row that came or went.
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
    /// The cases that it concerns, of which the values are the first's. Empty for the whole stage.
    pub cases: Vec<String>,
}

/// `ingredients` gives a task's own, where they are still known.
pub fn changes(
    before: &Manifest,
    after: &Manifest,
    ingredients: impl Fn(&ManifestTask) -> Result<Option<Vec<Ingredient>>>,
) -> Result<Vec<Change>> {
    let mut earlier: HashMap<&Option<String>, &ManifestTask> =
        before.tasks.iter().map(|task| (&task.case, task)).collect();
    let known: std::collections::HashSet<Digest> = before.tasks.iter().filter_map(|task| task.key).collect();
    let mut own: BTreeMap<(String, bool), Change> = BTreeMap::new();
    let mut note = |change: Change, task: &ManifestTask| {
        own.entry((change.name.clone(), change.after.is_some())).or_insert(change).cases.extend(task.case.clone());
    };
    let row = |before: bool| Change {
        name: "case".into(),
        before: before.then(String::new),
        after: (!before).then(String::new),
        cases: vec![],
    };
    for task in &after.tasks {
        let old = earlier.remove(&task.case);
        if task.key.is_none_or(|key| known.contains(&key)) {
            continue;
        }
        match old {
            None => note(row(false), task),
            Some(old) => {
                if let (Some(old), Some(new)) = (ingredients(old)?, ingredients(task)?) {
                    between(&old, &new).into_iter().for_each(|change| note(change, task));
                }
            }
        }
    }
    before.tasks.iter().filter(|task| earlier.contains_key(&task.case)).for_each(|task| note(row(true), task));
    Ok(between(&before.recipe, &after.recipe).into_iter().chain(own.into_values()).collect())
}

fn between(before: &[Ingredient], after: &[Ingredient]) -> Vec<Change> {
    let mut values: BTreeMap<&String, [Option<&String>; 2]> = BTreeMap::new();
    for (side, ingredients) in [before, after].into_iter().enumerate() {
        for Ingredient(name, value) in ingredients {
            values.entry(name).or_default()[side] = Some(value);
        }
    }
    let changed = values.into_iter().filter(|(_, [before, after])| before != after);
    changed
        .map(|(name, [before, after])| Change {
            name: name.clone(),
            before: before.cloned(),
            after: after.cloned(),
            cases: vec![],
        })
        .collect()
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        let more = if self.cases.len() > 1 { format!(" and {} more", self.cases.len() - 1) } else { String::new() };
        let case = self.cases.first().map(|first| format!("case {first}{more}"));
        // A digest tells a reader nothing.
        let readable = ["parameter ", "column ", "tool ", "kind"].iter().any(|start| name.starts_with(start));
        match (&self.before, &self.after) {
            (before, _) if name == "case" => {
                return write!(
                    f,
                    "{} {}",
                    if before.is_some() { "removed:" } else { "new:" },
                    case.unwrap_or("its only task".into())
                );
            }
            (Some(before), Some(after)) if readable => write!(f, "{name} changed from {before} to {after}")?,
            (Some(_), Some(_)) => write!(f, "{name} changed")?,
            (None, Some(after)) if readable => write!(f, "{name} is new: {after}")?,
            (None, _) => write!(f, "{name} is new")?,
            (Some(_), None) => write!(f, "{name} is gone")?,
        }
        case.map_or(Ok(()), |case| write!(f, " ({case})"))
    }
}
