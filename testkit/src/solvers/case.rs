use std::fmt;

use manymat::lapack::Op;
use manymat::{DType, Diag, Side, Uplo, c64};

use self::Solver::*;
use super::Kind;
use crate::routine::snake_case;
use crate::{Placement, Storage};

/// trsm, and the routines of `lapack` by their names.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Solver {
    Trsm,
    Potrf,
    Potrs,
    Posv,
    Getrf,
    Getrs,
    Gesv,
    Invert,
    Det,
    LogDet,
    Geqrf,
    Orgqr,
    Ormqr,
    Gels,
    Gelsd,
    Heev,
    HeevValues,
    Gesvd,
    GesvdValues,
    PotrfInto,
    GetrfInto,
    GeqrfInto,
    InvertInto,
    SolveInto,
}

impl Solver {
    /// Every one.
    pub const ALL: [Self; 24] = [
        Trsm,
        Potrf,
        Potrs,
        Posv,
        Getrf,
        Getrs,
        Gesv,
        Invert,
        Det,
        LogDet,
        Geqrf,
        Orgqr,
        Ormqr,
        Gels,
        Gelsd,
        Heev,
        HeevValues,
        Gesvd,
        GesvdValues,
        PotrfInto,
        GetrfInto,
        GeqrfInto,
        InvertInto,
        SolveInto,
    ];

    /// The routine that does the same by overwriting its inputs, or else this one.
    pub fn in_place(self) -> Self {
        match self {
            PotrfInto => Potrf,
            GetrfInto => Getrf,
            GeqrfInto => Geqrf,
            InvertInto => Invert,
            SolveInto => Gesv,
            _ => self,
        }
    }

    /// Whether its A may have other columns than rows.
    pub fn is_rectangular(self) -> bool {
        matches!(
            self.in_place(),
            Getrf | Geqrf | Orgqr | Ormqr | Gels | Gelsd | Gesvd | GesvdValues
        )
    }

    pub(super) fn is_cholesky(self) -> bool {
        matches!(self.in_place(), Potrf | Potrs | Posv)
    }

    pub(super) fn is_eigen(self) -> bool {
        matches!(self, Heev | HeevValues)
    }

    pub(super) fn has_values(self) -> bool {
        matches!(self, Heev | HeevValues | Gesvd | GesvdValues)
    }

    /// Whether it works by reflections and rotations, which promise not to overflow before its results do.
    pub(super) fn is_orthogonal(self) -> bool {
        self.has_values() || matches!(self.in_place(), Geqrf | Orgqr | Ormqr | Gels | Gelsd)
    }

    /// The routine whose output is this one's A.
    pub(super) fn follows(self) -> Option<Self> {
        match self {
            Potrs => Some(Potrf),
            Trsm | Getrs | Det | LogDet => Some(Getrf),
            Orgqr | Ormqr => Some(Geqrf),
            _ => None,
        }
    }
}

impl fmt::Display for Solver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&snake_case(self))
    }
}

/// What a routine does with one operand. One that it lacks has no rows, and is neither read nor written.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    /// Of its elements.
    pub dtype: DType,
    /// Rows and columns.
    pub shape: [usize; 2],
    /// Whether its contents matter.
    pub is_read: bool,
    /// Whether they change.
    pub is_written: bool,
}

/// One call. Its operands are A, B, C and the list of pivots, tau, values or the rank.
#[derive(Clone, Debug)]
pub struct Case {
    /// The routine.
    pub solver: Solver,
    /// That of A.
    pub dtype: DType,
    /// A's rows and columns, and the right-hand sides. A square A has as many columns as rows.
    pub sizes: [usize; 3],
    /// The lengths of the batch axes.
    pub batch: Vec<usize>,
    /// For each operand. The list is shared as A is.
    pub storages: [Storage; 4],
    /// An option, for the routines that have it.
    pub side: Side,
    /// The same.
    pub uplo: Uplo,
    /// The same.
    pub diag: Diag,
    /// The same.
    pub op: Op,
    /// For trsm.
    pub alpha: c64,
    /// The items take these in turn.
    pub kinds: &'static [Kind],
    /// Whether what must not matter is NaN.
    pub is_poisoned: bool,
    /// Of the matrices.
    pub seed: u64,
}

