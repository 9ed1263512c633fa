//! The states that frozen layers give, computed once for each distinct start of a sequence.

use std::collections::HashMap;

use burn::tensor::Tensor;

use crate::{Decoder, Forest, Token};

/// Rows that pass the layers together, few enough to stay in the CPU's cache.
const BATCH: usize = 256;

pub struct Prefixes<'a> {
    decoder: &'a Decoder,
    forest: Forest,
    nodes: HashMap<(Option<usize>, Token), usize>,
    /// The embeddings of tokens beyond the vocabulary.
    extra: Vec<f32>,
    /// A row for each node.
    states: Vec<f32>,
}

impl<'a> Prefixes<'a> {
    /// `decoder` starts at the model's first layer.
    pub fn new(decoder: &'a Decoder) -> Self {
        Self { decoder, forest: Forest::default(), nodes: HashMap::new(), extra: vec![], states: vec![] }
    }

    /// New tokens that stand for these embeddings, such as an image's.
    pub fn tokens_for(&mut self, embeddings: &[f32]) -> Vec<Token> {
        let count = |extra: &[f32]| (self.decoder.vocabulary_size() + extra.len() / self.decoder.width) as Token;
        let first = count(&self.extra);
        self.extra.extend(embeddings);
        (first..count(&self.extra)).collect()
    }

    /// For each sequence, the node of each token.
    pub fn read(&mut self, sequences: &[&[Token]]) -> Vec<Vec<usize>> {
        let (first, mut new) = (self.forest.next_node(), vec![]);
        let mut path = |sequence: &&[Token]| {
            let mut path: Vec<usize> = vec![];
            for &token in *sequence {
                let step = (path.last().copied(), token);
                path.push(*self.nodes.entry(step).or_insert_with(|| {
                    new.push(step);
                    first + new.len() - 1
                }));
            }
            path
        };
        let paths = sequences.iter().map(&mut path).collect();
        let Decoder { width, device, .. } = self.decoder;
        for batch in new.chunks(BATCH) {
            let embedding = |token: Token| match (token as usize).checked_sub(self.decoder.vocabulary_size()) {
                Some(extra) => self.extra[extra * width..][..*width].to_vec(),
                None => self.decoder.embedding(token),
            };
            let x = learning::matrix(batch.iter().flat_map(|&(_, token)| embedding(token)).collect(), *width, device);
            let mut growth = self.forest.grow(self.decoder, &batch.iter().map(|step| step.0).collect::<Vec<_>>());
            // From within the pool, threads share a product without being woken for it.
            let x = rayon::scope(|_| {
                (0..self.decoder.layers.len()).fold(x, |x, layer| growth.pass(layer, x, &|_, _| None))
            });
            self.states.extend(learning::values(x));
        }
        paths
    }

    pub fn states(&self, nodes: impl IntoIterator<Item = usize>) -> Tensor<2> {
        let Decoder { width, device, .. } = self.decoder;
        let rows: Vec<&[f32]> = nodes.into_iter().map(|node| &self.states[node * width..][..*width]).collect();
        learning::matrix(rows.concat(), *width, device)
    }

    /// A row for each node.
    pub fn into_states(self) -> Vec<f32> {
        self.states
    }
}
