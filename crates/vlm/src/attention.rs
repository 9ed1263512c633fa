//! Attention on whole sequences, as tensor operations that burn can differentiate.

use burn::tensor::activation::softmax;
use burn::tensor::{Device, Int, Tensor, TensorData};

use crate::indices;

/// Sequences whose rows lie end to end, so that only attention pays for padding.
pub struct Packing {
    /// For each padded place a row, and for each row its padded place.
    spread: Tensor<1, Int>,
    pack: Tensor<1, Int>,
    sequences: usize,
    longest: usize,
}

impl Packing {
    pub fn new(lengths: &[usize], device: &Device) -> Self {
        let longest = lengths.iter().copied().max().unwrap_or(0);
        let (mut spread, mut pack) = (vec![], vec![]);
        for &length in lengths {
            let (row, place) = (pack.len(), spread.len());
            spread.extend((0..longest).map(|step| row + step.min(length - 1)));
            pack.extend(place..place + length);
        }
        Self { spread: indices(spread, device), pack: indices(pack, device), sequences: lengths.len(), longest }
    }

    /// Each row attends to itself and to those before it in its sequence.
    pub fn causal(&self, [queries, keys, values]: [Tensor<2>; 3], head_width: usize) -> Tensor<2> {
        let (length, group) = (self.longest, queries.dims()[1] / keys.dims()[1]);
        let bar = |cell: usize| if cell % length > cell / length % length { -1e9 } else { 0.0_f32 };
        let bars = TensorData::new((0..group * length * length).map(bar).collect(), [1, 1, group * length, length]);
        let mask = Tensor::from_data(bars, &queries.device());
        self.packed(attend([queries, keys, values].map(|rows| self.padded(rows)), head_width, Some(mask)))
    }

    /// Each row attends to all of its sequence's memory: [sequences, tokens, width].
    pub fn cross(&self, queries: Tensor<2>, [keys, values]: [Tensor<3>; 2], head_width: usize) -> Tensor<2> {
        self.packed(attend([self.padded(queries), keys, values], head_width, None))
    }

    fn padded(&self, rows: Tensor<2>) -> Tensor<3> {
        let width = rows.dims()[1];
        rows.select(0, self.spread.clone()).reshape([self.sequences, self.longest, width])
    }

    fn packed(&self, padded: Tensor<3>) -> Tensor<2> {
        padded.flatten::<2>(0, 1).select(0, self.pack.clone())
    }
}

/// softmax(Q Kᵀ / √d + mask) V on [sequences, tokens, heads × d]. Several heads of Q may share one of K and V.
pub fn attend([queries, keys, values]: [Tensor<3>; 3], d: usize, mask: Option<Tensor<4>>) -> Tensor<3> {
    let ([sequences, length, width], [_, tokens, key_width]) = (queries.dims(), keys.dims());
    let (heads, group) = (key_width / d, width / key_width);
    let by_head = |x: Tensor<3>| x.reshape([sequences, tokens, heads, d]).swap_dims(1, 2);
    let queries = (queries / (d as f32).sqrt()).reshape([sequences, length, heads * group, d]).swap_dims(1, 2);
    let scores = queries.reshape([sequences, heads, group * length, d]).matmul(by_head(keys).swap_dims(2, 3));
    let mixed = softmax(mask.into_iter().fold(scores, |scores, mask| scores + mask), 3).matmul(by_head(values));
    mixed.reshape([sequences, heads * group, length, d]).swap_dims(1, 2).reshape([sequences, length, width])
}
