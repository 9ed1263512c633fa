//! Greedy decoding, of many sequences at once.

use anyhow::Result;
use burn::tensor::Tensor;

use crate::{Checkpoint, Decoder, Head, Prefixes, Text, Token};

/// Continues each prompt up to `end`, or for `limit` tokens, and returns what was added. `next` gets the
/// numbers of the sequences that are still open, and those sequences, and gives a token for each.
pub fn generate(
    prompts: &[Vec<Token>],
    (end, limit): (Option<Token>, usize),
    mut next: impl FnMut(&[usize], &[&[Token]]) -> Result<Vec<Token>>,
) -> Result<Vec<Vec<Token>>> {
    let (mut sequences, mut open) = (prompts.to_vec(), Vec::from_iter(0..prompts.len()));
    for _ in 0..limit {
        if open.is_empty() {
            break;
        }
        let tokens = next(&open, &open.iter().map(|&index| &sequences[index][..]).collect::<Vec<_>>())?;
        let going: Vec<(usize, Token)> =
            open.into_iter().zip(tokens).filter(|&(_, token)| Some(token) != end).collect();
        going.iter().for_each(|&(index, token)| sequences[index].push(token));
        open = going.into_iter().map(|(index, _)| index).collect();
    }
    Ok(sequences.iter().zip(prompts).map(|(sequence, prompt)| sequence[prompt.len()..].to_vec()).collect())
}

/// The column of each row's greatest value.
pub fn greatest(logits: Tensor<2>) -> Vec<usize> {
    let width = logits.dims()[1];
    let best = |row: &[f32]| (0..width).fold(0, |best, column| if row[column] > row[best] { column } else { best });
    learning::values(logits).chunks(width).map(best).collect()
}

/// The language model as it came.
pub struct Pretrained {
    pub text: Text,
    pub decoder: Decoder,
    pub head: Head,
}

impl Pretrained {
    pub fn load(checkpoint: &Checkpoint) -> Result<Self> {
        let decoder = Decoder::load(checkpoint, 0..checkpoint.depth())?;
        Ok(Self { text: checkpoint.text()?, decoder, head: Head::load(checkpoint, None)? })
    }

    /// See [`Decoder::quantize`].
    pub fn quantized(mut self) -> Self {
        self.decoder.quantize();
        self.head.quantize();
        self
    }

    /// The likeliest token after each sequence.
    pub fn next(&self, prefixes: &mut Prefixes, sequences: &[&[Token]]) -> Vec<Token> {
        let last = prefixes.read(sequences).into_iter().filter_map(|path| path.last().copied());
        greatest(self.head.logits(prefixes.states(last))).into_iter().map(|token| token as Token).collect()
    }
}
