//! Cholesky and LU factorisations, and the solves and determinants that use them.

use std::marker::PhantomData;

use super::Array;
use crate::fused::Value;
use crate::problem::fused::{Factors, Function, Kind, Operation, Shape, Term};
use crate::problem::lapack::{B, C, Solver};
use crate::{Diag, Result, Uplo};

/// A Cholesky factorisation, which any number of solves can use. If an item is not positive definite, every value
/// computed from its factor is NaN, and the item fails.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Cholesky<'b, V = Value<'b>>(
    pub(in crate::fused) Array<'b>,
    pub(in crate::fused) PhantomData<V>,
);

/// An LU factorisation, which any number of solves can use. If an item is singular, its solutions are NaN, and the item
/// fails.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Lu<'b, V = Value<'b>>(
    pub(in crate::fused) Array<'b>,
    pub(in crate::fused) PhantomData<V>,
);

impl<'b> Array<'b> {
    pub(super) fn matrix_shape(self, name: &'static str) -> Result<[usize; 2]> {
        if self.rank != 2 {
            return Err(self.wrong_shape(
                name,
                "must be one matrix: use `scan` to go through a stack of them",
            ));
        }
        Ok([self.known_len(2)?, self.known_len(3)?])
    }

    pub(super) fn order(self) -> Result<usize> {
        let [rows, cols] = self.matrix_shape("a")?;
        if rows == cols { Ok(rows) } else { Err(self.wrong_shape("a", "must be square")) }
    }

    #[track_caller]
    fn factored(self, factorisation: fn(Term) -> Operation) -> Self {
        self.trace.record(&[self], || {
            self.order()?;
            Ok(self
                .trace
                .add(factorisation(self.term), self.dims())
                .with_rank(2)
                .of_kind(self.arithmetic_kind()))
        })
    }

    /// The Cholesky factorisation A = L·Lᴴ of a positive definite matrix. Only the lower triangle of A is read.
    #[track_caller]
    pub fn cholesky(self) -> Cholesky<'b, Self> {
        Cholesky(self.factored(Operation::Cholesky), PhantomData)
    }

    /// The LU factorisation of a square matrix, with partial pivoting.
    #[track_caller]
    pub fn lu(self) -> Lu<'b, Self> {
        Lu(self.factored(Operation::Lu), PhantomData)
    }

    /// A⁻¹·B, by LU. B is a matrix or a vector. All solves with the same A share one factorisation.
    #[track_caller]
    pub fn solve(self, b: Self) -> Self {
        self.lu().solve(b)
    }

    /// T⁻¹·B, where T is the `uplo` triangle of this matrix. It fails if a diagonal element is zero or not finite.
    #[track_caller]
    pub fn solve_triangular(self, uplo: Uplo, diag: Diag, b: Self) -> Self {
        self.solve_with(Factors::Triangle(uplo, diag), b)
    }

    /// The inverse. A singular item fails.
    #[track_caller]
    pub fn inv(self) -> Self {
        self.lu().solve(self.trace.eye([self.dims().rows(); 2]))
    }

    /// The determinant. That of a singular item is zero, and is no failure.
    #[track_caller]
    pub fn det(self) -> Self {
        self.lu().det()
    }

    /// The sign of the determinant, and the logarithm of its modulus.
    #[track_caller]
    pub fn slogdet(self) -> (Self, Self) {
        self.lu().slogdet()
    }

    /// `value`, but NaN for the items whose `factors` in this array are unusable. Those fail.
    pub(super) fn guarding(self, factors: Factors, value: Self) -> Self {
        let test = match factors {
            Factors::Cholesky => Function::NotPositive,
            Factors::Triangle(_, Diag::Unit) => return value,
            _ => Function::NotInvertible,
        };
        value.unless(self.trace.add(Operation::map(test, &[self.term]), Shape::SCALAR))
    }

    /// Solves with the `factors` in this array.
    #[track_caller]
    pub(in crate::fused) fn solve_with(self, factors: Factors, b: Self) -> Self {
        self.trace.record(&[self, b], || {
            // A solve starts by copying B anyway, so that copy inserts the NaN, which spreads to the whole solution.
            b.as_columns(self.order()?, |b| {
                self.substitute(factors, self.term, self.guarding(factors, b))
            })
        })
    }

    /// The same without a check of the factors.
    pub(in crate::fused) fn substitute(self, factors: Factors, pivots: Term, b: Self) -> Self {
        let solve = Operation::Solve { factors, a: self.term, pivots, b: b.term };
        self.trace.add(solve, b.dims()).with_rank(2).of_kind(self.arithmetic_kind().max(b.kind))
    }

    /// Gives `solve` these right-hand sides as a matrix. If they are a vector, then so is the result.
    pub(super) fn as_columns(self, rows: usize, solve: impl FnOnce(Self) -> Self) -> Result<Self> {
        match self.shape()[..] {
            [len] if len == rows => Ok(solve(self.swapped().with_rank(2)).swapped().with_rank(1)),
            [len, _] if len == rows => self.known_len(3).map(|_| solve(self)),
            [_] | [_, _] => Err(self.wrong_shape("b", format!("must have {rows} rows"))),
            _ => Err(self.wrong_shape("b", "must be a matrix or a vector")),
        }
    }

    /// One result of a decomposition of this matrix.
    pub(in crate::fused) fn part(self, solver: Solver, pivots: Term, slot: usize) -> Self {
        let role = solver.roles(self.dims().matrix(), [0; 2])[slot];
        let (shape, dtype) =
            role.map_or(([1; 2], self.trace.dtype), |it| (it.shape, (it.dtype)(self.trace.dtype)));
        let part = self
            .trace
            .add(Operation::Part { solver, a: self.term, pivots, slot }, Shape::of(&shape));
        part.with_rank(2).of_kind(self.arithmetic_kind().min(Kind::of(dtype)))
    }
}

impl<'b> Cholesky<'b, Array<'b>> {
    /// A⁻¹·B, for a matrix or a vector B.
    #[track_caller]
    pub fn solve(self, b: Array<'b>) -> Array<'b> {
        self.0.solve_with(Factors::Cholesky, b)
    }

    /// L, with zeros above its diagonal.
    #[track_caller]
    pub fn l(self) -> Array<'b> {
        self.0.trace.record(&[self.0], || Ok(self.0.guarding(Factors::Cholesky, self.0.tril(0))))
    }
}

impl<'b> Lu<'b, Array<'b>> {
    /// A⁻¹·B, for a matrix or a vector B.
    #[track_caller]
    pub fn solve(self, b: Array<'b>) -> Array<'b> {
        self.0.solve_with(Factors::Lu, b)
    }

    /// The determinant of A.
    #[track_caller]
    pub fn det(self) -> Array<'b> {
        self.result(Solver::Det, B)
    }

    /// The sign of the determinant of A, and the logarithm of its modulus.
    #[track_caller]
    pub fn slogdet(self) -> (Array<'b>, Array<'b>) {
        (self.result(Solver::LogDet, B), self.result(Solver::LogDet, C))
    }

    #[track_caller]
    fn result(self, solver: Solver, slot: usize) -> Array<'b> {
        self.0.trace.record(&[self.0], || Ok(self.0.part(solver, self.0.term, slot).with_rank(0)))
    }
}
