//! BERT as a sentence encoder. A sentence's embedding is the mean of its final hidden states, normalised to unit
//! length.

use std::iter::repeat_n;
use std::num::NonZero;

use anyhow::{Result, ensure};
use manymat::ops::{self, Post};
use manymat::{Queue, Tensor};
use serde::Deserialize;

use crate::Checkpoint;
use crate::layers::{LayerNorm, Linear, check_token};
use crate::weights::Weights;

#[derive(Deserialize)]
struct Config {
    vocab_size: usize,
    type_vocab_size: usize,
    max_position_embeddings: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: NonZero<usize>,
    layer_norm_eps: f64,
    hidden_act: String,
    position_embedding_type: Option<String>,
}

/// Sequences of tokens on a device, padded to one length.
pub struct PaddedBatch {
    /// `[batch, length]`
    tokens: Tensor<i32>,
    /// `[batch]`: how many tokens of each sequence are not padding.
    counts: Tensor<i32>,
    /// `[batch, 1, length]`: each token's weight in the mean over its sequence.
    shares: Tensor<f32>,
    shape: [usize; 2],
    greatest_token: u32,
}

impl PaddedBatch {
    /// Pads `sequences` to the length of the longest, and uploads them.
    pub fn new(queue: &Queue, sequences: &[&[u32]]) -> Result<Self> {
        let batch = sequences.len();
        let length = sequences.iter().map(|sequence| sequence.len()).max().unwrap_or(0);
        let (mut tokens, mut counts, mut shares) = (Vec::new(), Vec::new(), Vec::new());
        for sequence in sequences {
            let (count, padding) = (sequence.len(), length - sequence.len());
            tokens.extend(sequence.iter().map(|&token| token as i32).chain(repeat_n(0, padding)));
            counts.push(count as i32);
            shares.extend(repeat_n(1.0 / count as f32, count).chain(repeat_n(0.0, padding)));
        }
        Ok(Self {
            tokens: Tensor::from_slice(queue, [batch, length], &tokens)?,
            counts: Tensor::from_slice(queue, [batch], &counts)?,
            shares: Tensor::from_slice(queue, [batch, 1, length], &shares)?,
            shape: [batch, length],
            greatest_token: sequences.iter().copied().flatten().copied().max().unwrap_or(0),
        })
    }

    /// The number of sequences, and their padded length.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }
}

/// The encoder, with its weights on a device.
pub struct Bert {
    config: Config,
    words: Tensor<f32>,
    positions: Tensor<f32>,
    segments: Tensor<f32>,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

impl Bert {
    /// Loads the weights onto `queue`'s device, as f32.
    pub fn load(queue: &Queue, checkpoint: &Checkpoint) -> Result<Self> {
        let config: Config = checkpoint.config("bert")?;
        let Config { hidden_size: width, num_attention_heads: heads, .. } = config;
        ensure!(width % heads == 0, "{heads} heads do not divide a width of {width}");
        ensure!(config.hidden_act == "gelu", "the activation is {}, not gelu", config.hidden_act);
        if let Some(kind) = &config.position_embedding_type {
            ensure!(kind == "absolute", "positions are {kind}, not absolute");
        }

        let bytes = checkpoint.read("model.safetensors")?;
        let weights = &Weights::parse(queue, &bytes)?;
        let table =
            |of, rows| weights.load(&format!("embeddings.{of}_embeddings.weight"), &[rows, width]);
        Ok(Self {
            words: table("word", config.vocab_size)?,
            positions: table("position", config.max_position_embeddings)?,
            segments: table("token_type", config.type_vocab_size)?,
            norm: LayerNorm::load(weights, "embeddings.LayerNorm", width, config.layer_norm_eps)?,
            layers: (0..config.num_hidden_layers)
                .map(|index| Layer::load(weights, &config, index))
                .collect::<Result<_>>()?,
            config,
        })
    }

    /// The maximum number of tokens in a sequence.
    pub fn max_length(&self) -> usize {
        self.config.max_position_embeddings
    }

    /// Enqueues a forward pass. The result is `[batch, width]`, with a unit vector for each sequence.
    pub fn embed(&self, queue: &Queue, input: &PaddedBatch) -> Result<Tensor<f32>> {
        let ([batch, length], width) = (input.shape, self.config.hidden_size);
        check_token(input.greatest_token, self.config.vocab_size)?;
        let embedded = ops::gather(&self.words, 0, &input.tokens)
            .then(Post::add(self.segments.view().select(0, 0)?))
            .then(Post::add(self.positions.view().narrow(0, ..length)?))
            .run(queue)?;
        let mut x = self.norm.of(&embedded).run(queue)?;

        let heads = self.config.num_attention_heads.get();
        for layer in &self.layers {
            let context = layer.attend(queue, &x, &input.counts, [heads, width / heads])?;
            x = layer.mix(queue, &x, &context)?;
        }

        let means = ops::transpose_matmul(&input.shares, &x).run(queue)?.reshape([batch, width])?;
        // A vector's length is √width times its root mean square.
        let to_unit_length = Post::linear((width as f64).sqrt().recip(), 0.0);
        Ok(ops::rms_norm(&means, -1).epsilon(1e-24).then(to_unit_length).run(queue)?)
    }
}

struct Layer {
    qkv: Linear,
    out: Linear,
    attention_norm: LayerNorm,
    up: Linear,
    down: Linear,
    output_norm: LayerNorm,
}

impl Layer {
    fn load(weights: &Weights, config: &Config, index: usize) -> Result<Self> {
        let Config { hidden_size: width, intermediate_size: inner, .. } = *config;
        let name = |part: &str| format!("encoder.layer.{index}.{part}");
        let linear = |part, inputs, outputs| Linear::load(weights, &name(part), inputs, outputs);
        let norm = |part| LayerNorm::load(weights, &name(part), width, config.layer_norm_eps);
        let qkv =
            ["query", "key", "value"].map(|of| (name(&format!("attention.self.{of}")), width));
        Ok(Self {
            qkv: Linear::merged(weights, width, &qkv)?,
            out: linear("attention.output.dense", width, width)?,
            attention_norm: norm("attention.output.LayerNorm")?,
            up: linear("intermediate.dense", width, inner)?,
            down: linear("output.dense", inner, width)?,
            output_norm: norm("output.LayerNorm")?,
        })
    }

    /// Heads are split and joined by views, so nothing is copied between the kernels.
    fn attend(
        &self,
        queue: &Queue,
        x: &Tensor<f32>,
        counts: &Tensor<i32>,
        [heads, head_size]: [usize; 2],
    ) -> manymat::Result<Tensor<f32>> {
        let qkv = self.qkv.of(x).run(queue)?;
        let qkv = qkv.view().unflatten(-1, [3, heads, head_size])?;
        let [q, k, v] = [0, 1, 2].map(|part| qkv.select(2, part)?.transpose(1, 2));
        ops::mha_dense(q?, k?, v?).key_counts(counts).merge_heads().run(queue)
    }

    /// The part of the layer that follows attention. Biases, residuals and the activation are fused into the
    /// products.
    fn mix(
        &self,
        queue: &Queue,
        x: &Tensor<f32>,
        context: &Tensor<f32>,
    ) -> manymat::Result<Tensor<f32>> {
        let sum = self.out.of(context).then(Post::add(x)).run(queue)?;
        let x = self.attention_norm.of(&sum).run(queue)?;
        let inner = self.up.of(&x).then(Post::gelu()).run(queue)?;
        let sum = self.down.of(&inner).then(Post::add(&x)).run(queue)?;
        self.output_norm.of(&sum).run(queue)
    }
}
