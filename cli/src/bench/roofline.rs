//! The device's two ceilings, measured in the same run as the cells.

use anyhow::Result;
use manymat::{DType, DeviceKind, Queue};
use manymat_suite::{Case, Route, Routine};

use super::cell::Cell;
use super::form::Form;
use super::operands::Operands;
use super::peers::Peer;
use super::report::Work;
use super::timing;

pub struct Roofline {
    /// Bytes read and written each second by a copy.
    pub copy_rate: f64,
    pub peaks: Vec<Peak>,
}

/// The fastest large gemm of a real type, ours or a peer's.
pub struct Peak {
    pub dtype: DType,
    pub flops_rate: f64,
    pub reached_by: &'static str,
}

impl Roofline {
    pub fn measure(
        queue: &Queue,
        peers: &[Box<dyn Peer>],
        works: impl Iterator<Item = Work>,
        bytes: usize,
    ) -> Result<Self> {
        // The widest element that the device has moves fastest.
        let widest = if queue.device().supports(DType::C64) { DType::C64 } else { DType::C32 };
        // A CPU reads a line before it writes it, so only an update in place counts all its traffic.
        let (routine, form) = match queue.device().info().kind {
            DeviceKind::Cpu => (Routine::Axpby, Form::Beta),
            _ => (Routine::Copy, Form::Plain),
        };
        let copy = Cell::new(routine, widest, [16, 16, 1], form, bytes);
        let copy_rate =
            copy.bytes() / Operands::new(queue, &copy.case)?.time_ours(queue, Route::OneLine)?.0;
        let mut peaks = Vec::<Peak>::new();
        for dtype in works.filter_map(|work| work.peak) {
            if peaks.iter().all(|peak| peak.dtype != dtype) {
                peaks.push(Peak::measure(queue, peers, dtype)?);
            }
        }
        Ok(Self { copy_rate, peaks })
    }

    /// The least time that `work` could take.
    pub fn seconds(&self, work: &Work) -> f64 {
        let peak = self.peaks.iter().find(|peak| Some(peak.dtype) == work.peak);
        (work.bytes / self.copy_rate).max(peak.map_or(0.0, |peak| work.flops / peak.flops_rate))
    }
}

impl Peak {
    fn measure(queue: &Queue, peers: &[Box<dyn Peer>], dtype: DType) -> Result<Self> {
        // A CPU peaks on matrices that stay in its cache, and a GPU on tiles enough to fill it evenly.
        let info = queue.device().info();
        let (size, per_unit) = if info.kind == DeviceKind::Gpu { (1024, 1) } else { (192, 16) };
        let mut case = Case::new(
            Routine::Gemm,
            dtype,
            [size; 3],
            per_unit * info.limits.compute_units.min(132),
        );
        for input in &mut case.storages[..2] {
            input.shared = (info.kind == DeviceKind::Cpu).into();
        }
        let mut operands = Operands::new(queue, &case)?;
        let ours = timing::on_device(
            queue,
            &mut operands,
            |_| Ok(()),
            |operands| operands.call(queue, Route::OneLine),
        )?;
        let mut best = (ours, "manymat");
        for peer in peers {
            if let Some(seconds) =
                peer.time(queue, &mut operands)?.filter(|&seconds| seconds < best.0)
            {
                best = (seconds, peer.name());
            }
        }
        Ok(Self {
            dtype,
            flops_rate: Cell { case, form: Form::Plain }.flops() / best.0,
            reached_by: best.1,
        })
    }
}
