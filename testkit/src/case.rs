use manymat::{DType, Diag, Precision, Side, Uplo, c64};

use crate::{Contents, Placement, Routine, Storage};

/// Every element type that the `blas` routines take.
pub const FLOATS: [DType; 6] =
    [DType::F32, DType::F64, DType::C32, DType::C64, DType::F16, DType::BF16];

/// One call of a `blas` routine. Options that the routine does not take are ignored.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// The routine.
    pub routine: Routine,
    /// The type of A and B.
    pub input: DType,
    /// The type of C.
    pub output: DType,
    /// The side from which a structured A is applied.
    pub side: Side,
    /// The stored triangle.
    pub uplo: Uplo,
    /// Whether a triangular A has an implicit unit diagonal.
    pub diag: Diag,
    /// m, n and k. A routine ignores any that it does not have.
    pub sizes: [usize; 3],
    /// The lengths of the batch axes.
    pub batch: Vec<usize>,
    /// The length of the first batch axis that a plan is made for, if that is less than the case's own.
    /// Zero makes a plan for a very large batch.
    pub planned_for: Option<usize>,
    /// The layouts of A, B and C. In-place routines work on C, and a reduction's result is C.
    pub storages: [Storage; 3],
    /// α, or the value that is set or added.
    pub alpha: c64,
    /// β.
    pub beta: c64,
    /// The precision that the queue allows.
    pub precision: Precision,
    /// The distribution of the operands' values.
    pub contents: Contents,
    /// The seed of those values.
    pub seed: u64,
}

impl Case {
    /// A batch of `count` dense items, with α = 1 and β = 0.
    pub fn new(routine: Routine, dtype: DType, sizes: [usize; 3], count: usize) -> Self {
        Self {
            routine,
            input: dtype,
            output: dtype,
            side: Side::Left,
            uplo: Uplo::Lower,
            diag: Diag::NonUnit,
            sizes,
            batch: vec![count],
            planned_for: None,
            storages: [Storage::default(); 3],
            alpha: c64::ONE,
            beta: c64::ZERO,
            precision: Precision::Full,
            contents: Contents::Uniform,
            seed: 0,
        }
    }

    /// The number of items.
    pub fn count(&self) -> usize {
        self.batch.iter().product()
    }

    /// The types of A, B and C.
    pub fn dtypes(&self) -> [DType; 3] {
        [
            self.input,
            self.input,
            if self.routine == Routine::Trmm { self.input } else { self.output },
        ]
    }

    /// The m, n and k of the product that the routine computes.
    pub fn product_sizes(&self) -> [usize; 3] {
        let [m, n, k] = self.sizes;
        match self.routine {
            Routine::Gemv => [m, 1, k],
            routine if routine.has_side() => [m, n, if self.side == Side::Left { m } else { n }],
            routine if routine.is_rank_update() => [m, m, k],
            _ => [m, n, k],
        }
    }

    /// Where A, B and C are in their buffers. An input that the routine lacks has empty matrices.
    pub fn placements(&self) -> [Placement; 3] {
        let [m, n, k] = self.product_sizes();
        let [a, b, c] = match self.routine {
            Routine::Gemm | Routine::Gemv => [[m, k], [k, n], [m, n]],
            routine if routine.has_side() => [[k, k], [m, n], [m, n]],
            routine if routine.is_rank_update() => [[m, k], [m, k], [m, m]],
            routine if routine.is_reduction() => [[m, n], [m, n], [1, 1]],
            _ => [[m, n]; 3],
        };
        let ([has_a, has_b], [mut in_a, in_b, in_c]) = (self.routine.inputs(), self.storages);
        if self.routine.is_over_batch() {
            in_a.shared = 0;
        }
        let shared = if self.routine.is_over_batch() { u8::MAX } else { 0 };
        [
            in_a.place(&self.batch, if has_a { a } else { [0, 0] }),
            in_b.place(&self.batch, if has_b { b } else { [0, 0] }),
            Storage { shared, conjugate: false, ..in_c }.place(&self.batch, c),
        ]
    }

    /// α and β as the routine takes them. They are real where it requires that, and β is zero if it has none.
    pub fn scalars(&self) -> [c64; 2] {
        use Routine::*;
        let is_real = !self.output.is_complex();
        let real_if = |is_real: bool, z: c64| if is_real { z.re.into() } else { z };
        let has_beta = self.routine == Axpby
            || Routine::PRODUCTS.contains(&self.routine) && !self.routine.has_diag();
        let beta = real_if(is_real || matches!(self.routine, Herk | Her2k), self.beta);
        [
            real_if(is_real || self.routine == Herk, self.alpha),
            if has_beta { beta } else { c64::ZERO },
        ]
    }

    /// Whether C's old values affect the result.
    pub fn reads_output(&self) -> bool {
        self.scalars()[1] != c64::ZERO
            || matches!(self.routine, Routine::Trmm | Routine::AddToDiagonal)
    }

    /// Whether BLAS specifies a quick return, which leaves even the imaginary part of a Hermitian diagonal unchanged.
    pub(crate) fn leaves_output(&self) -> bool {
        let [alpha, beta] = self.scalars();
        beta == c64::ONE && (alpha == c64::ZERO || self.product_sizes()[2] == 0)
    }

    /// Whether (row, col) is in the stored triangle.
    pub(crate) fn is_in_triangle(&self, row: usize, col: usize) -> bool {
        if self.uplo == Uplo::Lower { row >= col } else { row <= col }
    }

    /// Whether the routine writes this element of C.
    pub(crate) fn writes(&self, row: usize, col: usize) -> bool {
        !self.routine.is_rank_update() || self.is_in_triangle(row, col)
    }
}
