//! Running a problem's candidates on private copies of a call's operands, to verify and time them.

use std::ptr;
use std::sync::Arc;
use std::time::Instant;

use itertools::{Itertools, chain, izip};
use manymat_device::Buffer;

use super::compare::Comparison;
use super::name::Name;
use super::search::{Autotuner, Harness};
use super::{Report, Search, Winner};
use crate::plan::{Candidate, Prepared, Problem, Request};
use crate::problem::call::{Call, Operand};
use crate::problem::ops::Scalar;
use crate::runtime::workspace;
use crate::view::zeroed_vec;
use crate::{DType, Precision, Queue, Result};

/// A call of a problem, with a copy of each of its buffers in host memory.
pub(crate) struct Sample {
    pub(crate) problem: Problem,
    contents: Vec<Vec<u8>>,
    /// Each refers to an entry of `contents`.
    operands: Vec<Operand<usize>>,
    /// The scalars of the calls that are verified, one after another. The first call is the one that is timed.
    pub(crate) scalars: Vec<Vec<Scalar>>,
    batch: Vec<usize>,
    /// Whether no arithmetic on these operands rounds. Results must then equal those of the host's reference.
    /// Otherwise they must be close to those of the default implementation.
    pub(crate) is_exact: bool,
}

fn download(queue: &Queue, buffer: &Buffer) -> Result<Vec<u8>> {
    let mut bytes = zeroed_vec(buffer.bytes())?;
    queue.raw.download(buffer, 0, &mut bytes)?;
    Ok(bytes)
}

impl Sample {
    /// Waits for the operands of `call`, and downloads them. Operands that share a buffer will share its copy.
    pub(crate) fn copy_of(queue: &Queue, problem: Problem, call: Call<'_>) -> Result<Self> {
        let buffers = call.operands.iter().map(|operand| operand.memory);
        let buffers = buffers.unique_by(|&buffer| ptr::from_ref(buffer)).collect_vec();
        let contents = buffers.iter().map(|buffer| download(queue, buffer)).try_collect()?;
        let position = |buffer| buffers.iter().position(|&it| ptr::eq(it, buffer)).unwrap_or(0);
        let operands = call.operands.iter().map(|it| it.in_memory(position(it.memory))).collect();
        let (scalars, batch) = (vec![call.scalars.into()], call.batch.into());
        Ok(Self { problem, contents, operands, scalars, batch, is_exact: false })
    }

    fn outputs(&self) -> impl Iterator<Item = &Operand<usize>> {
        self.operands.iter().filter(|it| it.is_written).unique_by(|operand| operand.memory)
    }

    /// Searches the implementations that `allowed` leaves, and saves the winner.
    pub(crate) fn tune(
        &self,
        queue: &Queue,
        allowed: Request,
        search: &mut Search<'_>,
    ) -> Result<Report> {
        let (device, family) = (queue.device(), self.problem.family());
        let hardware = device.hardware();
        let request = Request { takes_winner: false, ..allowed.unforced() };
        device.check_supports(family.dtype())?;
        // If nothing is allowed, this says why.
        family.choose(hardware, Request { index: 0, ..allowed })?;
        let allowed = family.implementations(hardware, allowed)?;
        let named = |it: Candidate<'_>| Ok((it.implementation.clone(), Name::of(it)?));
        let (listed, names): (Vec<_>, Vec<_>) =
            family.allowed(hardware, request)?.map(named).collect::<Result<_>>()?;

        let key = family.key(request);
        let index_of = |it: Winner| names.iter().position(|name| name.is_same_as(&it.winner));
        let seeded = chain([0], device.winners.get(&key).and_then(index_of)).unique().collect_vec();
        // Every path's first comes before any path's second, so that an interrupted search has tried all paths.
        let usable = (0..listed.len()).filter(|&index| allowed.contains(&listed[index]));
        let by_path = usable.unique_by(|&it| &names[it]).into_group_map_by(|&it| listed[it].path());
        let best_of = |of_path: Vec<usize>| of_path.into_iter().take(search.per_path).enumerate();
        let ranked = by_path.into_values().flat_map(best_of).sorted().map(|(_, index)| index);
        let others = ranked.filter(|index| !seeded.contains(index)).collect();

        let save = |index: usize, seconds, default_seconds| {
            let winner = Winner {
                winner: names[index].clone(),
                default: names[0].clone(),
                seconds: Some(seconds),
                default_seconds,
                driver: Some(device.info().driver.clone()),
                release: Some(env!("CARGO_PKG_VERSION").into()),
            };
            device.winners.save(&key, winner)
        };
        let mut loaded = Loaded::new(self, queue, request)?;
        loaded.expected = match self.is_exact {
            true => Loaded::new(self, &crate::reference::device()?.queue()?, request)?
                .default_results()?,
            false => loaded.default_results()?,
        };
        Autotuner::run(&loaded, &listed, [seeded, others], search, save)
    }
}

