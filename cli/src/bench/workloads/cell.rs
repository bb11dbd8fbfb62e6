//! The cell of a workload.

use std::fmt;

use anyhow::{Result, bail, ensure};
use manymat::DType;

use super::samples::{Operand, Sample};
use crate::bench::form::Form;
use crate::bench::row::{Dimensions, Tensor, Work};
use crate::bench::timing::Clock;

/// The host would take too long to compute the expected results for larger matrices.
const MAX_SIDE: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Workload {
    /// A Kalman filter's prediction and update, as a fused program.
    Kalman,
    /// Σ K·Q·A over three directions, with shared Ks, as a fused program.
    Galerkin,
    /// A user's kernel that only calls gemm.
    GroupGemm,
    RaggedGemm,
    RaggedInvert,
}

impl Workload {
    pub const ALL: [Self; 5] =
        [Self::Kalman, Self::Galerkin, Self::GroupGemm, Self::RaggedGemm, Self::RaggedInvert];

    pub fn default_sizes(self) -> Vec<Vec<usize>> {
        match self {
            Self::Kalman => vec![vec![6, 3]],
            Self::Galerkin => vec![vec![56, 9]],
            Self::GroupGemm => vec![vec![8], vec![16], vec![32]],
            Self::RaggedGemm | Self::RaggedInvert => vec![vec![32]],
        }
    }
}

/// A batch that repeats a sample of random items.
pub struct Cell {
    pub workload: Workload,
    pub dtype: DType,
    pub sample: Sample,
    pub repeats: usize,
    size: Vec<usize>,
}

impl Cell {
    pub fn new(workload: Workload, dtype: DType, size: Vec<usize>, bytes: usize) -> Result<Self> {
        ensure!(size.iter().all(|&side| side <= MAX_SIDE), "no side may exceed {MAX_SIDE}");
        let sample = match (workload, &size[..]) {
            (Workload::Kalman, &[state, measured]) => Sample::kalman(dtype, state, measured),
            (Workload::Kalman, _) => bail!("give a size of STATExMEASUREMENT"),
            (Workload::Galerkin, &[basis, fields]) => Sample::galerkin(dtype, basis, fields),
            (Workload::Galerkin, _) => bail!("give a size of BASISxQUANTITIES"),
            (Workload::GroupGemm, &[n]) => Sample::products(dtype, n..=n),
            (Workload::RaggedGemm, &[n]) => Sample::products(dtype, 1..=n),
            (Workload::RaggedInvert, &[n]) => Sample::inverses(dtype, 1..=n),
            _ => bail!("give a size of N"),
        };
        let own = sample.operands.iter().filter(|operand| !operand.is_shared());
        let len: usize = own.map(Operand::len).sum();
        Ok(Self { workload, dtype, sample, repeats: (bytes / (len * dtype.size())).max(1), size })
    }

    /// The bytes are those of reading each input and writing each output once.
    pub fn work(&self) -> Work {
        let (operands, count) = (&self.sample.operands, self.repeats * self.sample.count());
        let moved = operands.iter().map(|operand| {
            let passes = usize::from(operand.is_read) + usize::from(operand.after.is_some());
            passes * operand.len() * operand.repeats(self.repeats)
        });
        let tensor = |operand: &Operand| {
            let [rows, cols] = operand.shape(0);
            let shape = vec![if operand.is_shared() { 1 } else { count }, rows, cols];
            let strides = [rows * cols, 1, rows].map(|stride| stride as isize).into();
            Tensor { dtype: self.dtype.to_string(), shape, strides }
        };
        let read = operands.iter().filter(|operand| operand.is_read);
        let dimensions = match self.size[..] {
            [n] => Dimensions::Product { m: n, n, k: n },
            _ => Dimensions::Tensors {
                inputs: read.map(|operand| (operand.name.into(), tensor(operand))).collect(),
                outputs: operands.iter().filter(|it| it.after.is_some()).map(tensor).collect(),
            },
        };
        let terms = self.sample.multiply_adds * self.repeats;
        Work {
            routine: self.workload.to_string(),
            dtype: self.dtype.to_string(),
            output: self.dtype.to_string(),
            size: Vec::from_iter(self.size.iter().map(usize::to_string)).join("x"),
            dimensions,
            form: Form::Plain.to_string(),
            count,
            clock: Clock::Device,
            bytes: (moved.sum::<usize>() * self.dtype.size()) as f64,
            flops: terms as f64 * if self.dtype.is_complex() { 8.0 } else { 2.0 },
            peak: (terms > 0).then_some(self.dtype.real()),
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Kalman => "kalman",
            Self::Galerkin => "galerkin",
            Self::GroupGemm => "group_gemm",
            Self::RaggedGemm => "ragged_gemm",
            Self::RaggedInvert => "ragged_invert",
        })
    }
}
