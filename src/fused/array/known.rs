//! Results that an earlier kernel has computed, for the backward pass of PyTorch or JAX.
//!
//! Those frameworks run a function and its derivative as two programs. The second must not decompose a matrix again,
//! because a different rounding error could give an eigenvector the other sign.

use std::collections::{HashMap, VecDeque};

use super::{Array, concatenate};
use crate::fused::Builder;
use crate::problem::fused::{Kind, MatrixFunction, Tag, Term};
use crate::problem::lapack::Solver;
use crate::{Error, Uplo};

/// The decompositions of a function that [`Builder::with_factors`] is tracing.
#[derive(Default)]
pub(in crate::fused) struct Decompositions {
    /// The factors that later decompositions will take, if they are known.
    known: Option<VecDeque<Term>>,
    /// Each matrix so far, with the term that was decomposed in its place.
    matrices: HashMap<(Solver, Term), Term>,
    /// The term, the rank and the kind of each factor so far.
    factors: Vec<(Term, usize, Kind)>,
}

impl<T> Builder<T> {
    /// Keeps derivatives from spreading eigenvalues apart. That is right only if the program itself evaluates every
    /// function of those values, so it is wrong for a program that is a decomposition alone.
    #[doc(hidden)]
    pub fn keep_gaps(&self) {
        self.trace.keeps_gaps.set(true);
    }

    /// Returns `function()`, and the factors of each `qr`, `eigh` and `svd` that it calls outside of loops. Writing
    /// those to outputs does not change an item's status. If they are `known`, the program does not compute them.
    #[doc(hidden)]
    pub fn with_factors<'b, R>(
        &'b self,
        known: Option<&[Array<'b>]>,
        function: impl FnOnce() -> R,
    ) -> (R, Vec<Array<'b>>) {
        let trace = &self.trace;
        trace.attempt(known.unwrap_or_default(), || Ok(()));
        let known = known.map(|all| all.iter().map(|it| it.term).collect());
        let outer = trace.decompositions.replace(Some(Decompositions { known, ..<_>::default() }));
        let results = function();
        let factors = trace.decompositions.replace(outer).unwrap_or_default().factors;
        let detached = |(term, rank, kind)| {
            let term = trace.draft.borrow_mut().without_failures(term);
            Array { trace, term, rank, kind }
        };
        (results, factors.into_iter().map(detached).collect())
    }
}

impl<'b> Array<'b> {
    /// The `factors` of this matrix, each of which must be one part of `solver`'s results.
    #[track_caller]
    pub(super) fn decomposed<const N: usize>(
        self,
        solver: Solver,
        factors: impl FnOnce(Self) -> [Self; N],
    ) -> [Self; N] {
        let (trace, mut decompositions) = (self.trace, self.trace.decompositions.borrow_mut());
        let Some(so_far) = decompositions.as_mut().filter(|_| !trace.draft.borrow().is_in_loop())
        else {
            return factors(self);
        };
        if let Some(&term) = so_far.matrices.get(&(solver, self.term)) {
            return factors(Self { term, ..self });
        }
        let found = trace.attempt(&[self], || {
            // Without known factors the matrix is copied too, so that both programs orient it alike.
            let tag = trace.draft.borrow_mut().new_decomposition(so_far.known.is_some());
            let matrix = self.tagged(tag);
            let found = factors(matrix);
            so_far.matrices.insert((solver, self.term), matrix.term);
            so_far.factors.extend(found.map(|it| (it.term, it.rank, it.kind)));
            for factor in found {
                let Some(known) = &mut so_far.known else { break };
                let known = known.pop_front().filter(|&it| trace.array(it).dims() == factor.dims());
                let mismatch = || Error::argument("known", "they are another function's factors");
                trace.draft.borrow_mut().assume(factor.term, known.ok_or_else(mismatch)?);
            }
            Ok(found)
        });
        found.unwrap_or([self; N])
    }

    /// The Hermitian matrix that has the `uplo` triangle of this one. As in PyTorch, its derivative is that of
    /// (A + Aᴴ) / 2.
    #[doc(hidden)]
    #[track_caller]
    pub fn assume_hermitian(self, uplo: Uplo) -> Self {
        self.trace.record(&[self], || {
            self.order()?;
            let whole = if uplo == Uplo::Lower { self } else { self.adjoint() }.mirrored();
            Ok(whole.tagged(Tag::Function(MatrixFunction::HermitianPart, self.term)))
        })
    }

    /// The eigenvalues and the unit eigenvectors of this matrix, as `geev` has computed them, with their derivatives.
    #[doc(hidden)]
    #[track_caller]
    pub fn assume_eigenpairs(self, values: Self, vectors: Self) -> [Self; 2] {
        let both = concatenate(self.trace, &[values.expand_dims(0), vectors], 0)
            .tagged(Tag::Function(MatrixFunction::Eigenpairs, self.term));
        [both.at(0), both.at(1..)]
    }

    /// The packed factors of this matrix, whose rows are in pivot order, with their derivative.
    #[doc(hidden)]
    #[track_caller]
    pub fn assume_lu_factors(self, factors: Self) -> Self {
        factors.tagged(Tag::Function(MatrixFunction::LuFactors, self.term))
    }
}
