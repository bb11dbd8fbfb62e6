//! Layers that have weights. Applying a layer returns an operator without running it, so that the caller can add
//! post-ops.

use anyhow::{Result, ensure};
use manymat::ops::{self, Operator, kind};
use manymat::{DeviceKind, Tensor, TensorView};

use crate::weights::Weights;

/// Checks that `token` is in the vocabulary. `gather` returns zeros for an index that is out of range, which
/// would hide a mismatched tokenizer.
pub fn check_token(token: u32, vocabulary: usize) -> Result<()> {
    ensure!(
        (token as usize) < vocabulary,
        "token {token} is outside the vocabulary of {vocabulary}"
    );
    Ok(())
}

/// x·Wᵀ, plus a bias if the checkpoint has one.
pub struct Linear {
    weight: Tensor<f32>,
    /// The axes of `weight` that are the outputs and the inputs.
    axes: [isize; 2],
    bias: Option<Tensor<f32>>,
}

impl Linear {
    pub fn load(weights: &Weights, name: &str, inputs: usize, outputs: usize) -> Result<Self> {
        Self::merged(weights, inputs, &[(name.into(), outputs)])
    }

    /// Merges layers that share an input into one product, whose output concatenates theirs. Each part gives a
    /// layer's name and its number of outputs.
    pub fn merged(weights: &Weights, inputs: usize, parts: &[(String, usize)]) -> Result<Self> {
        let queue = weights.queue;
        let outputs = parts.iter().map(|(_, outputs)| outputs).sum();
        // CPU kernels vectorise along the outputs, so on a CPU that axis is stored contiguously.
        let (axes, shape) = match queue.device().info().kind {
            DeviceKind::Cpu => ([1, 0], [inputs, outputs]),
            _ => ([0, 1], [outputs, inputs]),
        };
        let mut weight = Tensor::zeros(queue, shape)?;
        let has_bias = parts.iter().any(|(name, _)| weights.contains(&format!("{name}.bias")));
        let mut bias = has_bias.then(|| Tensor::zeros(queue, [outputs])).transpose()?;

        let mut start = 0;
        for (name, outputs) in parts {
            let own = start..start + outputs;
            let rows = weight.view_mut().permute(axes)?.narrow(0, own.clone())?;
            weights.load_into(&format!("{name}.weight"), rows)?;
            if let Some(bias) = &mut bias {
                weights.load_into(&format!("{name}.bias"), bias.view_mut().narrow(0, own)?)?;
            }
            start += outputs;
        }
        Ok(Self { weight, axes, bias })
    }

    /// W as `[outputs, inputs]`, whatever its layout in memory.
    pub fn weight(&self) -> TensorView<'_, f32> {
        self.weight.view().permute(self.axes).expect("a matrix has two axes")
    }

    pub fn of<'a>(&'a self, x: &'a Tensor<f32>) -> Operator<'a, kind::Matmul, Tensor<f32>> {
        let product = ops::linear(x, self.weight());
        match &self.bias {
            Some(bias) => product.bias(bias),
            None => product,
        }
    }
}

pub struct LayerNorm {
    weight: Tensor<f32>,
    bias: Tensor<f32>,
    epsilon: f64,
}

impl LayerNorm {
    pub fn load(weights: &Weights, name: &str, width: usize, epsilon: f64) -> Result<Self> {
        let load = |part| weights.load(&format!("{name}.{part}"), &[width]);
        Ok(Self { weight: load("weight")?, bias: load("bias")?, epsilon })
    }

    pub fn of<'a>(&'a self, x: &'a Tensor<f32>) -> Operator<'a, kind::Norm, Tensor<f32>> {
        ops::layer_norm(x, -1).weight(&self.weight).bias(&self.bias).epsilon(self.epsilon)
    }
}

pub struct RmsNorm {
    weight: Tensor<f32>,
    epsilon: f64,
}

impl RmsNorm {
    pub fn load(weights: &Weights, name: &str, width: usize, epsilon: f64) -> Result<Self> {
        Ok(Self { weight: weights.load(&format!("{name}.weight"), &[width])?, epsilon })
    }

    pub fn of<'a>(
        &'a self,
        x: impl Into<TensorView<'a, f32>>,
    ) -> Operator<'a, kind::Norm, Tensor<f32>> {
        ops::rms_norm(x, -1).weight(&self.weight).epsilon(self.epsilon)
    }
}
