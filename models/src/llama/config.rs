//! The `config.json` of a Llama model, in any of the formats that versions of transformers have written.

use std::num::NonZero;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::Checkpoint;

#[derive(Deserialize)]
pub struct Config {
    pub vocab_size: usize,
    pub max_position_embeddings: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub rms_norm_eps: f64,
    #[serde(default)]
    pub tie_word_embeddings: bool,
    num_attention_heads: NonZero<usize>,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    hidden_act: String,
    rope_theta: Option<f64>,
    #[serde(default, alias = "rope_scaling")]
    rope_parameters: Value,
    /// This can be absent, a single token or a list of tokens.
    #[serde(default)]
    eos_token_id: Value,
}

impl Config {
    pub fn read(checkpoint: &Checkpoint) -> Result<Self> {
        let config: Self = checkpoint.config("llama")?;
        ensure!(config.hidden_act == "silu", "the activation is {}, not silu", config.hidden_act);
        let rope = &config.rope_parameters;
        let is_plain = rope.is_null() || rope["rope_type"] == "default";
        ensure!(is_plain, "scaled rotary positions are not supported: {rope}");
        Ok(config)
    }

    pub fn heads(&self) -> usize {
        self.num_attention_heads.get()
    }

    pub fn key_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.heads())
    }

    pub fn head_size(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.heads())
    }

    pub fn theta(&self) -> f64 {
        self.rope_parameters["rope_theta"].as_f64().or(self.rope_theta).unwrap_or(10_000.0)
    }

    pub fn ends_text(&self, token: u32) -> bool {
        match &self.eos_token_id {
            Value::Array(ends) => ends.contains(&token.into()),
            end => end == token,
        }
    }
}
