//! JSON Schema for the two kinds of TOML file.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::project::WorkflowsFile;
use super::settings::Settings;
use crate::Kinds;

pub fn workflows_schema() -> Value {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<WorkflowsFile>().into()
}

/// Whether every kind takes it.
pub fn is_common_setting(name: &str) -> bool {
    Settings::NAMES.contains(&name)
}

/// A stage is one of the kinds, each with its parameters and the common settings.
pub fn pipeline_schema(kinds: &Kinds) -> Value {
    let mut generator = SchemaSettings::draft07().into_generator();
    let common: Value = Settings::json_schema(&mut generator).into();
    let mut variants = vec![];
    for (name, entry) in &kinds.0 {
        let mut schema = (entry.schema)(&mut generator);
        // These turn it into draft 7, which is what editors read.
        generator.transforms_mut().for_each(|transform| transform.transform(&mut schema));
        let mut schema = Value::from(schema);
        for setting in Settings::NAMES {
            schema["properties"][setting] = json!({ "$ref": format!("#/definitions/{setting}") });
        }
        schema["properties"]["kind"] = json!({ "const": name });
        let required = schema["required"].as_array().into_iter().flatten().cloned();
        schema["required"] = required.chain([json!("kind")]).collect();
        variants.push(schema);
    }
    let mut definitions = generator.take_definitions(true);
    definitions.extend(common["properties"].as_object().cloned().unwrap_or_default());
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A pipeline: stages by name",
        "type": "object",
        "additionalProperties": false,
        "properties": { "stages": { "type": "object", "additionalProperties": { "oneOf": variants } } },
        "definitions": definitions,
    })
}
