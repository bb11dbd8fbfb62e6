//! A cell's random operands on the device, and its sample of them.
//!
//! Each buffer repeats a short pattern, so the device can fill it with one copy, and the host knows every
//! input without reading it back.

use anyhow::Result;
use fastrand::Rng;
use manymat::ops::{self, Description};
use manymat::{Any, Buffer, Queue, Tensor, TensorMut, TensorView};
use manymat_testkit::Placement;
use manymat_testkit::operators::{
    Array, Case, Data, Inputs, Memory, Operand, Role, array, download, upload,
};

use super::cell::{Cell, Sampling};
use crate::bench::sample::PERIOD;

/// The pattern of each of the case's tensors.
pub fn patterns(case: &Case) -> Data {
    fn draw(case: &Case, rng: &mut Rng) -> Data {
        let mut pattern = |operand: &Operand, is_whole: bool| {
            let len = if is_whole { operand.count() } else { operand.placement.len.min(PERIOD) };
            array(&[len], (0..len).map(|_| operand.draw(rng)))
        };
        // Indices have no period, because repeated indices would find their rows in the cache. Sparse
        // weights have none, because they are encoded on the host.
        let is_whole =
            |role| role == Role::Indices || role == Role::Weight && case.sparsity.is_some();
        Data {
            inputs: case
                .inputs
                .iter()
                .map(|(&role, input)| (role, pattern(input, is_whole(role))))
                .collect(),
            outputs: case.outputs.iter().map(|output| pattern(output, false)).collect(),
            projections: case.projections.iter().map(|projection| draw(projection, rng)).collect(),
        }
    }
    draw(case, &mut Rng::with_seed(0))
}

/// Where the elements of `part` lie within `whole`.
fn window(whole: &Operand, part: &Operand, sampling: Sampling) -> Placement {
    let mut window = Placement { shape: part.shape().to_vec(), ..whole.placement.clone() };
    for ((stride, &len), &kept) in window.strides.iter_mut().zip(whole.shape()).zip(part.shape()) {
        if kept < len && sampling != Sampling::First {
            let step = if sampling == Sampling::Spread { (len - 1) / (kept - 1).max(1) } else { 1 };
            window.offset += (len - 1 - (kept - 1) * step) * *stride as usize;
            *stride *= step as isize;
        }
    }
    window
}

/// What the tensors of the cell's sample hold before the call.
pub fn sample(cell: &Cell, patterns: &Data) -> Data {
    fn cut(whole: &Case, part: &Case, patterns: &Data, sampling: Sampling) -> Data {
        let values = |whole: &Operand, part: &Operand, pattern: &Array| {
            let (places, pattern) =
                (window(whole, part, sampling).places(), pattern.as_slice().unwrap_or_default());
            array(part.shape(), places.into_iter().map(|place| pattern[place % pattern.len()]))
        };
        let inputs = part
            .inputs
            .iter()
            .map(|(role, part)| (*role, values(&whole.inputs[role], part, &patterns.inputs[role])));
        let outputs = whole.outputs.iter().zip(&part.outputs).zip(&patterns.outputs);
        let projections =
            whole.projections.iter().zip(&part.projections).zip(&patterns.projections);
        Data {
            inputs: inputs.collect(),
            outputs: outputs.map(|((whole, part), pattern)| values(whole, part, pattern)).collect(),
            projections: projections
                .map(|((whole, part), patterns)| cut(whole, part, patterns, sampling))
                .collect(),
        }
    }
    cut(&cell.case, &cell.sample, patterns, cell.sampling())
}

/// Runs a copy, or only records its description so that it can be compiled ahead.
trait Copier: FnMut(TensorView<'_, Any>, TensorMut<'_, Any>) -> Result<()> {}

impl<F: FnMut(TensorView<'_, Any>, TensorMut<'_, Any>) -> Result<()>> Copier for F {}

fn on(queue: &Queue) -> impl Copier {
    |from: TensorView<'_, Any>, to: TensorMut<'_, Any>| Ok(ops::eltwise(from).run_into(queue, to)?)
}

fn allocate(queue: &Queue, operand: &Operand, pattern: &Array) -> Result<Buffer<Any>> {
    Ok(Buffer::zeros_of(
        queue,
        operand.dtype,
        operand.placement.len.next_multiple_of(pattern.len()),
    )?)
}

