//! A Llama decoder, with RMS norms, rotary position embeddings, grouped-query attention and a KV cache.

mod config;

use anyhow::{Result, ensure};
use manymat::ops::{self, Causal, InPlace, Pairing, Post};
use manymat::{Queue, Tensor};

use self::config::Config;
use crate::Checkpoint;
use crate::layers::{Linear, RmsNorm, check_token};
use crate::weights::Weights;

/// The KV cache: the keys and values of the tokens that the model has processed.
pub struct Cache {
    /// Keys and values for each layer, `[key heads, capacity, head size]`.
    layers: Vec<[Tensor<f32>; 2]>,
    len: usize,
}

/// The decoder, with its weights on a device.
pub struct Llama {
    config: Config,
    /// The embedding table is stored as a linear layer, because a model with tied weights also computes its
    /// logits with it.
    words: Linear,
    layers: Vec<Layer>,
    norm: RmsNorm,
    untied_head: Option<Linear>,
}

impl Llama {
    /// Loads the weights onto `queue`'s device, as f32.
    pub fn load(queue: &Queue, checkpoint: &Checkpoint) -> Result<Self> {
        let config = Config::read(checkpoint)?;
        let bytes = checkpoint.read("model.safetensors")?;
        let weights = &Weights::parse(queue, &bytes)?;
        let table = |name| Linear::load(weights, name, config.hidden_size, config.vocab_size);
        Ok(Self {
            words: table("model.embed_tokens")?,
            layers: (0..config.num_hidden_layers)
                .map(|index| Layer::load(weights, &config, index))
                .collect::<Result<_>>()?,
            norm: RmsNorm::load(weights, "model.norm", config.hidden_size, config.rms_norm_eps)?,
            untied_head: (!config.tie_word_embeddings).then(|| table("lm_head")).transpose()?,
            config,
        })
    }

    /// An empty cache with room for `capacity` tokens.
    pub fn cache(&self, queue: &Queue, capacity: usize) -> Result<Cache> {
        let config = &self.config;
        let max_length = config.max_position_embeddings;
        ensure!(
            capacity <= max_length,
            "{capacity} tokens exceed the model's limit of {max_length}"
        );
        let zeros = || Tensor::zeros(queue, [config.key_heads(), capacity, config.head_size()]);
        let layers = self.layers.iter().map(|_| Ok([zeros()?, zeros()?])).collect::<Result<_>>()?;
        Ok(Cache { layers, len: 0 })
    }

    /// Whether `token` is an end-of-sequence token.
    pub fn ends_text(&self, token: u32) -> bool {
        self.config.ends_text(token)
    }

    /// Appends `tokens` to those in `cache`, and returns the most likely next token.
    pub fn next_token(&self, queue: &Queue, tokens: &[u32], cache: &mut Cache) -> Result<u32> {
        let logits = self.logits(queue, tokens, cache)?;
        Ok(ops::argmax(&logits, -1).run(queue)?.to_vec(queue)?[0] as u32)
    }

    fn logits(&self, queue: &Queue, tokens: &[u32], cache: &mut Cache) -> Result<Tensor<f32>> {
        ensure!(!tokens.is_empty(), "there is no token to continue from");
        let (config, length) = (&self.config, tokens.len());
        tokens.iter().try_for_each(|&token| check_token(token, config.vocab_size))?;
        let tokens = Tensor::<i32>::from_slice(queue, [length], bytemuck::cast_slice(tokens))?;
        let step = Step {
            start: cache.len,
            key_count: Tensor::from_slice(queue, [], &[(cache.len + length) as i32])?,
        };

        let mut x = ops::gather(self.words.weight(), 0, &tokens).run(queue)?;
        for (layer, cached) in self.layers.iter().zip(&mut cache.layers) {
            layer.attend(queue, config, &step, cached, &mut x)?;
            layer.feed_forward(queue, &mut x)?;
        }
        cache.len += length;

        let last = self.norm.of(x.view().narrow(0, length - 1..)?).run(queue)?;
        Ok(self.untied_head.as_ref().unwrap_or(&self.words).of(&last).run(queue)?)
    }
}

