//! `config.json`. What it leaves out has transformers' default.

use anyhow::{Result, ensure};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Config {
    model_type: String,
    #[serde(default = "two")]
    pub scale_factor: usize,
    #[serde(default)]
    pub text_config: TextConfig,
    #[serde(default)]
    pub vision_config: VisionConfig,
}

#[derive(Deserialize)]
#[serde(default)]
pub struct TextConfig {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    pub rms_norm_eps: f32,
    pub vocab_size: usize,
    hidden_act: String,
    attention_bias: bool,
    mlp_bias: bool,
    rope_theta: f64,
    #[serde(alias = "rope_scaling")]
    rope_parameters: Option<Rope>,
}

#[derive(Deserialize)]
struct Rope {
    #[serde(alias = "type")]
    rope_type: String,
    rope_theta: Option<f64>,
}

#[derive(Deserialize)]
#[serde(default)]
pub struct VisionConfig {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub image_size: usize,
    pub patch_size: usize,
    pub layer_norm_eps: f64,
    hidden_act: String,
}

fn two() -> usize {
    2
}

impl Default for TextConfig {
    fn default() -> Self {
        Self {
            hidden_size: 4096,
            intermediate_size: 11008,
            num_hidden_layers: 32,
            num_attention_heads: 32,
            num_key_value_heads: None,
            head_dim: None,
            rms_norm_eps: 1e-6,
            vocab_size: 32000,
            hidden_act: "silu".to_owned(),
            attention_bias: false,
            mlp_bias: false,
            rope_theta: 1e4,
            rope_parameters: None,
        }
    }
}

impl Default for VisionConfig {
    fn default() -> Self {
        Self {
            hidden_size: 1152,
            intermediate_size: 3072,
            num_hidden_layers: 12,
            num_attention_heads: 16,
            image_size: 224,
            patch_size: 32,
            layer_norm_eps: 1e-6,
            hidden_act: "gelu_pytorch_tanh".to_owned(),
        }
    }
}

impl Config {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let config: Self = serde_json::from_slice(bytes)?;
        let Self { model_type, text_config: text, vision_config: vision, scale_factor } = &config;
        ensure!(
            ["idefics3", "smolvlm"].contains(&model_type.as_str()),
            "the model is a `{model_type}`, and only the SmolVLM family (idefics3, smolvlm) can be used"
        );
        let plain_rope = text.rope_parameters.as_ref().is_none_or(|rope| rope.rope_type == "default");
        ensure!(plain_rope, "scaled rotary embeddings are not supported");
        ensure!(!text.attention_bias && !text.mlp_bias, "biases in the decoder are not supported");
        ensure!(
            text.hidden_act == "silu" && vision.hidden_act == "gelu_pytorch_tanh",
            "`hidden_act` must be silu for text and gelu_pytorch_tanh for vision"
        );
        let divisors =
            [text.num_attention_heads, text.key_heads(), vision.num_attention_heads, vision.patch_size, *scale_factor];
        ensure!(!divisors.contains(&0), "numbers of heads, `patch_size` and `scale_factor` must be above 0");
        Ok(config)
    }
}

impl TextConfig {
    pub fn key_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub fn head_width(&self) -> usize {
        self.head_dim.unwrap_or_else(|| self.hidden_size / self.num_attention_heads)
    }

    pub fn theta(&self) -> f64 {
        self.rope_parameters.as_ref().and_then(|rope| rope.rope_theta).unwrap_or(self.rope_theta)
    }
}
