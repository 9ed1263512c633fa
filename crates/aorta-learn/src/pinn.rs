//! The surrogate: for a place on the lumen, displacement and stress at the lumen, mid-wall and
//! outer surface. Between those they are quadratic.

use anyhow::Result;
use aorta::grid::{self, Values};
use burn::tensor::Device;
use learning::Network;
use stage::{Artifacts, Row, Task};
use tables::{IntoArray, Schema, Type};

use crate::features::{Features, INPUTS, Loading};

pub const OUTPUTS: usize = 9 * grid::THROUGH;
/// Outputs are departures from a closed thin tube at rest, in the units of a [`Loading`].
pub const PRIOR: Values = [0.0, 0.0, 0.0, 1.0, 0.5, 0.0, 0.0, 0.0, 0.0];
const WEIGHTS: &str = "network.bpk";

pub const SIZES: Schema = Schema {
    name: "network",
    about: "The sizes of the network whose weights are in network.bpk",
    columns: &[Type::Int64.column("width", ""), Type::Int64.column("depth", "")],
};

pub fn network(width: usize, depth: usize, seed: u64, device: &Device) -> Network {
    Network::new(&[vec![INPUTS], vec![width; depth], vec![OUTPUTS]].concat(), seed, device)
}

pub fn save(task: &dyn Task, network: &Network, width: usize, depth: usize) -> Result<()> {
    task.write_columns(&SIZES, [width, depth].map(|size| vec![size as i64].into_array()))?;
    task.write(WEIGHTS, network.to_bytes()?)
}

pub fn load(outputs: &dyn Artifacts) -> Result<Network> {
    let [width, depth] = Row::of(&outputs.table(SIZES.name)?, 0).numbers(["width", "depth"])?;
    network(width as usize, depth as usize, 0, &learning::device()).load(outputs.read(WEIGHTS)?.into())
}

/// On the whole reference grid, in mm and kPa.
pub fn predict(network: &Network, features: &Features, loading: &Loading) -> Result<Vec<Values>> {
    let inputs = features.columns.iter().flat_map(|local| local.iter().chain(&loading.inputs).copied()).collect();
    let outputs = learning::values(network.forward(learning::matrix(inputs, INPUTS, &learning::device())))?;
    let units = units(loading);
    Ok(outputs
        .as_chunks()
        .0
        .iter()
        .map(|values: &Values| std::array::from_fn(|index| (values[index] + PRIOR[index]) * units[index]))
        .collect())
}

/// What the network should give for these values.
pub fn target(values: &Values, loading: &Loading) -> Values {
    let units = units(loading);
    std::array::from_fn(|index| values[index] / units[index] - PRIOR[index])
}

fn units(loading: &Loading) -> Values {
    std::array::from_fn(|index| if index < 3 { loading.displacement_mm } else { loading.stress_kpa } as f32)
}

/// The weights of the three layers at `through`, and their derivatives by it.
pub fn layer_weights(through: f64) -> [[f64; grid::THROUGH]; 2] {
    let z = through;
    [
        [(1.0 - z) * (1.0 - 2.0 * z), 4.0 * z * (1.0 - z), z * (2.0 * z - 1.0)],
        [4.0 * z - 3.0, 4.0 - 8.0 * z, 4.0 * z - 1.0],
    ]
}
