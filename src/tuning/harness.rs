//! Running a problem's candidates on private copies of a call's operands, to verify and time them.

use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;
use manymat_device::Buffer;

use super::compare::Comparison;
use super::name::Name;
use super::search::{Autotuner, Harness, Leader, Listed};
use super::{Report, Search, Winner};
use crate::plan::{Prepared, Problem, Request};
use crate::problem::call::{Call, Operand};
use crate::problem::ops::Scalar;
use crate::runtime::workspace;
use crate::view::zeroed_vec;
use crate::{DType, Device, Precision, Queue, Result};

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
        let buffers = call
            .operands
            .iter()
            .map(|operand| operand.memory)
            .unique_by(|&it| std::ptr::from_ref(it));
        let buffers = buffers.collect_vec();
        let position = |buffer| {
            buffers.iter().position(|&known| std::ptr::eq(known, buffer)).unwrap_or_default()
        };
        Ok(Self {
            problem,
            contents: buffers.iter().map(|buffer| download(queue, buffer)).try_collect()?,
            operands: call
                .operands
                .iter()
                .map(|operand| operand.in_memory(position(operand.memory)))
                .collect(),
            scalars: vec![call.scalars.into()],
            batch: call.batch.into(),
            is_exact: false,
        })
    }

    fn outputs(&self) -> impl Iterator<Item = &Operand<usize>> {
        self.operands
            .iter()
            .filter(|operand| operand.is_written)
            .unique_by(|operand| operand.memory)
    }

    /// Searches the implementations that `allowed` leaves, and saves the winner.
    pub(crate) fn tune(
        &self,
        queue: &Queue,
        allowed: Request,
        search: &mut Search<'_>,
    ) -> Result<Report> {
        let (device, family) = (queue.device(), self.problem.family());
        let (hardware, request) =
            (device.hardware(), Request { takes_winner: false, ..allowed.unforced() });
        device.check_supports(family.dtype())?;
        // If nothing is allowed, this says why.
        family.choose(hardware, Request { index: 0, ..allowed })?;
        let allowed = family.implementations(hardware, allowed)?;
        let candidates = family.allowed(hardware, request)?;
        let named = candidates
            .map(|candidate| Ok((candidate.implementation.clone(), Name::of(candidate)?)));
        let (listed, names): (Vec<_>, Vec<_>) = named.collect::<Result<_>>()?;

        let key = family.key(request);
        let earlier = device.winners.get(&key);
        let earlier = earlier
            .and_then(|earlier| names.iter().position(|name| name.is_same_as(&earlier.winner)));
        let seeded = [0].into_iter().chain(earlier).unique().collect_vec();
        // Every path's first comes before any path's second, so that an interrupted search has tried all paths.
        let usable = (0..listed.len()).filter(|&index| allowed.contains(&listed[index]));
        let by_path = usable
            .unique_by(|&index| &names[index])
            .into_group_map_by(|&index| listed[index].path());
        let ranked = by_path
            .into_values()
            .flat_map(|of_path| of_path.into_iter().take(search.per_path).enumerate());
        let others =
            ranked.sorted().map(|(_, index)| index).filter(|index| !seeded.contains(index));
        let candidates = [seeded.clone(), others.collect()].map(|indices| {
            indices
                .into_iter()
                .map(|index| Listed { index, implementation: listed[index].clone() })
                .collect()
        });

        let save = |Leader { index, seconds, default_seconds }| {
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
        Autotuner::run(&Verified::new(self, queue, request)?, candidates, search, save)
    }
}

/// A sample's buffers on one device.
struct Loaded<'a> {
    sample: &'a Sample,
    queue: &'a Queue,
    request: Request,
    buffers: Vec<Buffer>,
}

impl<'a> Loaded<'a> {
    fn new(sample: &'a Sample, queue: &'a Queue, request: Request) -> Result<Self> {
        let upload = |bytes: &Vec<u8>| {
            let buffer = workspace::allocate(queue, bytes.len())?;
            queue.raw.upload(bytes, &buffer, 0)?;
            Ok(buffer)
        };
        Ok(Self {
            sample,
            queue,
            request,
            buffers: sample.contents.iter().map(upload).collect::<Result<_>>()?,
        })
    }

