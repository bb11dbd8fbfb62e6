//! A case's tensors on a device.

use std::collections::BTreeMap;

use manymat::ops::{SortedIndices, SparseWeights};
use manymat::{Any, Buffer, DType, Queue, Result};

use super::number::{typed, with_type};
use super::{Array, Case, Data, Home, Number, Operand, Role, Sparsity, upload};

/// Fills the gaps of an output. A NaN would hide the writing of another.
pub(super) fn untouched(dtype: DType) -> Number {
    Number::Real(104.0).rounded(dtype)
}

/// The inputs of a case.
#[derive(Default)]
pub struct Inputs {
    /// Of those that have their own.
    pub buffers: BTreeMap<Role, Buffer<Any>>,
    /// The weight, if it is sparse.
    pub sparse: Option<SparseWeights<Any>>,
    /// The indices, if the case has them sorted ahead.
    pub sorted: Option<SortedIndices>,
    /// For each of the case's projections.
    pub projections: Vec<Inputs>,
}

/// All tensors of a case.
pub struct Memory {
    /// What it reads.
    pub inputs: Inputs,
    /// What it writes.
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
    /// Sorts the indices, which must be in their buffer by now, if the case asks for that.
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
        for (&role, owner) in case.inputs.iter().filter(|(_, input)| input.home == Home::Own) {
            let mut buffer = vec![Number::poison(owner.dtype); owner.placement.len];
            for (tenant, input) in &case.inputs {
                if *tenant == role || input.home == Home::With(role) {
                    scatter(input, &data.inputs[tenant], &mut buffer);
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
    /// `data` where the case places it, with poison in the inputs' gaps.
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
