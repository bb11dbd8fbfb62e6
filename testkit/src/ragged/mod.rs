//! Cases for `manymat::ragged`.
//!
//! Each matrix of a ragged batch is generated and verified as a uniform batch of one item would be. So
//! products have the same error bounds as those of `blas`, and solvers have the same test ratios as
//! those of `lapack`.

mod operand;
mod products;
mod solves;
pub mod table;

use std::fmt;

use manymat::{Path, Queue, Specialize};
pub use operand::Layout;
pub use products::Products;
pub use solves::Solves;

use crate::solvers::Solver;
use crate::{Failure, Route};

/// A routine of `manymat::ragged`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Routine {
    /// The ragged form of a level-3 routine.
    Product(crate::Routine),
    /// `gemm_indexed`.
    GemmIndexed,
    /// The ragged form of a solver.
    Solver(Solver),
}

impl Routine {
    /// Every routine.
    pub fn all() -> impl Iterator<Item = Self> {
        let products = Products::ROUTINES.map(Self::Product).into_iter();
        products.chain([Self::GemmIndexed]).chain(Solves::SOLVERS.map(Self::Solver))
    }
}

impl fmt::Display for Routine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            Self::Product(routine) => format!("ragged_{routine}"),
            Self::GemmIndexed => "ragged_gemm_indexed".into(),
            Self::Solver(solver) => format!("ragged_{solver}"),
        })
    }
}

/// What a case computes.
#[allow(missing_docs)]
#[derive(Clone, Debug)]
pub enum Work {
    Products(Products),
    Solves(Solves),
}

/// One call on a ragged batch.
#[derive(Clone, Debug)]
pub struct Case {
    /// The routine, its arguments and the sizes of its matrices.
    pub work: Work,
    /// How the matrices are stored. It changes none of a product's values.
    pub layout: Layout,
    /// A limit on each matrix's normwise forward error, in units of ε, which applies besides the error
    /// bound or the test ratios. Zero demands exact results.
    pub tolerance: Option<f64>,
}

impl Case {
    /// The routine that it calls.
    pub fn routine(&self) -> Routine {
        match &self.work {
            Work::Products(products) if products.indices.is_some() => Routine::GemmIndexed,
            Work::Products(products) => Routine::Product(products.call.routine),
            Work::Solves(solves) => Routine::Solver(solves.call.solver),
        }
    }
}

/// The route to the kernels that a GPU has for each class of sizes. They stage their matrices in local
/// memory, so they count as the packed path.
pub const BY_SIZE_CLASS: Route = Route::on(Path::Packed);

/// A ragged call takes no route, so its queue selects between generic and specialised kernels.
fn queue_for(queue: &Queue, route: Route) -> Queue {
    match route {
        Route::OneLine => queue.clone(),
        _ if route.forced_path() == Some(Path::Generic) => queue.specializing(Specialize::Never),
        _ => queue.specializing(Specialize::Always),
    }
}

/// Runs `case`, checks every buffer that it writes, and returns the worst error as a fraction of its bound.
pub fn trial(queue: &Queue, case: &Case, route: Route) -> Result<f64, Failure> {
    let queue = &queue_for(queue, route);
    match &case.work {
        Work::Products(products) => products.trial(queue, case.layout, case.tolerance),
        Work::Solves(solves) => solves.trial(queue, case.layout, case.tolerance),
    }
}

/// Runs `case`, and returns the bits of its results.
pub fn bits(queue: &Queue, case: &Case, route: Route) -> Result<Vec<u64>, Failure> {
    let queue = &queue_for(queue, route);
    match &case.work {
        Work::Products(products) => products.bits(queue, case.layout),
        Work::Solves(solves) => solves.bits(queue, case.layout),
    }
}
