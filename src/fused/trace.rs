//! The record of operations that a builder and its arrays share, and its first error.

use std::cell::{Cell, RefCell};
use std::panic::Location;

use super::Array;
use super::array::Decompositions;
use crate::problem::fused::{
    AXES, Draft, Kind, MAX_ELEMENTS, Node, Operation, Shape, Term, is_unknown, unknown_length,
};
use crate::{DType, Error, Result, c64};

pub(super) struct Trace {
    pub(super) draft: RefCell<Draft>,
    pub(super) dtype: DType,
    pub(super) error: RefCell<Option<(Error, &'static Location<'static>)>>,
    /// The user's line, while an operation is being recorded. That may consist of other operations.
    caller: Cell<Option<&'static Location<'static>>>,
    unknown_lengths: Cell<usize>,
    pub(super) decompositions: RefCell<Option<Decompositions>>,
    /// Whether derivatives divide by the true gaps between eigenvalues, even where those are zero.
    pub(super) keeps_gaps: Cell<bool>,
}

/// A shape as messages show it, such as `[2, 3]`.
pub(super) fn shape_text(shape: &[usize]) -> String {
    let len = |&len: &usize| if is_unknown(len) { "any".into() } else { len.to_string() };
    format!("[{}]", Vec::from_iter(shape.iter().map(len)).join(", "))
}

/// An error that says what the shape of `operand` must be.
pub(super) fn wrong_shape(operand: &'static str, shape: &[usize], requirement: String) -> Error {
    match shape.iter().copied().any(is_unknown) {
        true => Error::argument(operand, format!("its shape {} {requirement}", shape_text(shape))),
        false => Error::shape(operand, shape, requirement),
    }
}

impl Trace {
    pub(super) fn new(dtype: DType) -> Self {
        let (error, caller, unknown_lengths, decompositions, keeps_gaps) = Default::default();
        Self {
            draft: Draft::new(dtype).into(),
            dtype,
            error,
            caller,
            unknown_lengths,
            decompositions,
            keeps_gaps,
        }
    }

    /// The kind of the program's own type.
    pub(super) fn kind(&self) -> Kind {
        Kind::of(self.dtype)
    }

    /// Runs `step`, which uses `arrays`, and keeps its error. After an error, nothing more is recorded.
    #[track_caller]
    pub(super) fn attempt<R>(
        &self,
        arrays: &[Array<'_>],
        step: impl FnOnce() -> Result<R>,
    ) -> Option<R> {
        if self.error.borrow().is_some() {
            return None;
        }
        let outer = self.caller.get();
        let location = outer.unwrap_or(Location::caller());
        self.caller.set(Some(location));
        let outcome =
            arrays.iter().try_for_each(|array| self.check_usable(array)).and_then(|()| step());
        self.caller.set(outer);
        let mut first = self.error.borrow_mut();
        match outcome {
            _ if first.is_some() => None,
            Ok(value) => Some(value),
            Err(error) => {
                *first = Some((error, location));
                None
            }
        }
    }

    /// The same for a step that gives an array. After an error, that is a placeholder.
    #[track_caller]
    pub(super) fn record<'b>(
        &'b self,
        arrays: &[Array<'_>],
        step: impl FnOnce() -> Result<Array<'b>>,
    ) -> Array<'b> {
        self.attempt(arrays, step).unwrap_or(self.array(Term::default()))
    }

    fn check_usable(&self, array: &Array<'_>) -> Result<()> {
        if !std::ptr::eq(array.trace, self) {
            return Err(Error::argument("value", "it belongs to another program"));
        }
        if !self.draft.borrow().is_visible(array.term) {
            let reason =
                "it belongs to a loop that has ended: return it from the loop's body instead";
            return Err(Error::argument("value", reason));
        }
        Ok(())
    }

    pub(super) fn new_unknown_length(&self) -> usize {
        unknown_length(self.unknown_lengths.replace(self.unknown_lengths.get() + 1))
    }

    /// Checks that an array can have this shape.
    pub(super) fn shape(&self, operand: &'static str, lens: &[usize]) -> Result<Shape> {
        let is_declared = |len| (0..self.unknown_lengths.get()).any(|it| unknown_length(it) == len);
        let known = lens.iter().filter(|&&len| !is_declared(len));
        let requirement = match known.fold(1, |all, &len| len.saturating_mul(all)) {
            _ if lens.len() > AXES => format!("must have at most {AXES} axes"),
            0 => "must not be empty".into(),
            1..=MAX_ELEMENTS => return Ok(Shape::of(lens)),
            _ => format!("must have at most {MAX_ELEMENTS} elements"),
        };
        Err(wrong_shape(operand, lens, requirement))
    }

    /// `term` with all four axes, and with the program's own kind.
    pub(super) fn array(&self, term: Term) -> Array<'_> {
        Array { trace: self, term, rank: AXES, kind: self.kind() }
    }

    pub(super) fn node(&self, index: usize) -> Node {
        self.draft.borrow().graph.nodes[index]
    }

    pub(super) fn add_node(&self, node: Node) -> Array<'_> {
        self.record(&[], || {
            self.shape("result", &*node.shape)?;
            Ok(self.array(self.draft.borrow_mut().add(node)))
        })
    }

    pub(super) fn add(&self, operation: Operation, shape: Shape) -> Array<'_> {
        self.add_node(Node::new(operation, shape))
    }

    /// A constant without axes, rounded to the program's type.
    #[track_caller]
    pub(super) fn constant(&self, value: impl Into<c64>) -> Array<'_> {
        self.record(&[], || {
            let value = self.dtype.scalar_from("constant", value.into())?;
            let kind = if value.im == 0.0 { Kind::Real } else { Kind::Complex };
            Ok(self.array(self.draft.borrow_mut().constant(value)).with_rank(0).of_kind(kind))
        })
    }

    /// A constant array with these `values` in row-major order.
    #[track_caller]
    pub(super) fn table(&self, lens: &[usize], values: impl Iterator<Item = c64>) -> Array<'_> {
        self.record(&[], || {
            let shape = self.shape("shape", lens)?;
            if lens.iter().copied().any(is_unknown) {
                return Err(wrong_shape("shape", lens, "must be known for a constant".into()));
            }
            let values = values.map(|value| self.dtype.scalar_from("values", value));
            let values = values.collect::<Result<Vec<_>>>()?;
            Error::check_length("values", values.len(), shape.elements())?;
            let kind =
                if values.iter().all(|it| it.im == 0.0) { Kind::Real } else { Kind::Complex };
            let term = match values[..] {
                [only] => self.draft.borrow_mut().constant(only),
                _ => self.draft.borrow_mut().table(shape, &values),
            };
            Ok(self.array(term).with_rank(lens.len()).of_kind(kind))
        })
    }

    /// The vector 0, 1, …, `len` − 1.
    pub(super) fn arange(&self, len: usize) -> Array<'_> {
        self.table(&[len], (0..len).map(|index| (index as f64).into()))
    }

    pub(super) fn zeros(&self, shape: Shape) -> Array<'_> {
        self.constant(0.0).expanded(shape)
    }

    pub(super) fn eye(&self, shape: [usize; 2]) -> Array<'_> {
        let identity =
            Operation::map(crate::problem::fused::Function::Identity, &[Term::default()]);
        self.add(identity, Shape::of(&shape)).with_rank(2).of_kind(Kind::Real)
    }
}
