//! The device's copy rate and peak arithmetic rates, measured in the same run as the cells.

use std::fmt;

use anyhow::Result;
use manymat::{DType, DeviceKind, Queue};
use manymat_testkit::{Case, FLOATS, Route, Routine};
use rayon::prelude::*;

use super::cell::{Cell, Items};
use super::form::Form;
use super::operands::Operands;
use super::peers::Peer;
use super::row::Work;
use super::sample;
use super::timing::Clock;

pub struct Roofline {
    /// Bytes read and written each second by a copy.
    copy_rate: f64,
    peaks: Vec<Peak>,
}

/// The fastest large gemm of a real type, ours or a peer's.
struct Peak {
    dtype: DType,
    flops_rate: f64,
    reached_by: &'static str,
}

impl Roofline {
    /// The types whose peak rates bound any of `works`.
    pub fn peak_types(works: &[Work]) -> Vec<DType> {
        FLOATS
            .into_iter()
            .filter(|&dtype| works.iter().any(|work| work.peak == Some(dtype)))
            .collect()
    }

    /// Compiles the products that [`measure`](Self::measure) will run. A failure is left for it to report.
    pub fn compile(queue: &Queue, peaks: &[DType]) {
        peaks.par_iter().for_each(|&dtype| {
            drop(Peak::cell(queue, dtype).case.prepare(queue, Route::OneLine));
        });
    }

    pub fn measure(
        queue: &Queue,
        peers: &[Box<dyn Peer>],
        peaks: &[DType],
        bytes: usize,
    ) -> Result<Self> {
        // The widest element that the device has moves fastest.
        let widest = if queue.device().supports(DType::C64) { DType::C64 } else { DType::C32 };
        // A CPU reads a cache line before it writes it. A copy's byte count would miss those reads, so a
        // CPU is measured with an update in place.
        let (routine, form) = match queue.device().info().kind {
            DeviceKind::Cpu => (Routine::Axpby, Form::Beta),
            _ => (Routine::Copy, Form::Plain),
        };
        let copy = Cell::new(routine, [widest; 2], [16, 16, 1], form, Items::Filling(bytes));
        let expected = sample::expected(&copy.case)?;
        let (seconds, _) = Operands::new(queue, &copy.case, copy.clock, Some(&expected))?
            .time_ours(queue, Route::OneLine)?;
        let peaks = peaks.iter().map(|&dtype| Peak::measure(queue, peers, dtype));
        Ok(Self { copy_rate: copy.bytes() / seconds, peaks: peaks.collect::<Result<_>>()? })
    }

    /// The least time that `work` could take.
    pub fn seconds(&self, work: &Work) -> f64 {
        let peak = self.peaks.iter().find(|peak| Some(peak.dtype) == work.peak);
        self.memory_floor(work).max(peak.map_or(0.0, |peak| work.flops / peak.flops_rate))
    }

    /// The least time in which the bytes of `work` could move.
    pub fn memory_floor(&self, work: &Work) -> f64 {
        work.bytes / self.copy_rate
    }
}

impl fmt::Display for Roofline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "copy {:.1} GB/s", self.copy_rate / 1e9)?;
        self.peaks.iter().try_for_each(|Peak { dtype, flops_rate, reached_by }| {
            write!(f, "; {dtype} {:.0} GFLOP/s ({reached_by})", flops_rate / 1e9)
        })
    }
}

impl Peak {
    /// A CPU reaches its peak on matrices that stay in its cache, and a GPU on enough tiles to fill it evenly.
    fn cell(queue: &Queue, dtype: DType) -> Cell {
        let info = queue.device().info();
        let units = info.limits.compute_units.min(132);
        let (size, count) = match (info.kind, dtype) {
            // On tensor cores, smaller products of halves are nearly bound by memory.
            (DeviceKind::Gpu, DType::F16 | DType::BF16) => (4096, units.div_ceil(16)),
            (DeviceKind::Gpu, _) => (1024, units),
            _ => (192, 16 * units),
        };
        let mut case = Case::new(Routine::Gemm, dtype, [size; 3], count);
        for input in &mut case.storages[..2] {
            input.shared = (info.kind == DeviceKind::Cpu).into();
        }
        Cell { case, form: Form::Plain, clock: Clock::Device }
    }

    fn measure(queue: &Queue, peers: &[Box<dyn Peer>], dtype: DType) -> Result<Self> {
        let cell = Self::cell(queue, dtype);
        let mut operands = Operands::new(queue, &cell.case, cell.clock, None)?;
        let mut best = (operands.time_ours(queue, Route::OneLine)?.0, "manymat");
        for peer in peers {
            if let Some(seconds) =
                peer.time(queue, &mut operands)?.filter(|&seconds| seconds < best.0)
            {
                best = (seconds, peer.name());
            }
        }
        Ok(Self { dtype, flops_rate: cell.flops() / best.0, reached_by: best.1 })
    }
}
