//! JSON Schema for the two kinds of TOML file.

use schemars::generate::SchemaSettings;
use schemars::transform::RemoveRefSiblings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::project::WorkflowsFile;
use super::settings::Settings;
use crate::Kinds;

pub fn workflows_schema() -> Value {
    generator().into_root_schema_for::<WorkflowsFile>().into()
}

/// Whether every kind takes it.
pub fn is_common_setting(name: &str) -> bool {
    Settings::NAMES.contains(&name)
}

/// A stage is one of the kinds, each with its parameters and the common settings.
pub fn pipeline_schema(kinds: &Kinds) -> Value {
    let mut generator = generator();
    let common: Value = Settings::json_schema(&mut generator).into();
    let mut variants = vec![];
    for (name, entry) in &kinds.0 {
        let mut schema = (entry.schema)(&mut generator);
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

/// Editors read draft 7. A description stays beside its `$ref`, because the `allOf` that would part them sends Taplo's
/// completion into endless recursion.
fn generator() -> SchemaGenerator {
    let mut settings = SchemaSettings::draft07();
    settings.transforms.retain(|transform| !transform.is::<RemoveRefSiblings>());
    settings.into_generator()
}
