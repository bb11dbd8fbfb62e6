use manymat::lapack::{Norm, Op, Sign};
use manymat::{Any, Buffer, DType, Diag, Queue, Result, Side, Uplo, c64};

use super::description::{A, Element, Intent, Parameter, Shape};
use super::{Kind, Solver};
use crate::{Placement, Storage};

/// How a call uses one slot. A slot without an operand is 0×0, and is neither read nor written.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    /// The element type.
    pub dtype: DType,
    /// Rows and columns.
    pub shape: [usize; 2],
    /// Whether the routine reads it.
    pub is_read: bool,
    /// Whether the routine writes it.
    pub is_written: bool,
}

/// One call of a solver. Its four slots are A, B, C and a list, which holds the pivots, tau, the
/// eigenvalues, the singular values or the rank. Options that the routine does not take are ignored.
#[derive(Clone, Debug)]
pub struct Case {
    /// The routine.
    pub solver: Solver,
    /// The element type of A.
    pub dtype: DType,
    /// The rows and columns of A, and the number of right-hand sides.
    pub sizes: [usize; 3],
    /// The lengths of the batch axes.
    pub batch: Vec<usize>,
    /// The layout of each slot. Every input is broadcast along the same batch axes as A.
    pub storages: [Storage; 4],
    /// The side from which A is applied.
    pub side: Side,
    /// The stored triangle of A.
    pub uplo: Uplo,
    /// Whether A has an implicit unit diagonal.
    pub diag: Diag,
    /// Whether A is transposed, and whether it is also conjugated.
    pub op: Op,
    /// The same for the B of trsyl.
    pub op_b: Op,
    /// The sign of trsyl.
    pub sign: Sign,
    /// The numbers of subdiagonals and superdiagonals of a band. A Hermitian one has the first on both sides.
    pub bands: [usize; 2],
    /// The norm of a condition number.
    pub norm: Norm,
    /// The exponent of a power.
    pub exponent: i32,
    /// The scalar of trsm.
    pub alpha: c64,
    /// The kinds of matrix, which the items cycle through.
    pub kinds: &'static [Kind],
    /// Whether the elements of A that the routine must not read are NaN.
    pub is_poisoned: bool,
    /// The seed of the random matrices.
    pub seed: u64,
}

impl Case {
    /// A dense, column-major batch with matrices of every kind. A routine for square matrices ignores `n`.
    pub fn new(solver: Solver, dtype: DType, [m, n, sides]: [usize; 3], count: usize) -> Self {
        Self {
            solver,
            dtype,
            sizes: [m, if solver.is_rectangular() { n } else { m }, sides],
            batch: vec![count],
            storages: Default::default(),
            side: Side::Left,
            uplo: Uplo::Lower,
            diag: Diag::NonUnit,
            op: Op::Plain,
            op_b: Op::Plain,
            sign: Sign::Plus,
            bands: [4; 2],
            norm: Norm::One,
            exponent: 5,
            alpha: c64::ONE,
            kinds: solver.kinds(),
            is_poisoned: true,
            seed: 0,
        }
    }

    /// The number of items.
    pub fn count(&self) -> usize {
        self.batch.iter().product()
    }

    /// How the call uses each slot.
    pub fn uses(&self) -> [Use; 4] {
        let mut uses =
            [Use { dtype: self.dtype, shape: [0, 0], is_read: false, is_written: false }; 4];
        for operand in self.solver.description().operands {
            uses[operand.slot] = Use {
                dtype: match operand.element {
                    Element::Number => self.dtype,
                    Element::Real => self.dtype.real(),
                    Element::Complex => self.dtype.complex(),
                    Element::Integer => DType::I32,
                },
                shape: self.rows_and_columns(operand.shape),
                is_read: operand.intent != Intent::Out,
                is_written: operand.intent != Intent::In,
            };
        }
        uses
    }

    fn rows_and_columns(&self, shape: Shape) -> [usize; 2] {
        let [m, n, sides] = self.sizes;
        match shape {
            Shape::Square | Shape::Rectangular => [m, n],
            Shape::BesideA if self.side == Side::Right => [sides, m],
            Shape::RightHandSides | Shape::BesideA => [m, sides],
            Shape::LeastSquares => [m.max(n), sides],
            Shape::ColumnsOfQ => [m, sides.min(m)],
            Shape::LeftVectors => [m, m.min(n)],
            Shape::RightVectors => [n, m.min(n)],
            Shape::UpperFactor => [m.min(n), n],
            Shape::Solution => [n, sides],
            Shape::Vector => [m.min(n), 1],
            Shape::EachColumn => [n, 1],
            Shape::OffDiagonal => [m.saturating_sub(1), 1],
            Shape::Band => [2 * self.bands[0] + self.bands[1] + 1, m],
            Shape::HalfBand => [self.bands[0] + 1, m],
            Shape::Transposed => [n, m],
            Shape::SquareBeside => [if self.side == Side::Left { m } else { n }; 2],
            Shape::SecondSquare => [sides, sides],
            Shape::Scalar => [1, 1],
        }
    }

    /// Where each operand is in its buffer.
    pub fn placements(&self) -> [Placement; 4] {
        let uses = self.uses();
        std::array::from_fn(|slot| {
            let (mut storage, is_input) = (self.storages[slot], !uses[slot].is_written);
            storage.shared =
                if is_input && !uses[A].is_written { self.storages[A].shared } else { 0 };
            storage.conjugate &= is_input;
            storage.place(&self.batch, uses[slot].shape)
        })
    }

    /// Allocates a buffer of zeros for each slot.
    pub fn allocate(&self, queue: &Queue) -> Result<[Buffer<Any>; 4]> {
        let (placements, uses) = (self.placements(), self.uses());
        let [a, b, c, list] = [0, 1, 2, 3]
            .map(|slot| Buffer::zeros_of(queue, uses[slot].dtype, placements[slot].len));
        Ok([a?, b?, c?, list?])
    }

    /// α, rounded to the element type.
    pub(crate) fn alpha(&self) -> c64 {
        crate::rounded(self.dtype, self.alpha)
    }

    pub(super) fn has_unit_diagonal(&self) -> bool {
        self.solver.takes(Parameter::Diag) && self.diag == Diag::Unit
    }

    /// Whether this element of A is stored, rather than implied by symmetry or by the shape of a triangle or band.
    pub(super) fn stores(&self, row: usize, col: usize) -> bool {
        match self.uplo {
            _ if self.solver.is_banded() => self.element_at(A, [row, col]).is_some(),
            _ if self.solver == Solver::Trsyl => row <= col + usize::from(!self.dtype.is_complex()),
            _ if !self.solver.takes(Parameter::Uplo) => true,
            _ if row == col => !self.has_unit_diagonal(),
            Uplo::Lower => row > col,
            Uplo::Upper => row < col,
        }
    }
}
