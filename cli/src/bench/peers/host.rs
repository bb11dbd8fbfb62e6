//! What the peers that run on the host share: copies of a cell's operands, and a parallel loop over its batch.
//!
//! The copies are buffers of the host device, so they have the same alignment and page size as ours. The loop runs on
//! the thread pool that the host device uses. No transfer is timed.

use std::ops::{Deref, DerefMut};
use std::slice;

use anyhow::{Context, Result};
use manymat::interop::bindings::{Mutex, host_pointer};
use manymat::{Any, Buffer, DType, Device, Float, Order, Queue, View, ViewMut};
use manymat_testkit::solvers::Case;
use rayon::prelude::*;

use super::{BlasGemm, Operands, solvers};
use crate::bench::timing;

/// A task of the thread pool has at least this many elements of an operand, which hides the cost of scheduling it.
const TASK_ELEMENTS: usize = 1 << 14;

/// The number of items in a task, which is a multiple of `lanes`.
fn items_per_task(item_len: usize, lanes: usize) -> usize {
    TASK_ELEMENTS.div_ceil(item_len).next_multiple_of(lanes)
}

/// A buffer of the host device, as a slice.
pub struct HostArray<T> {
    address: usize,
    buffer: Buffer<T>,
}

impl<T: Float> HostArray<T> {
    pub fn zeros(len: usize) -> Result<Self> {
        let buffer = Buffer::zeros(&Device::open("host")?.queue()?, len)?;
        let address =
            host_pointer(&buffer).context("a buffer of the host has no address")? as usize;
        Ok(Self { address, buffer })
    }

    /// A copy of the first `len` elements of `buffer`.
    fn download(queue: &Queue, buffer: &Buffer<Any>, len: usize) -> Result<Self> {
        let (all, mut copy) = (View::from_parts(buffer, 0, [len, 1], [1, 0])?, Self::zeros(len)?);
        all.typed()?.read(queue, Order::ColMajor, &mut copy)?;
        Ok(copy)
    }
}

impl<T> Deref for HostArray<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the buffer is initialised, and nothing else has access to it.
        unsafe { slice::from_raw_parts(self.address as _, self.buffer.len()) }
    }
}

impl<T> DerefMut for HostArray<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the buffer is initialised, and nothing else has access to it.
        unsafe { slice::from_raw_parts_mut(self.address as _, self.buffer.len()) }
    }
}

/// Scratch memory that tasks borrow in turn, so that none is allocated while a peer is timed.
pub struct ScratchPool<S>(Mutex<Vec<S>>);

impl<S> ScratchPool<S> {
    pub fn new(mut allocate: impl FnMut() -> Result<S>) -> Result<Self> {
        let for_each_thread = (0..rayon::current_num_threads()).map(|_| allocate());
        Ok(Self(Mutex::new(for_each_thread.collect::<Result<_>>()?)))
    }

    pub fn with(&self, task: impl FnOnce(&mut S)) {
        let mut scratch =
            self.0.lock().pop().expect("no more tasks run at once than there are threads");
        task(&mut scratch);
        self.0.lock().push(scratch);
    }
}

/// Consecutive items of a product. Each slice starts at the first of them.
pub struct GemmTask<'a, T> {
    pub count: usize,
    /// A and B, in the order of [`BlasGemm::matrices`].
    pub inputs: [&'a [T]; 2],
    pub c: &'a mut [T],
}

