//! The keys and values of tokens that have been read. Each token has a parent, and attends to its
//! ancestors, so sequences that start alike share that start, and any mix of them is one batch.

use burn::tensor::Tensor;

use crate::Decoder;
use crate::decoder::Update;

#[derive(Default)]
pub struct Forest {
    parents: Vec<Option<usize>>,
    /// For each layer, the keys and the values of each node.
    caches: Vec<[Vec<f32>; 2]>,
}

/// New nodes on their way through the layers.
pub struct Growth<'a> {
    decoder: &'a Decoder,
    caches: &'a mut [[Vec<f32>; 2]],
    /// For each, itself and its ancestors.
    lines: Vec<Vec<usize>>,
    rotation: crate::Rotation,
}

impl Forest {
    /// The number that the next node will have.
    pub fn next_node(&self) -> usize {
        self.parents.len()
    }

    /// Adds a node for each of `parents`, which may be among the new ones. They must then pass each layer in turn.
    pub fn grow<'a>(&'a mut self, decoder: &'a Decoder, parents: &[Option<usize>]) -> Growth<'a> {
        let first = self.next_node();
        self.parents.extend(parents);
        self.caches.resize_with(decoder.layers.len(), Default::default);
        let line = |node: usize| std::iter::successors(Some(node), |&node| self.parents[node]).collect();
        let lines: Vec<Vec<usize>> = (first..self.parents.len()).map(line).collect();
        let rotation = decoder.rotation(&lines.iter().map(|line| line.len() - 1).collect::<Vec<_>>());
        Growth { decoder, caches: &mut self.caches, lines, rotation }
    }
}

impl Growth<'_> {
    pub fn pass(&mut self, layer: usize, x: Tensor<2>, update: Update) -> Tensor<2> {
        let (Decoder { layers, head_width: d, device, .. }, [keys, values]) = (self.decoder, &mut self.caches[layer]);
        layers[layer].forward(x, &self.rotation, update, |[queries, new_keys, new_values]| {
            let (width, key_width) = (queries.dims()[1], new_keys.dims()[1]);
            keys.extend(learning::values(new_keys));
            values.extend(learning::values(new_values));
            let (mut heads, mut shares) = (learning::values(queries), vec![]);
            for (row, line) in heads.chunks_mut(width).zip(&self.lines) {
                for (index, head) in row.chunks_mut(*d).enumerate() {
                    let start = |node: &usize| node * key_width + index / (width / key_width) * d;
                    shares.clear();
                    shares.extend(line.iter().map(|node| dot(head, &keys[start(node)..][..*d]) / (*d as f32).sqrt()));
                    let greatest = shares.iter().copied().fold(f32::MIN, f32::max);
                    shares.iter_mut().for_each(|share| *share = (*share - greatest).max(-60.0).exp());
                    let total: f32 = shares.iter().sum();
                    head.fill(0.0);
                    for (node, share) in line.iter().zip(shares.iter().map(|share| share / total)) {
                        head.iter_mut().zip(&values[start(node)..]).for_each(|(sum, value)| *sum += share * value);
                    }
                }
            }
            learning::matrix(heads, width, device)
        })
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let sums = a.iter().zip(b).fold([0.0; 8], |sums, (a, b)| std::array::from_fn(|i| sums[i] + a[i] * b[i]));
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}
