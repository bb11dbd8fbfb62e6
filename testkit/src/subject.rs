//! The names under which cases are selected and reported.

use std::fmt;

use crate::operators::Operator;
use crate::routine::snake_case;
use crate::solvers::Solver;
use crate::{Routine, ragged};

/// A part of the library that has its own table of cases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// `manymat::blas` except trsm: the products and the housekeeping routines.
    Products,
    /// trsm and `manymat::lapack`.
    Solvers,
    /// `manymat::ops`.
    Operators,
    /// `manymat::fused`.
    Fused,
    /// `manymat::ragged`.
    Ragged,
}

impl Family {
    /// Every family.
    pub const ALL: [Self; 5] =
        [Self::Products, Self::Solvers, Self::Operators, Self::Fused, Self::Ragged];
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&snake_case(self))
    }
}

/// A function of `blas`, `lapack` or `ops`. The benchmark can time each of these.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    Routine(Routine),
    Solver(Solver),
    Operator(Operator),
}

impl Name {
    /// Every function.
    pub fn all() -> Vec<Self> {
        let routines = Routine::PRODUCTS.into_iter().chain(Routine::HOUSEKEEPING);
        routines
            .map(Self::Routine)
            .chain(Solver::ALL.map(Self::Solver))
            .chain(Operator::all().map(Self::Operator))
            .collect()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Routine(routine) => routine.fmt(f),
            Self::Solver(solver) => solver.fmt(f),
            Self::Operator(operator) => operator.fmt(f),
        }
    }
}

/// What a case tests. Each subject has one row in the report of `manymat check`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// A function of `blas`, `lapack` or `ops`.
    Function(Name),
    /// Any fused program.
    Fused,
    /// A routine of `ragged`.
    Ragged(ragged::Routine),
}

impl Subject {
    /// Every subject.
    pub fn all() -> Vec<Self> {
        let functions = Name::all().into_iter().map(Self::Function);
        functions.chain([Self::Fused]).chain(ragged::Routine::all().map(Self::Ragged)).collect()
    }

    /// The family that it belongs to.
    pub fn family(self) -> Family {
        match self {
            Self::Function(Name::Routine(_)) => Family::Products,
            Self::Function(Name::Solver(_)) => Family::Solvers,
            Self::Function(Name::Operator(_)) => Family::Operators,
            Self::Fused => Family::Fused,
            Self::Ragged(_) => Family::Ragged,
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Function(name) => name.fmt(f),
            Self::Fused => f.pad("fused"),
            Self::Ragged(routine) => routine.fmt(f),
        }
    }
}
