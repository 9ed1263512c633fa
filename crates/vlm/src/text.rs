//! Tokens, and the layout of a conversation that the family was trained on.

use anyhow::{Context, Result, anyhow};
use tokenizers::{DecodeOptions, EncodeOptions, Tokenizer};

pub type Token = u32;

pub struct Text {
    tokenizer: Tokenizer,
    start: Token,
    /// Ends each turn.
    pub end: Token,
    around_image: Token,
    whole_image: Vec<Token>,
}

impl Text {
    pub(crate) fn new(json: &[u8]) -> Result<Self> {
        let tokenizer = tokenizers::from_bytes(json).map_err(|error| anyhow!(error))?;
        let special = |name: &str| tokenizer.token_to_id(name).with_context(|| format!("it has no token {name}"));
        let (start, end) = (special("<|im_start|>")?, special("<end_of_utterance>")?);
        let around_image = special("<fake_token_around_image>")?;
        let whole_image = encode(&tokenizer, "<global-img>", false)?;
        Ok(Self { tokenizer, start, end, around_image, whole_image })
    }

    /// The names of special tokens stay text.
    pub fn encode(&self, text: &str) -> Result<Vec<Token>> {
        encode(&self.tokenizer, text, true)
    }

    pub fn decode(&self, tokens: &[Token]) -> Result<String> {
        self.tokenizer.decode(tokens, &DecodeOptions::default()).map_err(|error| anyhow!(error))
    }

    /// A user's turns, up to where the answer starts. The tokens of an image, if any, open the first.
    pub fn prompt(&self, image: &[Token], turns: &[&str]) -> Result<Vec<Token>> {
        let mut tokens = vec![self.start];
        for (index, turn) in turns.iter().enumerate() {
            if index == 0 && !image.is_empty() {
                let around = [self.around_image];
                tokens.extend([&self.encode("User:")?, &around[..], &self.whole_image, image, &around].concat());
                tokens.extend(self.encode(turn)?);
            } else {
                tokens.extend(self.encode(&format!("{}User: {turn}", if index == 0 { "" } else { "\n" }))?);
            }
            tokens.push(self.end);
        }
        tokens.extend(self.encode("\nAssistant:")?);
        Ok(tokens)
    }
}

fn encode(tokenizer: &Tokenizer, text: &str, plain: bool) -> Result<Vec<Token>> {
    let mut options = EncodeOptions::default();
    (options.add_special_tokens, options.encode_special_tokens) = (false, plain);
    let encodings = tokenizer.encode(text, &options).wait().map_err(|error| anyhow!(error))?;
    Ok(encodings.iter().flat_map(|encoding| encoding.ids()).copied().collect())
}