/// Verifies and times `multiply`. Every task but the last has a multiple of `lanes` items.
pub fn time_gemm<T: Float>(
    queue: &Queue,
    operands: &mut Operands,
    (gemm, lanes): (&BlasGemm, usize),
    multiply: impl Fn(GemmTask<'_, T>) + Sync,
) -> Result<f64> {
    let ([a, b, c], mut seconds) = (gemm.matrices, 0.0);
    let item_len = c.item_stride.max(c.leading * gemm.sizes[1]);
    let items = items_per_task(item_len, lanes);
    operands.verify(queue, |operands| {
        let [in_a, in_b, results] = gemm.matrices.map(|matrix| {
            let buffer = &operands.buffers[matrix.buffer];
            HostArray::<T>::download(queue, buffer, buffer.len())
        });
        let (factors, mut results) = ([(a, in_a?), (b, in_b?)], results?);
        let run = |results: &mut HostArray<T>| {
            let end = results.len().min(c.offset + gemm.count * item_len);
            let tasks = results[c.offset..end].par_chunks_mut(items * item_len).enumerate();
            tasks.for_each(|(task, c)| {
                let first = task * items;
                let inputs =
                    factors.each_ref().map(|(of, all)| &all[of.offset + first * of.item_stride..]);
                multiply(GemmTask { count: items.min(gemm.count - first), inputs, c });
            });
        };
        run(&mut results);
        let on_device =
            ViewMut::from_parts(&mut operands.buffers[2], 0, [results.len(), 1], [1, 0])?;
        on_device.typed()?.write(queue, Order::ColMajor, &results)?;
        seconds = timing::on_host(&mut results, |_| (), run);
        Ok(())
    })?;
    Ok(seconds)
}

/// A solver's A, B, C and list for its whole batch, all in A's type.
pub struct SolverArrays<T> {
    pub case: Case,
    /// The number of elements in each item. An absent operand has one, so that all four split into as many tasks.
    pub lens: [usize; 4],
    pub inputs: [HostArray<T>; 4],
    pub results: [HostArray<T>; 4],
}

impl<T: Float> SolverArrays<T> {
    pub fn new(queue: &Queue, operands: &mut solvers::Operands<'_>) -> Result<Self> {
        let case = operands.cell.case(operands.cell.repeats);
        operands.reset(queue, operands.cell.repeats)?;
        let lens = case.uses().map(|used| (used.shape[0] * used.shape[1]).max(1));
        let [a, b, c, list] = [0, 1, 2, 3].map(|slot| match case.uses()[slot].is_read {
            true => HostArray::download(queue, &operands.buffers[slot], lens[slot] * case.count()),
            false => HostArray::zeros(lens[slot] * case.count()),
        });
        let inputs = [a?, b?, c?, list?];
        let [a, b, c, list] = inputs.each_ref().map(|input| HostArray::zeros(input.len()));
        Ok(Self { case, lens, inputs, results: [a?, b?, c?, list?] })
    }

    /// Times `solve`, which works in place on the operands of a task. Every task but the last has a multiple of
    /// `lanes` items.
    pub fn time(&mut self, lanes: usize, solve: impl Fn([&mut [T]; 4]) + Sync) -> f64 {
        let (uses, inputs) = (self.case.uses(), &self.inputs);
        let task_lens = self.lens.map(|len| len * items_per_task(self.lens[0], lanes));
        let reset = |results: &mut [HostArray<T>; 4]| {
            for slot in (0..4).filter(|&slot| uses[slot].is_read) {
                let from = inputs[slot].par_chunks(task_lens[slot]);
                let to = results[slot].par_chunks_mut(task_lens[slot]);
                to.zip(from).for_each(|(to, from)| to.copy_from_slice(from));
            }
        };
        timing::on_host(&mut self.results, reset, |[a, b, c, list]| {
            let tasks = (
                a.par_chunks_mut(task_lens[0]),
                b.par_chunks_mut(task_lens[1]),
                c.par_chunks_mut(task_lens[2]),
                list.par_chunks_mut(task_lens[3]),
            );
            tasks.into_par_iter().for_each(|task| solve(task.into()));
        })
    }

    /// Fails if the results are wrong.
    pub fn verify(&self, queue: &Queue, operands: &mut solvers::Operands<'_>) -> Result<()> {
        for (slot, used) in self.case.uses().into_iter().enumerate().filter(|(_, it)| it.is_written)
        {
            let results = &self.results[slot];
            let pivots = || Vec::from_iter(results.iter().map(|pivot| pivot.to_c64().re as i32));
            operands.buffers[slot] = match used.dtype {
                DType::I32 => Buffer::from_slice(queue, &pivots())?.erase(),
                _ => Buffer::from_slice(queue, results)?.erase(),
            };
        }
        operands.verify_peer(queue, operands.cell.repeats)
    }
}