    fn compile(&self, index: usize) -> Result<Arc<Prepared>> {
        self.sample.problem.clone().prepare(self.queue, Request { index, ..self.request })
    }

    /// Gives the outputs their first contents again.
    fn restore(&self) -> Result<()> {
        let restore = |&Operand { memory, .. }: &Operand<usize>| {
            self.queue.raw.upload(&self.sample.contents[memory], &self.buffers[memory], 0)
        };
        Ok(self.sample.outputs().try_for_each(restore)?)
    }

    /// Enqueues a call for each set of scalars.
    fn run<'s>(
        &self,
        prepared: &Prepared,
        calls: impl IntoIterator<Item = &'s Vec<Scalar>>,
    ) -> Result<()> {
        let Sample { operands, batch, .. } = self.sample;
        let operands = operands
            .iter()
            .map(|operand| operand.in_memory(&self.buffers[operand.memory]))
            .collect_vec();
        self.queue.with_workspace_of(
            prepared.executable.workspace_bytes(batch.iter().product()),
            |workspace| {
                let run = |scalars: &Vec<_>| {
                    prepared.executable.run(
                        self.queue,
                        Call { operands: &operands, scalars, batch },
                        workspace,
                    )
                };
                calls.into_iter().try_for_each(run)
            },
        )
    }

    /// The contents of each output's buffer after the sample's calls.
    fn results(&self, prepared: &Prepared) -> Result<Vec<Vec<u8>>> {
        self.restore()?;
        self.run(prepared, &self.sample.scalars)?;
        self.sample
            .outputs()
            .map(|output| download(self.queue, &self.buffers[output.memory]))
            .collect()
    }
}

/// A sample on the device that is being tuned, with the results that every candidate must reproduce.
struct Verified<'a> {
    loaded: Loaded<'a>,
    expected: Vec<Vec<u8>>,
    comparison: Comparison,
}

impl<'a> Verified<'a> {
    fn new(sample: &'a Sample, queue: &'a Queue, request: Request) -> Result<Self> {
        let of_default = |loaded: &Loaded<'_>| loaded.results(&*loaded.compile(0)?);
        let loaded = Loaded::new(sample, queue, request)?;
        if sample.is_exact {
            let expected =
                of_default(&Loaded::new(sample, &Device::open("host")?.queue()?, request)?)?;
            return Ok(Self { loaded, expected, comparison: Comparison::Exact });
        }
        // tf32 has as many bits of fraction as f16.
        let rounded_to = (request.precision == Precision::Tf32).then_some(DType::F16);
        let dtypes = sample.operands.iter().map(|operand| operand.dtype).chain(rounded_to);
        let comparison =
            Comparison::for_types(dtypes, sample.problem.family().has_arbitrary_signs());
        Ok(Self { expected: of_default(&loaded)?, loaded, comparison })
    }
}

impl Harness for Verified<'_> {
    type Compiled = Arc<Prepared>;

    fn compile(&self, index: usize) -> Result<Arc<Prepared>> {
        self.loaded.compile(index)
    }

    fn verify(&self, prepared: &Arc<Prepared>) -> Result<()> {
        let sample = self.loaded.sample;
        itertools::izip!(sample.outputs(), self.loaded.results(prepared)?, &self.expected)
            .try_for_each(|(output, found, expected)| {
                self.comparison.check(output, [&sample.contents[output.memory], &found, expected])
            })
    }

    fn time(&self, prepared: &Arc<Prepared>, calls: usize) -> Result<f64> {
        let Loaded { sample, queue, .. } = self.loaded;
        // Repeated calls in place drive the data to infinities or subnormal numbers, on which some kernels are slower.
        if !sample.is_exact {
            self.loaded.restore()?;
        }
        let start = Instant::now();
        self.loaded.run(prepared, std::iter::repeat_n(&sample.scalars[0], calls))?;
        queue.finish()?;
        Ok(start.elapsed().as_secs_f64() / calls as f64)
    }
}
