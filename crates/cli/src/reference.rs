//! Each stage kind's settings and tables in words, from the JSON Schema of its type.

use std::collections::BTreeMap;

use engine::Kinds;
use serde_json::Value;
use tables::{ColumnSchema, Schema};

const HEADING: &str = "# Stage reference\n\n\
    `pipeline kinds --all` writes this page from the program's types, and `pipeline kinds KIND` prints one part of it. \
    Every stage also takes [the common settings](projects.md#stages). A dot stands for a table within a table.\n";

pub struct Reference {
    schema: Value,
    tables: BTreeMap<&'static str, &'static [&'static Schema]>,
}

/// A row of a kind's table of settings.
struct Setting {
    name: String,
    takes: String,
    default: String,
    about: String,
}

impl Reference {
    pub fn of(kinds: &Kinds) -> Self {
        Self { schema: engine::pipeline_schema(kinds), tables: kinds.tables() }
    }

    /// Each kind's name, and the first sentence about it.
    pub fn list(&self) -> String {
        let line = |(name, kind): (&str, &Value)| {
            format!("{name:20} {}\n", about(kind).split_inclusive(". ").next().unwrap_or_default().trim_end())
        };
        self.kinds().map(line).collect()
    }

    pub fn page(&self) -> String {
        let links: Vec<String> = self.kinds().map(|(name, _)| format!("[{name}](#{name})")).collect();
        let parts = self.kinds().map(|(name, kind)| format!("\n{}", self.describe(name, kind)));
        format!("{HEADING}\n{}\n{}", links.join(" · "), parts.collect::<String>())
    }

    pub fn kind(&self, wanted: &str) -> Option<String> {
        self.kinds().find(|(name, _)| *name == wanted).map(|(name, kind)| self.describe(name, kind))
    }

    fn kinds(&self) -> impl Iterator<Item = (&str, &Value)> {
        let all = items(&self.schema["properties"]["stages"]["additionalProperties"]["oneOf"]);
        all.filter_map(|kind| Some((kind["properties"]["kind"]["const"].as_str()?, kind)))
    }

    fn describe(&self, name: &str, kind: &Value) -> String {
        let mut text = format!("## {name}\n\n{}\n", about(kind));
        let settings = self.settings("", kind);
        if !settings.is_empty() {
            text += "\n| Setting | Takes | Default | Meaning |\n| --- | --- | --- | --- |\n";
        }
        for Setting { name, takes, default, about } in settings {
            text += &format!("| `{name}` | {takes} | {default} | {about} |\n");
        }
        if let Some(tables) = self.tables.get(name) {
            text += "\n| Table | Holds | Columns |\n| --- | --- | --- |\n";
            for Schema { name, about, columns } in *tables {
                let column = |&ColumnSchema { name, unit, .. }: &ColumnSchema| match unit {
                    "" | "1" => format!("`{name}`"),
                    _ => format!("`{name}` ({unit})"),
                };
                text +=
                    &format!("| `{name}` | {about} | {} |\n", Vec::from_iter(columns.iter().map(column)).join(", "));
            }
        }
        text
    }

    /// Those of a table, the required ones first, each followed by any within it.
    fn settings(&self, prefix: &str, table: &Value) -> Vec<Setting> {
        let is_required = |name: &str| items(&table["required"]).any(|required| required == name);
        let own = table["properties"].as_object().into_iter().flatten();
        let mut own: Vec<_> = own.filter(|(name, _)| !prefix.is_empty() || !engine::is_common_setting(name)).collect();
        own.sort_by_key(|(name, _)| !is_required(name));
        let with_inner = |(name, schema): (&String, &Value)| {
            let (kind, path) = (self.resolved(schema), format!("{prefix}{name}"));
            let mut inner = self.settings(&format!("{path}."), kind);
            inner.extend(self.settings(&format!("{path}.NAME."), self.resolved(&kind["additionalProperties"])));
            let default = match &schema["default"] {
                _ if is_required(name) => "required".to_owned(),
                Value::Null | Value::Object(_) => String::new(),
                value => format!("`{}`", literal(value)),
            };
            let meaning = about(if schema["description"].is_string() { schema } else { kind });
            let about = [meaning].into_iter().chain(self.choices(kind)).collect::<Vec<_>>().join(" ");
            [Setting { name: path, takes: self.takes(schema), default, about }].into_iter().chain(inner)
        };
        own.into_iter().flat_map(with_inner).collect()
    }

    /// What each word that it takes means, where that is said.
    fn choices(&self, kind: &Value) -> Vec<String> {
        let words = if kind["items"].is_object() { self.resolved(&kind["items"]) } else { kind };
        let explained = items(&words["oneOf"]).filter(|one| one["const"].is_string() && one["description"].is_string());
        explained.map(|choice| format!("`{}`: {}", choice["const"], about(choice))).collect()
    }

    fn takes(&self, schema: &Value) -> String {
        match reference(schema) {
            Some("Upstream") => return "stage".to_owned(),
            Some("Number") => return "number, or a column's name".to_owned(),
            _ => {}
        }
        let kind = self.resolved(schema);
        let mut forms: Vec<String> = alternatives(kind).map(|one| self.takes(one)).collect();
        forms.extend(items(&kind["enum"]).chain(kind.get("const")).map(|word| format!("`{word}`")));
        if !forms.is_empty() {
            return forms.join(" or ");
        }
        match items(&kind["type"]).next().unwrap_or(&kind["type"]).as_str() {
            Some("array") if kind["items"].is_array() => {
                format!("[{}]", Vec::from_iter(items(&kind["items"]).map(|item| self.takes(item))).join(", "))
            }
            Some("array") => match kind["maxItems"].as_u64() {
                Some(count) => format!("list of {count} ({})", self.takes(&kind["items"])),
                None => format!("list ({})", self.takes(&kind["items"])),
            },
            Some("object") if kind["additionalProperties"].is_object() => {
                format!("table by name ({})", self.takes(&kind["additionalProperties"]))
            }
            Some("object") => match kind["properties"].as_object().filter(|fields| fields.len() == 1) {
                Some(only) => only.keys().map(|name| format!("`{{ {name} = … }}`")).collect(),
                None => "table".to_owned(),
            },
            Some("integer") => "whole number".to_owned(),
            Some("string") => "text".to_owned(),
            Some("boolean") => "true or false".to_owned(),
            other => other.unwrap_or("anything").to_owned(),
        }
    }

    fn resolved<'a>(&'a self, schema: &'a Value) -> &'a Value {
        reference(schema).map_or(schema, |name| &self.schema["definitions"][name])
    }
}

/// The name of the one definition that it stands for, whether or not it may be left out.
fn reference(schema: &Value) -> Option<&str> {
    match alternatives(schema).collect::<Vec<_>>()[..] {
        [only] => reference(only),
        _ => schema["$ref"].as_str()?.rsplit('/').next(),
    }
}

/// TOML has no null, so that one is left out.
fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    items(&schema["anyOf"]).chain(items(&schema["oneOf"])).filter(|one| one["type"] != "null")
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn about(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

/// As TOML has it.
fn literal(value: &Value) -> String {
    match value {
        Value::Array(list) => format!("[{}]", Vec::from_iter(list.iter().map(literal)).join(", ")),
        // A default that was single precision would show the digits of its rounding.
        Value::Number(number) if number.is_f64() => (number.as_f64().unwrap_or_default() as f32).to_string(),
        other => other.to_string(),
    }
}
