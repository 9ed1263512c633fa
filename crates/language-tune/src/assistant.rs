//! A tuned model that answers questions.

use anyhow::Result;
use language::{Filled, Scene, Setting};
use stage::Artifacts;
use vlm::{Checkpoint, Decoder, Forest, Packing, Prefixes, Text, Token, generate, greatest, indices};

use crate::Design;
use crate::adapter::{Named, Top};
use crate::design::Saved;

/// In tokens. The longest answer that it learns has about 60.
const LONGEST_ANSWER: usize = 80;

pub struct Assistant {
    pub setting: Setting,
    text: Text,
    frozen: Decoder,
    top: Top,
    weights: Named,
}

impl Assistant {
    /// `tuned` are the outputs of a `language-tune` or `language-align` task.
    pub fn load(checkpoint: &Checkpoint, tuned: &dyn Artifacts) -> Result<Self> {
        let Saved { design, weights, setting } = Saved::read(tuned)?;
        let load = |(name, matrix): (String, vlm::Matrix)| {
            (name, learning::matrix(matrix.values, matrix.width, &checkpoint.device))
        };
        let mut frozen = Decoder::load(checkpoint, 0..design.frozen_layers)?;
        let mut top = Top::load(checkpoint, design, setting.rubric.clone())?;
        [&mut frozen, &mut top.decoder].into_iter().for_each(Decoder::quantize);
        Ok(Self { text: checkpoint.text()?, frozen, top, weights: weights.into_iter().map(load).collect(), setting })
    }

    pub fn design(&self) -> &Design {
        &self.top.design
    }

    /// Answers the last question about each scene, with slots for its figures. `watch` sees each answer as it grows.
    pub fn write(
        &self,
        asked: &[(Vec<&str>, &Scene)],
        mut watch: impl FnMut(&str) -> Result<()>,
    ) -> Result<Vec<String>> {
        let prompts =
            asked.iter().map(|(questions, _)| language::prompt(&self.text, questions)).collect::<Result<Vec<_>>>()?;
        let (top, device) = (&self.top, &self.frozen.device);
        let memory = top.remember(&self.weights, &asked.iter().map(|(_, scene)| *scene).collect::<Vec<_>>());
        // The frozen layers see only text, so they serve all scenes at once. The tuned ones have a line of nodes for each.
        let (mut prefixes, mut forest) = (Prefixes::new(&self.frozen), Forest::default());
        let mut lines: Vec<Vec<usize>> = vec![vec![]; asked.len()];
        let decode = |tokens: &[Token]| Ok(self.text.decode(tokens)?.trim_start().to_owned());
        let answers = generate(&prompts, (Some(self.text.end), LONGEST_ANSWER), |open, sequences| {
            let (mut unread, mut parents, mut lengths, mut lasts) = (vec![], vec![], vec![], vec![]);
            for ((&index, path), sequence) in open.iter().zip(prefixes.read(sequences)).zip(sequences) {
                watch(&decode(&sequence[prompts[index].len()..])?)?;
                let line = &mut lines[index];
                lengths.push(path.len() - line.len());
                for &node in &path[line.len()..] {
                    parents.push(line.last().copied());
                    line.push(forest.next_node() + unread.len());
                    unread.push(node);
                }
                lasts.push(unread.len() - 1);
            }
            let chosen = indices(open.iter().copied(), device);
            let memory = memory.iter().map(|both| both.clone().map(|all| all.select(0, chosen.clone()))).collect();
            let (mut growth, packing) = (forest.grow(&top.decoder, &parents), Packing::new(&lengths, device));
            let x = top.forward(&self.weights, (prefixes.states(unread), &packing, memory), |layer, x, update| {
                growth.pass(layer, x, update)
            });
            let best = greatest(top.head.logits(x.select(0, indices(lasts, device))));
            Ok(best.into_iter().map(|column| top.design.vocabulary[column]).collect())
        })?;
        answers.iter().map(|tokens| decode(tokens)).collect()
    }

    /// A model that takes no stress gets no figures of it.
    pub fn fill(&self, written: &str, scene: &Scene) -> Filled {
        let stress = scene.tokens.as_ref().filter(|_| self.top.design.senses.has_stress());
        language::fill(written, &scene.facts, stress, &self.setting.rubric)
    }
}
