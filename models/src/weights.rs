//! Loads the tensors of a safetensors file onto a device, as f32.

use anyhow::{Context, Result, bail};
use manymat::{Any, Element, Queue, Tensor, TensorMut, bf16, f16, ops};
use safetensors::tensor::TensorView as Stored;
use safetensors::{Dtype, SafeTensors};

pub struct Weights<'a> {
    pub queue: &'a Queue,
    file: SafeTensors<'a>,
}

impl<'a> Weights<'a> {
    pub fn parse(queue: &'a Queue, bytes: &'a [u8]) -> Result<Self> {
        let file = SafeTensors::deserialize(bytes).context("model.safetensors is not valid")?;
        Ok(Self { queue, file })
    }

    pub fn contains(&self, name: &str) -> bool {
        self.file.tensor(name).is_ok()
    }

    pub fn load(&self, name: &str, shape: &[usize]) -> Result<Tensor<f32>> {
        let mut tensor = Tensor::zeros(self.queue, shape)?;
        self.load_into(name, tensor.view_mut())?;
        Ok(tensor)
    }

    /// Uploads a tensor in its stored type. One kernel then casts it and copies it into the layout of `target`.
    pub fn load_into(&self, name: &str, target: TensorMut<'_, f32>) -> Result<()> {
        let stored = self.file.tensor(name).context("model.safetensors is incomplete")?;
        let (found, expected) = (stored.shape(), target.view().shape());
        if found != expected {
            bail!("{name} is {found:?}, but config.json implies {expected:?}");
        }
        let uploaded = match stored.dtype() {
            Dtype::F32 => self.upload::<f32>(&stored)?,
            Dtype::F16 => self.upload::<f16>(&stored)?,
            Dtype::BF16 => self.upload::<bf16>(&stored)?,
            other => bail!("{name} is {other}, not F32, F16 or BF16"),
        };
        Ok(ops::eltwise(&uploaded).run_into(self.queue, target)?)
    }

    fn upload<T: Element>(&self, stored: &Stored<'_>) -> Result<Tensor<Any>> {
        // The format does not promise that the bytes are aligned.
        let values: Vec<T> = bytemuck::pod_collect_to_vec(stored.data());
        Ok(Tensor::from_slice(self.queue, stored.shape(), &values)?.erase())
    }
}
