//! Kernel ridge regression of the principal components of log(von Mises stress / Laplace's).

use anyhow::{Context, Result};
use aorta::grid::POINTS;
use burn::tensor::Tensor;
use dense::{Cholesky, Normal, dot};
use learning::{cpu, matrix};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::features::{self, Aorta, DESCRIPTION, Loading};
use crate::{Case, Recipe, metrics};

/// The components are those of this many fields.
const FIELDS_FOR_BASIS: usize = 800;
/// The harmonics are reduced to this many of their own components.
const SHAPE_COMPONENTS: usize = 6;
/// Tried on validation cases: the kernel's reach, in typical distances between cases, with its ridge.
const KERNELS: [(f64, f64); 5] = [(0.7, 1e-3), (1.0, 1e-4), (1.5, 1e-4), (2.0, 1e-5), (3.0, 1e-5)];

/// Matrices with one row after another.
pub struct Pca {
    /// From a description to the kernel's coordinates: a row for each of those.
    embedding: Vec<Vec<f64>>,
    /// For each training field.
    centres: Vec<Vec<f64>>,
    /// For each component, one for each centre.
    coefficients: Vec<Vec<f64>>,
    /// The mean field, then each component.
    basis: Vec<Vec<f64>>,
}

impl Pca {
    pub fn fit(recipe: &Recipe, cases: &[Case], validation: &[Case]) -> Result<Self> {
        let mut random = ChaCha8Rng::seed_from_u64(recipe.seed);
        let ((inputs, fields), (checked_inputs, checked_fields)) =
            (samples(cases, recipe.data_points.into(), &mut random), samples(validation, 300, &mut random));
        let basis = components(&fields[..fields.len().min(FIELDS_FOR_BASIS)], recipe.width.into())?;
        let (scores, checked_scores) = (project(&fields, &basis), project(&checked_fields, &basis));
        let embedding = embedding(&inputs, &scores)?;
        let mut best: Option<(f64, Self)> = None;
        for (reach, ridge) in KERNELS {
            let embedding: Vec<Vec<f64>> =
                embedding.iter().map(|row| row.iter().map(|entry| entry / reach).collect()).collect();
            let centres: Vec<Vec<f64>> = inputs.iter().map(|input| apply(&embedding, input)).collect();
            let mut gram: Vec<f64> = centres.iter().flat_map(|centre| kernel(&centres, centre)).collect();
            gram.iter_mut().step_by(centres.len() + 1).for_each(|entry| *entry += ridge);
            let (factor, mut coefficients) =
                (Cholesky::new(centres.len(), &gram).context("the kernel is singular")?, scores.clone());
            coefficients.iter_mut().for_each(|component| factor.solve(component));
            let model = Self { embedding, centres, coefficients, basis: vec![] };
            let miss = |(row, input): (usize, &Vec<f64>)| {
                model
                    .scores(input)
                    .iter()
                    .zip(&checked_scores)
                    .map(|(found, wanted)| (found - wanted[row]).powi(2))
                    .sum::<f64>()
                    .sqrt()
            };
            let error: f64 = checked_inputs.iter().enumerate().map(miss).sum();
            tracing::info!("reach {reach}: {error:.2} on validation cases");
            best = best.filter(|(least, _)| *least <= error).or(Some((error, model)));
        }
        Ok(Self { basis, ..best.context("no kernel was tried")?.1 })
    }

    pub fn predict(&self, aorta: &Aorta, loading: &Loading) -> Vec<f64> {
        let mut logs = self.basis[0].clone();
        for (score, component) in self.scores(&loading.description.map(f64::from)).into_iter().zip(&self.basis[1..]) {
            logs.iter_mut().zip(component).for_each(|(log, entry)| *log += score * entry);
        }
        metrics::laplace(&aorta.wall, loading.pressure_mmhg)
            .into_iter()
            .zip(logs)
            .map(|(laplace, log)| laplace * log.exp())
            .collect()
    }

    /// Three sizes, then each matrix.
    pub fn into_values(self) -> Vec<f32> {
        let sizes = vec![[&self.embedding, &self.centres, &self.coefficients].map(|rows| rows.len() as f64).to_vec()];
        [sizes, self.embedding, self.centres, self.coefficients, self.basis]
            .concat()
            .concat()
            .into_iter()
            .map(|x| x as f32)
            .collect()
    }

    pub fn from_values(mut values: &[f32]) -> Option<Self> {
        let mut take = |rows: usize, columns: usize| -> Option<Vec<Vec<f64>>> {
            (0..rows).map(|_| Some(values.split_off(..columns)?.iter().map(|&x| x.into()).collect())).collect()
        };
        let [coordinates, centres, components] =
            <[f64; 3]>::try_from(take(1, 3)?.concat()).ok()?.map(|size| size as usize);
        Some(Self {
            embedding: take(coordinates, DESCRIPTION)?,
            centres: take(centres, coordinates)?,
            coefficients: take(components, centres)?,
            basis: take(components + 1, POINTS)?,
        })
    }

    fn scores(&self, input: &[f64]) -> Vec<f64> {
        apply(&self.coefficients, &kernel(&self.centres, &apply(&self.embedding, input)).collect::<Vec<_>>())
    }
}