/// The values that all layers share in one forward pass.
struct Step {
    /// The position of the first new token.
    start: usize,
    /// The number of valid keys. Passing a count, instead of a narrower view of the cache, lets every token reuse
    /// the same plan.
    key_count: Tensor<i32>,
}

struct Layer {
    attention_norm: RmsNorm,
    qkv: Linear,
    out: Linear,
    feed_forward_norm: RmsNorm,
    gate: Linear,
    up: Linear,
    down: Linear,
}

impl Layer {
    fn load(weights: &Weights, config: &Config, index: usize) -> Result<Self> {
        let Config { hidden_size: width, intermediate_size: inner, .. } = *config;
        let [q_width, kv_width] =
            [config.heads(), config.key_heads()].map(|n| n * config.head_size());
        let name = |part: &str| format!("model.layers.{index}.{part}");
        let linear = |part, inputs, outputs| Linear::load(weights, &name(part), inputs, outputs);
        let norm = |part| RmsNorm::load(weights, &name(part), width, config.rms_norm_eps);
        let qkv = [("q", q_width), ("k", kv_width), ("v", kv_width)]
            .map(|(of, outputs)| (name(&format!("self_attn.{of}_proj")), outputs));
        Ok(Self {
            attention_norm: norm("input_layernorm")?,
            qkv: Linear::merged(weights, width, &qkv)?,
            out: linear("self_attn.o_proj", q_width, width)?,
            feed_forward_norm: norm("post_attention_layernorm")?,
            gate: linear("mlp.gate_proj", width, inner)?,
            up: linear("mlp.up_proj", width, inner)?,
            down: linear("mlp.down_proj", inner, width)?,
        })
    }

    /// Adds attention's result to `x`, which is `[length, width]`.
    fn attend(
        &self,
        queue: &Queue,
        config: &Config,
        step: &Step,
        [keys, values]: &mut [Tensor<f32>; 2],
        x: &mut Tensor<f32>,
    ) -> manymat::Result<()> {
        let (heads, key_heads) = (config.heads(), config.key_heads());
        let normed = self.attention_norm.of(&*x).run(queue)?;
        let mut qkv = self.qkv.of(&normed).run(queue)?;
        let qkv = qkv.view_mut().unflatten(-1, [heads + 2 * key_heads, config.head_size()])?;
        // The heads of Q and K are adjacent in memory, so one kernel rotates both.
        let (mut qk, v) = qkv.transpose(0, 1)?.split_at(0, heads + key_heads)?;
        ops::rope(InPlace, Pairing::Halves, config.theta())
            .start(step.start)
            .run_into(queue, &mut qk)?;
        let (q, k) = qk.split_at(0, heads)?;
        ops::kv_append(&k, &v).start(step.start).run_into(queue, (&mut *keys, &mut *values))?;

        let context = ops::mha_dense(&q, &*keys, &*values)
            .key_counts(&step.key_count)
            .causal(Causal::BottomRight)
            .merge_heads()
            .run(queue)?;
        self.out.of(&context).then(Post::add(InPlace)).run_into(queue, x)
    }

    /// Adds SwiGLU's result to `x`. The gating and the residual are fused into the products.
    fn feed_forward(&self, queue: &Queue, x: &mut Tensor<f32>) -> manymat::Result<()> {
        let normed = self.feed_forward_norm.of(&*x).run(queue)?;
        let up = self.up.of(&normed).run(queue)?;
        let gated = self.gate.of(&normed).then(Post::swish(1.0)).then(Post::mul(&up)).run(queue)?;
        self.down.of(&gated).then(Post::add(InPlace)).run_into(queue, x)
    }
}
