//! What the command line calls things.

use std::fmt::{self, Display};

use manymat_suite::Routine;
use manymat_suite::operators::Operator;
use manymat_suite::solvers::Solver;

/// What `--routine` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    Routine(Routine),
    Solver(Solver),
    Operator(Operator),
}

impl Name {
    pub fn all() -> Vec<Self> {
        let routines = Routine::PRODUCTS.into_iter().chain(Routine::HOUSEKEEPING);
        routines
            .map(Self::Routine)
            .chain(Solver::ALL.map(Self::Solver))
            .chain(Operator::all().map(Self::Operator))
            .collect()
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Routine(routine) => routine.fmt(f),
            Self::Solver(solver) => solver.fmt(f),
            Self::Operator(operator) => operator.fmt(f),
        }
    }
}

pub fn one_of<T: Copy + Display>(text: &str, known: &[T]) -> Result<T, String> {
    let names: Vec<_> = known.iter().map(T::to_string).collect();
    let found = names.iter().position(|name| name.eq_ignore_ascii_case(text.trim()));
    found.map(|index| known[index]).ok_or_else(|| format!("choose from {}", names.join(", ")))
}