/// The descriptions and fields of up to `count` loadings.
fn samples(cases: &[Case], count: usize, random: &mut ChaCha8Rng) -> (Vec<Vec<f64>>, Vec<Vec<f64>>) {
    let mut all: Vec<_> = cases
        .iter()
        .flat_map(|case| case.loadings.iter().zip(&case.fields).map(move |solved| (case, solved)))
        .collect();
    all.shuffle(random);
    let sample = |(case, (loading, field)): (&Case, (&Loading, &Vec<_>))| {
        let laplace = metrics::laplace(&case.aorta.wall, loading.pressure_mmhg);
        let logs = metrics::von_mises(field)
            .into_iter()
            .zip(laplace)
            .map(|(stress, laplace)| (stress / laplace).max(1e-3).ln());
        (loading.description.map(f64::from).to_vec(), logs.collect())
    };
    all.into_iter().take(count).map(sample).unzip()
}

/// The mean of `rows`, then up to `count` of their principal components.
fn components(rows: &[Vec<f64>], count: usize) -> Result<Vec<Vec<f64>>> {
    let mean: Vec<f64> =
        (0..rows[0].len()).map(|column| rows.iter().map(|row| row[column]).sum::<f64>() / rows.len() as f64).collect();
    let centred = centred(rows, &mean);
    let gram = from_tensor(centred.clone().matmul(centred.clone().transpose())).concat();
    let pairs = dense::eigenpairs(rows.len(), &gram).context("the principal components were not found")?;
    let kept = pairs.iter().take(count).take_while(|(value, _)| *value > 1e-6 * pairs[0].0 + 1e-12);
    let mixes: Vec<f32> =
        kept.flat_map(|(value, vector)| vector.iter().map(|entry| (entry / value.sqrt()) as f32)).collect();
    let found = if mixes.is_empty() { vec![] } else { from_tensor(matrix(mixes, rows.len(), &cpu()).matmul(centred)) };
    Ok([vec![mean], found].concat())
}

/// For each component, its score in each row.
fn project(rows: &[Vec<f64>], basis: &[Vec<f64>]) -> Vec<Vec<f64>> {
    if basis.len() == 1 {
        return vec![];
    }
    from_tensor(centred(&basis[1..], &vec![0.0; basis[0].len()]).matmul(centred(rows, &basis[0]).transpose()))
}

/// Each coordinate is standardised, then weighted by how much it matters in a linear fit.
fn embedding(inputs: &[Vec<f64>], scores: &[Vec<f64>]) -> Result<Vec<Vec<f64>>> {
    let masked = |input: &Vec<f64>| {
        (0..DESCRIPTION).map(|index| input[index] * f64::from(features::is_harmonic(index))).collect()
    };
    let shapes: Vec<Vec<f64>> = inputs.iter().take(FIELDS_FOR_BASIS).map(masked).collect();
    let others = (0..DESCRIPTION).filter(|&index| !features::is_harmonic(index));
    let others = others.map(|index| (0..DESCRIPTION).map(|other| f64::from(other == index)).collect());
    let mut axes: Vec<Vec<f64>> = components(&shapes, SHAPE_COMPONENTS)?.into_iter().skip(1).chain(others).collect();
    let standardise = |axis: &mut Vec<f64>| {
        let values: Vec<f64> = inputs.iter().map(|input| dot(axis, input)).collect();
        let (mean, spread) = (dense::mean(&values), dense::spread(&values).max(1e-3));
        axis.iter_mut().for_each(|entry| *entry /= spread);
        values.into_iter().map(|value| (value - mean) / spread).collect::<Vec<_>>()
    };
    let columns: Vec<Vec<f64>> = axes.iter_mut().map(standardise).collect();
    let mut normal = Normal::new(axes.len());
    (0..inputs.len()).for_each(|row| normal.add(&columns.iter().map(|column| column[row]).collect::<Vec<_>>(), 1.0));
    let (factor, mut squares) =
        (normal.factorise(1e-2).context("training needs two cases that differ")?, vec![1e-12; axes.len()]);
    for component in scores {
        let mut slopes = apply(&columns, component);
        factor.solve(&mut slopes);
        squares.iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += slope * slope);
    }
    let total: f64 = squares.iter().map(|square| square.sqrt()).sum();
    let weighted = axes.into_iter().zip(squares).map(|(axis, square)| (axis, (square.sqrt() / total / 2.0).sqrt()));
    Ok(weighted.map(|(axis, weight)| axis.into_iter().map(|entry| entry * weight).collect()).collect())
}

fn kernel(centres: &[Vec<f64>], point: &[f64]) -> impl Iterator<Item = f64> {
    centres.iter().map(move |centre| (-0.5 * centre.iter().zip(point).map(|(a, b)| (a - b).powi(2)).sum::<f64>()).exp())
}

fn apply(rows: &[Vec<f64>], vector: &[f64]) -> Vec<f64> {
    rows.iter().map(|row| dot(row, vector)).collect()
}

fn centred(rows: &[Vec<f64>], mean: &[f64]) -> Tensor<2> {
    matrix(
        rows.iter().flat_map(|row| row.iter().zip(mean).map(|(x, mean)| (x - mean) as f32)).collect(),
        mean.len(),
        &cpu(),
    )
}

fn from_tensor(tensor: Tensor<2>) -> Vec<Vec<f64>> {
    let [_, columns] = tensor.dims();
    learning::values(tensor).chunks(columns).map(|row| row.iter().map(|&x| x.into()).collect()).collect()
}
