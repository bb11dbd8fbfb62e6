//! A ragged call's problem: the routine, and where each matrix of each operand is.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use bytemuck::{Pod, Zeroable};

use crate::plan::PlanCache;
use crate::problem::blas::Level3;
use crate::problem::lapack::{B, LIST, Role, Solver};
use crate::view::Axis;
use crate::{DType, Error, Result};

/// The size and position of one matrix: `Place` of `ragged/place.h`. Its dimensions fit in an `int`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Place {
    pub(crate) offset: i64,
    pub(crate) dims: [i64; 2],
    pub(crate) strides: [i64; 2],
}

impl Place {
    pub(crate) fn shape(self) -> [usize; 2] {
        self.dims.map(|len| len as usize)
    }

    pub(crate) fn axes(self) -> [Axis; 2] {
        [0, 1].map(|axis| Axis::new(self.dims[axis] as usize, self.strides[axis] as isize))
    }

    /// Allocates a column-major matrix at `end`, and advances `end` past it.
    pub(super) fn appended(end: &mut usize, dims @ [rows, cols]: [i64; 2]) -> Self {
        let offset = std::mem::replace(end, end.saturating_add((rows * cols) as usize)) as i64;
        Self { offset, dims, strides: [1, rows] }
    }
}

/// A handle to an immutable value. It is compared and hashed by a unique number, so that looking up a
/// plan does not take longer for a larger batch.
#[derive(Clone)]
pub(crate) struct ById<T> {
    id: u64,
    pub(crate) value: T,
}

impl<T> ById<T> {
    pub(crate) fn new(value: T) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { id: NEXT.fetch_add(1, Ordering::Relaxed), value }
    }
}

impl<T> ById<Arc<T>> {
    pub(crate) fn downgrade(&self) -> ById<Weak<T>> {
        ById { id: self.id, value: Arc::downgrade(&self.value) }
    }
}

impl<T> PartialEq for ById<T> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<T> Eq for ById<T> {}

impl<T> Hash for ById<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl<T> fmt::Debug for ById<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ById").field(&self.id).finish()
    }
}

/// An operand's matrices. If there is only one, all items share it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Matrices {
    pub(crate) places: ById<Arc<Vec<Place>>>,
    pub(crate) is_transposed: bool,
    pub(crate) is_conjugated: bool,
}

impl Matrices {
    pub(super) fn count(&self) -> usize {
        self.places.value.len()
    }

    pub(crate) fn at(&self, item: usize) -> Place {
        let mut place = self.places.value[if self.count() == 1 { 0 } else { item }];
        if self.is_transposed {
            place.dims.reverse();
            place.strides.reverse();
        }
        place
    }

    pub(super) fn t(&self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self.clone() }
    }

    pub(super) fn conj_if(&self, condition: bool) -> Self {
        Self { is_conjugated: self.is_conjugated != condition, ..self.clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Work {
    /// The operands are A, B and C. An index list has the A, B and C of each product, sorted by C.
    Products(Level3, Option<ById<Arc<Vec<[usize; 3]>>>>),
    /// The operands are A, B and the pivots, and A stands in for those that the solver lacks.
    Solver(Solver),
}

impl Work {
    /// The index of the operand that is written. A stands in for the B of a factorisation.
    pub(crate) fn output(&self) -> usize {
        if matches!(self, Self::Solver(_)) { 1 } else { 2 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Problem {
    pub(crate) work: Work,
    pub(crate) dtype: DType,
    pub(crate) operands: [Matrices; 3],
    /// The plan cache of the output's shapes. A plan's tables can be large, so they are freed with those shapes.
    pub(crate) plans: ById<Weak<PlanCache>>,
}

impl Problem {
    /// What `solver` needs of A, B and the pivots, except for their shapes.
    pub(crate) fn roles(solver: Solver) -> [Option<Role>; 3] {
        [0, B, LIST].map(|slot| solver.roles([0; 2], [0; 2])[slot])
    }

    /// The number of matrices of the output.
    pub(crate) fn count(&self) -> usize {
        self.operands[self.work.output()].count()
    }

    /// The A, B and C of each product, sorted by C.
    pub(crate) fn products(&self) -> Cow<'_, [[usize; 3]]> {
        match &self.work {
            Work::Products(_, Some(indices)) => indices.value.as_slice().into(),
            _ => (0..self.count()).map(|item| [item; 3]).collect(),
        }
    }

    /// Returns an error for the first item whose shapes do not match.
    pub(super) fn check_items(&self) -> Result<()> {
        self.products().iter().try_for_each(|picks @ [a, b, c]| {
            let shapes = [0, 1, 2].map(|operand| self.operands[operand].at(picks[operand]).shape());
            let outcome = match self.work {
                Work::Products(routine, _) => routine.depth(shapes).map(drop),
                Work::Solver(solver) => self.check_solver(solver, shapes),
            };
            outcome.map_err(|error| match self.work {
                Work::Products(_, Some(_)) => error.about(&format!("A {a}, B {b} and C {c}")),
                _ => error.about(&format!("item {c}")),
            })
        })
    }

    fn check_solver(&self, solver: Solver, shapes: [[usize; 2]; 3]) -> Result<()> {
        let (roles, [rows, cols]) = (Self::roles(solver), shapes[0]);
        if rows != cols {
            let name = roles[0].map_or("a", |role| role.name);
            return Err(Error::shape(name, &shapes[0], "must be square".into()));
        }
        let ([a, b, pivots], dtype) = (shapes, self.dtype);
        solver.check([(a, dtype), (b, dtype), (a, dtype), (pivots, DType::I32)]).map(drop)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.work {
            Work::Products(routine, None) => write!(f, "ragged {routine:?}"),
            Work::Products(routine, Some(indices)) => {
                write!(f, "ragged {routine:?} of {} products", indices.value.len())
            }
            Work::Solver(solver) => write!(f, "ragged {solver:?}"),
        }?;
        let elements = self.operands.each_ref().map(|operand| {
            let sizes = operand.places.value.iter().map(|place| Axis::count(&place.axes()));
            sizes.fold(0, usize::saturating_add)
        });
        let (dtype, count) = (self.dtype, self.count());
        write!(f, " in {dtype}, on {count} matrices with {elements:?} elements in all")
    }
}
