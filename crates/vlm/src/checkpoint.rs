//! Weights in safetensors files.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use burn::tensor::{Device, Tensor};
use bytes::Bytes;
use half::f16;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::Text;
use crate::config::Config;
use crate::linear::Linear;

/// A model's files, from which its parts are loaded.
pub struct Checkpoint {
    pub(crate) config: Config,
    pub device: Device,
    tokenizer: Bytes,
    tensors: HashMap<String, Stored>,
}

#[derive(Clone)]
pub(crate) struct Stored {
    dtype: Dtype,
    pub shape: Vec<usize>,
    bytes: Bytes,
}

/// One row after another.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    pub width: usize,
    pub values: Vec<f32>,
}

impl Checkpoint {
    /// `names` are the files that `read` can give.
    pub fn open(names: &[&str], read: impl Fn(&str) -> Result<Bytes>, device: Device) -> Result<Self> {
        let mut tensors = HashMap::new();
        for name in names.iter().filter(|name| name.ends_with(".safetensors")) {
            tensors.extend(stored(&read(name)?).with_context(|| format!("{name} is damaged"))?);
        }
        let config = Config::parse(&read("config.json")?).context("config.json")?;
        Ok(Self { config, device, tokenizer: read("tokenizer.json")?, tensors })
    }

    pub fn text(&self) -> Result<Text> {
        Text::new(&self.tokenizer).context("tokenizer.json")
    }

    /// The number of the decoder's layers.
    pub fn depth(&self) -> usize {
        self.config.text_config.num_hidden_layers
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    /// With all dimensions after the first as its columns.
    pub(crate) fn get(&self, name: &str, [rows, columns]: [usize; 2]) -> Result<&Stored> {
        let stored = self.tensors.get(name).with_context(|| format!("the model has no weights named {name}"))?;
        ensure!(
            stored.shape.first() == Some(&rows) && stored.shape[1..].iter().product::<usize>() == columns,
            "{name} has the shape {:?}, where config.json implies {rows} by {columns}",
            stored.shape
        );
        Ok(stored)
    }

    pub(crate) fn row(&self, name: &str, width: usize) -> Result<Tensor<2>> {
        Ok(learning::matrix(self.get(name, [width, 1])?.floats(), width, &self.device))
    }

    pub(crate) fn linear(&self, name: &str, shape: [usize; 2]) -> Result<Linear> {
        Ok(Linear::new(self.get(&format!("{name}.weight"), shape)?, &self.device))
    }
}

impl Stored {
    pub fn floats(&self) -> Vec<f32> {
        let bytes = &self.bytes;
        match self.dtype {
            Dtype::BF16 => {
                bytes.as_chunks().0.iter().map(|&[low, high]| f32::from_le_bytes([0, 0, low, high])).collect()
            }
            Dtype::F16 => bytes.as_chunks().0.iter().map(|&bits| f16::from_le_bytes(bits).to_f32()).collect(),
            _ => bytes.as_chunks().0.iter().map(|&bits| f32::from_le_bytes(bits)).collect(),
        }
    }

    pub fn take(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let size = self.bytes.len() / self.shape[0];
        let rows: Vec<&[u8]> = rows.into_iter().map(|row| &self.bytes[row * size..][..size]).collect();
        Self { dtype: self.dtype, shape: [&[rows.len()], &self.shape[1..]].concat(), bytes: rows.concat().into() }
    }
}

fn stored(file: &Bytes) -> Result<Vec<(String, Stored)>> {
    let one = |(name, view): (String, TensorView)| match view.dtype() {
        dtype @ (Dtype::BF16 | Dtype::F16 | Dtype::F32) => {
            Ok((name, Stored { dtype, shape: view.shape().to_vec(), bytes: file.slice_ref(view.data()) }))
        }
        other => bail!("{name} is of type {other}, and only BF16, F16 and F32 can be used"),
    };
    SafeTensors::deserialize(file)?.tensors().into_iter().map(one).collect()
}

pub fn read_matrices(file: &Bytes) -> Result<BTreeMap<String, Matrix>> {
    let matrix = |stored: Stored| Matrix { width: stored.shape.last().copied().unwrap_or(1), values: stored.floats() };
    Ok(stored(file)?.into_iter().map(|(name, stored)| (name, matrix(stored))).collect())
}

pub fn write_matrices(matrices: &BTreeMap<String, Matrix>) -> Result<Vec<u8>> {
    let bytes = |matrix: &Matrix| matrix.values.iter().flat_map(|value| value.to_le_bytes()).collect();
    let data: Vec<Vec<u8>> = matrices.values().map(bytes).collect();
    let mut views = vec![];
    for ((name, Matrix { width, values }), data) in matrices.iter().zip(&data) {
        views.push((name, TensorView::new(Dtype::F32, vec![values.len() / width, *width], data)?));
    }
    Ok(safetensors::serialize(views, None)?)
}