fn fill(
    queue: &Queue,
    buffer: &mut Buffer<Any>,
    pattern: &Array,
    copy: &mut impl Copier,
) -> Result<()> {
    let period = upload(queue, buffer.dtype(), pattern.as_slice().unwrap_or_default())?;
    let shape = [buffer.len() / period.len(), period.len()];
    let periods = TensorMut::from_parts(buffer, 0, shape, [period.len() as isize, 1])?;
    copy(TensorView::from_parts(&period, 0, shape, [0, 1])?, periods)
}

fn inputs(queue: &Queue, case: &Case, patterns: &Data, copy: &mut impl Copier) -> Result<Inputs> {
    let mut made = Inputs::default();
    for ((&role, input), pattern) in case.inputs.iter().zip(patterns.inputs.values()) {
        if let Some(sparsity) = case.sparsity.as_ref().filter(|_| role == Role::Weight) {
            made.sparse = Some(sparsity.encode(
                queue,
                input.dtype,
                pattern.as_slice().unwrap_or_default(),
            )?);
        } else {
            let buffer = made.buffers.entry(role).or_insert(allocate(queue, input, pattern)?);
            fill(queue, buffer, pattern, copy)?;
        }
    }
    for (projection, patterns) in case.projections.iter().zip(&patterns.projections) {
        made.projections.push(inputs(queue, projection, patterns, copy)?);
    }
    made.presort(queue, case)?;
    Ok(made)
}

pub struct Operands<'a> {
    pub memory: Memory,
    cell: &'a Cell,
    patterns: &'a Data,
}

impl<'a> Operands<'a> {
    /// Allocates the operands and fills the inputs.
    pub fn new(queue: &Queue, cell: &'a Cell, patterns: &'a Data) -> Result<Self> {
        Self::with_copier(queue, cell, patterns, &mut on(queue))
    }

    /// Allocates the operands as zeros, and describes every copy that the other methods would run.
    pub fn unfilled(
        queue: &Queue,
        cell: &'a Cell,
        patterns: &'a Data,
    ) -> Result<(Self, Vec<Description>)> {
        let mut copies = Vec::new();
        let mut record = |from: TensorView<'_, Any>, to: TensorMut<'_, Any>| {
            copies.push(ops::eltwise(from).describe(to));
            Ok(())
        };
        let mut operands = Self::with_copier(queue, cell, patterns, &mut record)?;
        operands.fill_outputs(queue, &mut record)?;
        operands.read(queue, &mut record)?;
        Ok((operands, copies))
    }

    /// Overwrites the outputs, so that no implementation is credited with the result of the one before it.
    pub fn reset_outputs(&mut self, queue: &Queue) -> Result<()> {
        self.fill_outputs(queue, &mut on(queue))
    }

    /// The sample's part of the outputs.
    pub fn results(&self, queue: &Queue) -> Result<Vec<Array>> {
        self.read(queue, &mut on(queue))
    }

    fn with_copier(
        queue: &Queue,
        cell: &'a Cell,
        patterns: &'a Data,
        copy: &mut impl Copier,
    ) -> Result<Self> {
        let outputs = cell.case.outputs.iter().zip(&patterns.outputs);
        let outputs = outputs
            .map(|(output, pattern)| allocate(queue, output, pattern))
            .collect::<Result<_>>()?;
        Ok(Self {
            memory: Memory { inputs: inputs(queue, &cell.case, patterns, copy)?, outputs },
            cell,
            patterns,
        })
    }

    fn fill_outputs(&mut self, queue: &Queue, copy: &mut impl Copier) -> Result<()> {
        let mut outputs = self.memory.outputs.iter_mut().zip(&self.patterns.outputs);
        outputs.try_for_each(|(buffer, pattern)| fill(queue, buffer, pattern, copy))
    }

    fn read(&self, queue: &Queue, copy: &mut impl Copier) -> Result<Vec<Array>> {
        let Cell { case, sample, .. } = self.cell;
        let read = |((whole, part), buffer): ((&Operand, &Operand), _)| {
            let mut staging = Tensor::zeros_of(queue, part.dtype, part.shape())?;
            copy(window(whole, part, self.cell.sampling()).tensor(buffer)?, staging.view_mut())?;
            Ok(array(part.shape(), download(queue, staging.buffer())?))
        };
        case.outputs.iter().zip(&sample.outputs).zip(&self.memory.outputs).map(read).collect()
    }
}