impl Case {
    /// Dense and column-major, with matrices of every kind.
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
            alpha: c64::ONE,
            kinds: &Kind::ALL,
            is_poisoned: true,
            seed: 0,
        }
    }

    /// The number of items.
    pub fn count(&self) -> usize {
        self.batch.iter().product()
    }

    /// For each operand.
    pub fn uses(&self) -> [Use; 4] {
        let ([m, n, sides], dtype) = (self.sizes, self.dtype);
        let with = |is_read, is_written| move |shape| Use { dtype, shape, is_read, is_written };
        let (input, output, both) = (with(true, false), with(false, true), with(true, true));
        let (k, none) = (m.min(n), with(false, false)([0, 0]));
        let real = |of: Use| Use { dtype: dtype.real(), ..of };
        let pivots = |of: Use| Use { dtype: DType::I32, ..of };
        let beside = if self.side == Side::Left { [m, sides] } else { [sides, m] };
        let (a, list) = ([m, n], [k, 1]);
        match self.solver {
            Trsm => [input(a), both(beside), none, none],
            Potrf | Invert => [both(a), none, none, none],
            Potrs => [input(a), both([m, sides]), none, none],
            Posv => [both(a), both([m, sides]), none, none],
            Getrf => [both(a), none, none, pivots(output(list))],
            Getrs => [input(a), both([m, sides]), none, pivots(input(list))],
            Gesv => [both(a), both([m, sides]), none, pivots(output(list))],
            Det => [input(a), output([1, 1]), none, pivots(input(list))],
            LogDet => [input(a), output([1, 1]), real(output([1, 1])), pivots(input(list))],
            Geqrf => [both(a), none, none, output(list)],
            Orgqr => [input(a), output([m, sides.min(m)]), none, input(list)],
            Ormqr => [input(a), both(beside), none, input(list)],
            Gels => [both(a), both([m.max(n), sides]), none, none],
            Gelsd => [both(a), both([m.max(n), sides]), none, pivots(output([1, 1]))],
            Heev => [input(a), output(a), none, real(output(list))],
            Gesvd => [input(a), output([m, k]), output([n, k]), real(output(list))],
            HeevValues | GesvdValues => [input(a), none, none, real(output(list))],
            PotrfInto | InvertInto => [input(a), none, output(a), none],
            GetrfInto => [input(a), none, output(a), pivots(output(list))],
            GeqrfInto => [input(a), none, output(a), output(list)],
            SolveInto => [input(a), input([m, sides]), output([m, sides]), none],
        }
    }

    /// Where each operand is.
    pub fn placements(&self) -> [Placement; 4] {
        let uses = self.uses();
        std::array::from_fn(|slot| {
            let (mut storage, is_input) = (self.storages[slot], !uses[slot].is_written);
            storage.shared = if is_input { self.storages[0].shared } else { 0 };
            storage.conjugate &= is_input;
            storage.place(&self.batch, uses[slot].shape)
        })
    }

    /// α as the type holds it.
    pub(super) fn alpha(&self) -> c64 {
        crate::rounded(self.dtype, self.alpha)
    }

    /// Whether A has this element.
    pub(super) fn stores(&self, row: usize, col: usize) -> bool {
        let is_triangle =
            self.solver == Trsm || self.solver.is_cholesky() || self.solver.is_eigen();
        let is_implied = row == col && self.solver == Trsm && self.diag == Diag::Unit;
        !is_triangle
            || (!is_implied && if self.uplo == Uplo::Lower { row >= col } else { row <= col })
    }
}
