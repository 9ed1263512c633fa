//! A trained surrogate.

use anyhow::{Context, Result, ensure};
use aorta::grid;
use burn::tensor::Device;
use learning::{Layout, Weights};
use stage::{Artifacts, Task};
use tables::{IntoArray, Schema, Type};

use crate::displacement::Displacement;
use crate::features::{Aorta, Loading};
use crate::form::{Form, Prediction};
use crate::mixed::Mixed;
use crate::pca::Pca;
use crate::ranges::{self, Ranges};
use crate::unet::Unet;
use crate::{Method, Recipe};

pub const MODEL: Schema = Schema {
    name: "model",
    about: "Its settings as JSON, the number of its weights, and the factor that calibrates its error estimate",
    columns: &[
        Type::Text.column("settings", ""),
        Type::Int64.column("weights", ""),
        Type::Float64.column("calibration", "1"),
    ],
};

pub const WEIGHTS: Schema = Schema {
    name: "weights",
    about: "Every weight, matrix after matrix",
    columns: &[Type::Float32.column("weight", "")],
};

pub struct Model {
    pub recipe: Recipe,
    pub ranges: Ranges,
    pub(crate) calibration: f64,
    values: Vec<f32>,
    predictor: Predictor,
}

enum Predictor {
    Network(Box<dyn Form>, Weights),
    Pca(Pca),
}

/// None for a method that is no network.
pub fn network(recipe: &Recipe) -> Option<(Box<dyn Form>, Layout)> {
    let mut layout = Layout::default();
    let form: Box<dyn Form> = match recipe.method {
        Method::Mixed | Method::DeepOnet => Box::new(Mixed::new(recipe, &mut layout)),
        Method::Displacement => Box::new(Displacement::new(recipe, &mut layout)),
        Method::Unet => Box::new(Unet::new(recipe, &mut layout)),
        Method::Pca => return None,
    };
    Some((form, layout))
}

impl Model {
    pub(crate) fn new(recipe: Recipe, values: Vec<f32>, ranges: Ranges, device: &Device) -> Result<Self> {
        let predictor = match network(&recipe) {
            Some((form, layout)) => {
                ensure!(layout.count() == values.len(), "the model's weights do not fit its settings");
                Predictor::Network(form, layout.load(&values, device))
            }
            None => Predictor::Pca(Pca::from_values(&values).context("the model's weights do not fit its settings")?),
        };
        Ok(Self { recipe, ranges, calibration: 1.0, values, predictor })
    }

    /// From the outputs of an `aorta-train` task.
    pub fn load(outputs: &dyn Artifacts, device: &str) -> Result<Self> {
        let (table, ranges) = (outputs.table(MODEL.name)?, Ranges::from_table(&outputs.table(ranges::SCHEMA.name)?)?);
        let recipe = serde_json::from_str(&table.column("settings")?.cell(0).to_string())?;
        let values = outputs.table(WEIGHTS.name)?.column("weight")?.numbers()?.into_iter().map(|x| x as f32).collect();
        let model = Self::new(recipe, values, ranges, &learning::device(device)?)?;
        Ok(Self { calibration: table.column("calibration")?.numbers()?[0], ..model })
    }

    pub(crate) fn save(&self, task: &dyn Task) -> Result<()> {
        let (settings, count) = (serde_json::to_string(&self.recipe)?, self.values.len() as i64);
        task.write_columns(
            &MODEL,
            [vec![settings].into_array(), vec![count].into_array(), vec![self.calibration].into_array()],
        )?;
        task.write_columns(&WEIGHTS, [self.values.clone().into_array()])?;
        task.write_table(ranges::SCHEMA.name, &self.ranges.table()?)
    }

    pub fn weight_count(&self) -> usize {
        self.values.len()
    }

    /// On the whole reference grid.
    pub fn predict(&self, aorta: &Aorta, loading: &Loading) -> Prediction {
        let mut prediction = match &self.predictor {
            Predictor::Network(form, weights) => {
                form.predict(weights, aorta, loading, &Vec::from_iter(0..grid::COLUMNS))
            }
            Predictor::Pca(pca) => Prediction { von_mises: pca.predict(aorta, loading), fields: None, error_kpa: None },
        };
        prediction.error_kpa.iter_mut().flatten().for_each(|error| *error *= self.calibration);
        prediction
    }
}
