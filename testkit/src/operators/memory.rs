//! A case's tensors on a device.

use std::collections::BTreeMap;

use manymat::ops::{SortedIndices, SparseWeights};
use manymat::{Any, Buffer, DType, Queue, Result};

use super::number::{typed, with_type};
use super::{Array, Backing, Case, Data, Number, Operand, Role, Sparsity, upload};

/// Fills the gaps of an output. If they held NaN, writing a NaN there would not show.
pub(super) fn untouched(dtype: DType) -> Number {
    Number::Real(104.0).rounded(dtype)
}

/// The inputs of a case.
#[derive(Default)]
pub struct Inputs {
    /// The buffer of each input that has its own.
    pub buffers: BTreeMap<Role, Buffer<Any>>,
    /// The weight, if it is sparse.
    pub sparse: Option<SparseWeights<Any>>,
    /// The indices, if the case sorts them in advance.
    pub sorted: Option<SortedIndices>,
    /// The inputs of each projection.
    pub projections: Vec<Inputs>,
}

/// All tensors of a case.
pub struct Memory {
    /// The tensors that it reads.
    pub inputs: Inputs,
    /// The tensors that it writes.
    pub outputs: Vec<Buffer<Any>>,
}

fn scatter(operand: &Operand, values: &Array, buffer: &mut [Number]) {
    for (place, &value) in operand.placement.places().into_iter().zip(values) {
        buffer[place] = value;
    }
}

impl Sparsity {
    /// The weights whose blocks hold `values`.
    pub fn encode(
        &self,
        queue: &Queue,
        dtype: DType,
        values: &[Number],
    ) -> Result<SparseWeights<Any>> {
        let Self { shape, block, starts, columns } = self;
        with_type!(dtype, T => {
            SparseWeights::from_blocks(queue, *shape, *block, starts, columns, &typed::<T>(values))
                .map(SparseWeights::erase)
        })
    }
}

impl Inputs {
    /// Sorts the indices if the case asks for that. They must already be in their buffer.
    pub fn presort(&mut self, queue: &Queue, case: &Case) -> Result<()> {
        if case.options.is_presorted {
            let indices =
                case.inputs[&Role::Indices].placement.tensor(&self.buffers[&Role::Indices])?;
            let (len, batch_axes) = (case.scattered_len(), case.options.batch_axes);
            self.sorted = Some(SortedIndices::with_batch_axes(queue, indices, len, batch_axes)?);
        }
        Ok(())
    }

    fn upload(queue: &Queue, case: &Case, data: &Data) -> Result<Self> {
        let mut inputs = Self::default();
        for (&role, owner) in case.inputs.iter().filter(|(_, input)| input.backing == Backing::Own)
        {
            let mut buffer = vec![Number::poison(owner.dtype); owner.placement.len];
            for (sharer, input) in &case.inputs {
                if *sharer == role || input.backing == Backing::With(role) {
                    scatter(input, &data.inputs[sharer], &mut buffer);
                }
            }
            match case.sparsity.as_ref().filter(|_| role == Role::Weight) {
                Some(sparsity) => {
                    inputs.sparse =
                        Some(sparsity.encode(queue, owner.dtype, &buffer[..owner.count()])?)
                }
                None => drop(inputs.buffers.insert(role, upload(queue, owner.dtype, &buffer)?)),
            }
        }
        for (case, data) in case.projections.iter().zip(&data.projections) {
            inputs.projections.push(Self::upload(queue, case, data)?);
        }
        inputs.presort(queue, case)?;
        Ok(inputs)
    }
}

impl Memory {
    /// Uploads `data` in the case's layouts, with the gaps of the inputs poisoned.
    pub(super) fn upload(queue: &Queue, case: &Case, data: &Data) -> Result<Self> {
        let outputs = case.outputs.iter().zip(&data.outputs).map(|(output, values)| {
            let mut buffer = vec![untouched(output.dtype); output.placement.len];
            scatter(output, values, &mut buffer);
            upload(queue, output.dtype, &buffer)
        });
        Ok(Self {
            inputs: Inputs::upload(queue, case, data)?,
            outputs: outputs.collect::<Result<_>>()?,
        })
    }
}