/// A sample's buffers on one device.
struct Loaded<'a> {
    sample: &'a Sample,
    queue: &'a Queue,
    request: Request,
    buffers: Vec<Buffer>,
    /// The results that every candidate must reproduce.
    expected: Vec<Vec<u8>>,
}

impl<'a> Loaded<'a> {
    fn new(sample: &'a Sample, queue: &'a Queue, request: Request) -> Result<Self> {
        let upload = |bytes: &Vec<u8>| {
            let buffer = workspace::allocate(queue, bytes.len())?;
            queue.raw.upload(bytes, &buffer, 0)?;
            Ok(buffer)
        };
        let buffers = sample.contents.iter().map(upload).collect::<Result<_>>()?;
        Ok(Self { sample, queue, request, buffers, expected: Vec::new() })
    }

    /// Gives the outputs their first contents again.
    fn restore(&self) -> Result<()> {
        for &Operand { memory, .. } in self.sample.outputs() {
            self.queue.raw.upload(&self.sample.contents[memory], &self.buffers[memory], 0)?;
        }
        Ok(())
    }

    /// Enqueues a call for each set of scalars.
    fn run<'s>(
        &self,
        prepared: &Prepared,
        calls: impl IntoIterator<Item = &'s Vec<Scalar>>,
    ) -> Result<()> {
        let (Sample { operands, batch, .. }, executable) = (self.sample, &prepared.executable);
        let operands =
            &operands.iter().map(|it| it.in_memory(&self.buffers[it.memory])).collect_vec();
        let bytes = executable.workspace_bytes(batch.iter().product());
        self.queue.with_workspace_of(bytes, |workspace| {
            let mut calls = calls.into_iter().map(|scalars| Call { operands, scalars, batch });
            calls.try_for_each(|call| executable.run(self.queue, call, workspace))
        })
    }

    /// The contents of each output's buffer after the sample's calls.
    fn results(&self, prepared: &Prepared) -> Result<Vec<Vec<u8>>> {
        self.restore()?;
        self.run(prepared, &self.sample.scalars)?;
        self.sample.outputs().map(|it| download(self.queue, &self.buffers[it.memory])).collect()
    }

    fn default_results(&self) -> Result<Vec<Vec<u8>>> {
        self.results(&*self.compile(0)?)
    }
}

impl Harness for Loaded<'_> {
    type Compiled = Arc<Prepared>;

    fn compile(&self, index: usize) -> Result<Arc<Prepared>> {
        self.sample.problem.clone().prepare(self.queue, Request { index, ..self.request })
    }

    fn verify(&self, prepared: &Arc<Prepared>) -> Result<()> {
        let Sample { problem, contents, operands, is_exact, .. } = self.sample;
        // tf32 has as many bits of fraction as f16.
        let rounded_to = (self.request.precision == Precision::Tf32).then_some(DType::F16);
        let dtypes = operands.iter().map(|operand| operand.dtype).chain(rounded_to);
        let comparison = match is_exact {
            true => Comparison::Exact,
            false => Comparison::for_types(dtypes, problem.family().has_arbitrary_signs()),
        };
        for (output, found, expected) in
            izip!(self.sample.outputs(), self.results(prepared)?, &self.expected)
        {
            comparison.check(output, [&contents[output.memory], &found, expected])?;
        }
        Ok(())
    }

    fn time(&self, prepared: &Arc<Prepared>, calls: usize) -> Result<f64> {
        // Repeated calls in place drive the data to infinities or subnormal numbers, on which some kernels are slower.
        if !self.sample.is_exact {
            self.restore()?;
        }
        let start = Instant::now();
        self.run(prepared, std::iter::repeat_n(&self.sample.scalars[0], calls))?;
        self.queue.finish()?;
        Ok(start.elapsed().as_secs_f64() / calls as f64)
    }
}
