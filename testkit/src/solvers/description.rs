//! The terms in which `routines.rs` describes a solver.

use std::fmt;

use manymat::Path;

use super::ratios::{Item, Ratios};
use super::{Kind, Solver};
use crate::routine::snake_case;

// A case has four slots for operands. The list holds the pivots, tau, the eigenvalues, the singular
// values or the rank.
pub(crate) const A: usize = 0;
pub(crate) const B: usize = 1;
pub(crate) const C: usize = 2;
pub(crate) const LIST: usize = 3;

/// An argument that is not a matrix.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Parameter {
    Side,
    Uplo,
    Diag,
    Op,
    SecondOp,
    Sign,
    Subdiagonals,
    Superdiagonals,
    Norm,
    Exponent,
    Tolerance,
    Alpha,
    Rcond,
}

/// Whether a routine reads an operand, writes it, or does both.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Intent {
    In,
    Out,
    InOut,
}

/// The shape of an operand, where A is m×n, k = min(m, n), and there are r right-hand sides.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// m×n, with n = m.
    Square,
    /// m×n.
    Rectangular,
    /// m×r.
    RightHandSides,
    /// m×r if A is applied from the left, and r×m if it is applied from the right.
    BesideA,
    /// max(m, n)×r, which holds the right-hand sides before the call and the solution after it.
    LeastSquares,
    /// m×min(r, m).
    ColumnsOfQ,
    /// m×k.
    LeftVectors,
    /// n×k.
    RightVectors,
    /// k×n.
    UpperFactor,
    /// n×r.
    Solution,
    /// k×1.
    Vector,
    /// n×1.
    EachColumn,
    /// (m − 1)×1.
    OffDiagonal,
    /// (2·kl + ku + 1)×m.
    Band,
    /// (kl + 1)×m.
    HalfBand,
    /// n×m.
    Transposed,
    /// m×m if it stands on the left of an m×n matrix, and n×n if it stands on the right.
    SquareBeside,
    /// r×r.
    SecondSquare,
    /// 1×1.
    Scalar,
}

/// The element type of an operand.
#[derive(Clone, Copy)]
pub(super) enum Element {
    /// The type of A.
    Number,
    /// The real type that corresponds to it.
    Real,
    /// The complex type that corresponds to it.
    Complex,
    /// i32.
    Integer,
}

pub(super) struct Operand {
    pub(super) slot: usize,
    pub(super) intent: Intent,
    pub(super) shape: Shape,
    pub(super) element: Element,
}

/// What A must be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Input {
    General,
    /// A general matrix, which may also be of the kinds that are hard for the QR iteration.
    Nonsymmetric,
    /// A general matrix of a kind whose powers stay far from overflow and underflow.
    Moderate,
    /// A and B are both Schur forms.
    SchurForms,
    /// It equals its transpose, even if it is complex.
    Symmetric,
    Hermitian,
    PositiveDefinite,
    /// A random triangle is nearly singular, so these are taken from LU factorisations.
    Triangular,
    /// A and the list are the results of this routine on the reference device.
    FactorsFrom(Solver),
}

/// The class of algorithm, which determines how close to overflow the test matrices go.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    /// Elimination and substitution, which do not scale their input.
    Elimination,
    /// Householder reflections, which must not overflow unless their results do.
    Householder,
    /// A Householder reduction and QR sweeps, which find eigenvalues or singular values.
    Spectral,
}

pub(super) struct Description {
    pub(super) parameters: &'static [Parameter],
    /// In the order of the function's arguments, so A comes first.
    pub(super) operands: &'static [Operand],
    /// Computes the test ratios of one item.
    pub(super) ratios: fn(&Item<'_>) -> Ratios,
    pub(super) input: Input,
    pub(super) method: Method,
    /// The paths that the brief and everyday tables force it onto. Every table also runs it on the
    /// generic path, and the full table forces it onto each path that it has.
    pub(super) paths: &'static [Path],
    /// For an out-of-place routine, the routine that gives the same result by overwriting its inputs.
    pub(super) in_place: Option<Solver>,
    /// Whether `ratios` needs the reference's results, because no residual would verify them.
    pub(super) needs_reference: bool,
    /// Whether it runs as a fused program, and so has no generic kernel.
    pub(super) is_formula: bool,
}

impl Description {
    /// A row of the table gives these three fields, and any others that differ from the values here.
    pub(super) const fn new(
        parameters: &'static [Parameter],
        operands: &'static [Operand],
        ratios: fn(&Item<'_>) -> Ratios,
    ) -> Self {
        Self {
            parameters,
            operands,
            ratios,
            input: Input::General,
            method: Method::Elimination,
            paths: &[],
            in_place: None,
            needs_reference: false,
            is_formula: false,
        }
    }
}

impl Solver {
    /// The routine that gives the same result by overwriting its inputs, or else this routine.
    pub fn in_place(self) -> Self {
        self.description().in_place.unwrap_or(self)
    }

    /// Whether A may have different numbers of rows and columns.
    pub fn is_rectangular(self) -> bool {
        self.description().operands[0].shape == Shape::Rectangular
    }

    /// Whether it computes eigenvalues or singular values.
    pub fn is_spectral(self) -> bool {
        self.description().method == Method::Spectral
    }

    /// Whether its matrix is given by diagonals, either separately or in band storage.
    pub fn is_banded(self) -> bool {
        let is_band =
            |it: &Operand| matches!(it.shape, Shape::OffDiagonal | Shape::Band | Shape::HalfBand);
        self.description().operands.iter().any(is_band)
    }

    /// Whether it runs as a fused program, and so has no generic kernel.
    pub fn is_formula(self) -> bool {
        self.description().is_formula
    }

    /// The kinds of matrix that it is tested on. Their number is odd.
    pub fn kinds(self) -> &'static [Kind] {
        match self.input() {
            Input::Nonsymmetric => &Kind::FOR_GENERAL_EIGENVALUES,
            Input::Moderate => &Kind::MODERATE,
            _ => &Kind::ALL,
        }
    }

    /// The number of right-hand sides for a benchmark that is given only the order of A.
    pub fn default_right_hand_sides(self, order: usize) -> usize {
        let is_wide = |it: &Operand| {
            matches!(it.shape, Shape::BesideA | Shape::ColumnsOfQ | Shape::SecondSquare)
        };
        if self.description().operands.iter().any(is_wide) { order } else { 1 }
    }

    pub(super) fn takes(self, parameter: Parameter) -> bool {
        self.description().parameters.contains(&parameter)
    }

    pub(super) fn input(self) -> Input {
        self.description().input
    }

    pub(super) fn has_hermitian_input(self) -> bool {
        matches!(self.input(), Input::Hermitian | Input::PositiveDefinite)
    }

    pub(super) fn uses_elimination(self) -> bool {
        self.description().method == Method::Elimination
    }
}

impl fmt::Display for Solver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&snake_case(self))
    }
}
