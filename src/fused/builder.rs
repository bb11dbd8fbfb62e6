use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use super::{Program, Value};
use crate::problem::fused::{Draft, Function, Role, Traced};
use crate::{Any, DType, Error, Field, Float, Result, c64};

/// This keeps a matrix's number of elements within an `int`.
const MAX_DIMENSION: usize = 1 << 15;

/// A builder for a [`Program`] on matrices of `T`.
///
/// Each operation checks its shapes immediately, but does not return a `Result`, so that operations can be combined
/// in expressions. [`build`](Self::build) returns the first error, with the source line that caused it.
pub struct Builder<T> {
    trace: Trace,
    element: PhantomData<fn(T)>,
}

/// The record of operations that a builder and its values share.
pub(super) struct Trace {
    pub(super) draft: RefCell<Draft>,
    error: RefCell<Option<(Error, &'static Location<'static>)>>,
}

impl Trace {
    /// Applies `step` to `values`. After an error, nothing more is recorded.
    #[track_caller]
    pub(super) fn record<const N: usize>(
        &self,
        values: [Value<'_>; N],
        step: impl FnOnce(&mut Draft, [Traced; N]) -> Result<Traced>,
    ) -> Value<'_> {
        let (mut first_error, location) = (self.error.borrow_mut(), Location::caller());
        let outcome = match values.iter().all(|value| std::ptr::eq(value.trace, self)) {
            _ if first_error.is_some() => Ok(Traced::default()),
            true => step(&mut self.draft.borrow_mut(), values.map(|value| value.traced)),
            false => Err(Error::argument("value", "it belongs to another program")),
        };
        let traced = outcome.map_err(|error| *first_error = Some((error, location)));
        Value { trace: self, traced: traced.unwrap_or_default() }
    }

    pub(super) fn constant(&self, value: c64) -> Value<'_> {
        self.record([], |draft, []| {
            let rounded = draft.graph.dtype.scalar_from("constant", value)?;
            Ok(draft.constant(rounded))
        })
    }
}

pub(super) fn check_dimensions(operand: &'static str, shape: [usize; 2]) -> Result<()> {
    if shape.iter().all(|len| (1..=MAX_DIMENSION).contains(len)) {
        return Ok(());
    }
    Err(Error::shape(operand, &shape, format!("each dimension must be from 1 to {MAX_DIMENSION}")))
}

impl<T: Field + Float> Default for Builder<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Field + Float> Builder<T> {
    /// An empty program.
    pub fn new() -> Self {
        Self::empty(T::DTYPE)
    }
}

impl Builder<Any> {
    /// An empty program whose element type is chosen at run time. The types of its operands are checked when it runs.
    pub fn of(dtype: DType) -> Result<Self> {
        Error::check_field("program", dtype).map(|()| Self::empty(dtype))
    }
}

impl<T: Field> Builder<T> {
    fn empty(dtype: DType) -> Self {
        let trace = Trace { draft: Draft::new(dtype).into(), error: None.into() };
        Self { trace, element: PhantomData }
    }

    #[track_caller]
    fn operand(&self, name: &str, role: Role, shape: [usize; 2]) -> Value<'_> {
        self.trace.record([], |draft, []| {
            check_dimensions(role.name(), shape)?;
            draft.operand(name, role, shape)
        })
    }

    /// Declares an input with a matrix for each item. Shapes are `[rows, cols]`, each from 1 to 32,768.
    #[track_caller]
    pub fn input(&self, name: &str, shape: [usize; 2]) -> Value<'_> {
        self.operand(name, Role::Input, shape)
    }

    /// Declares an input with one matrix that all items share.
    #[track_caller]
    pub fn shared(&self, name: &str, shape: [usize; 2]) -> Value<'_> {
        self.operand(name, Role::Shared, shape)
    }

    /// Declares a matrix for each item that is read, and then overwritten by [`update`](Self::update). The returned
    /// value is its contents before the run.
    #[track_caller]
    pub fn state(&self, name: &str, shape: [usize; 2]) -> Value<'_> {
        self.operand(name, Role::State, shape)
    }

    /// Declares a 1×1 value that is supplied with each run.
    #[track_caller]
    pub fn scalar(&self, name: &str) -> Value<'_> {
        self.trace.record([], |draft, []| draft.scalar(name))
    }

    /// A 1×1 value that is compiled into the kernel. An `f64` operand of an arithmetic operator also becomes one.
    pub fn constant(&self, value: T::Scalar) -> Value<'_> {
        self.trace.constant(value.to_c64())
    }

    /// The n×n identity.
    #[track_caller]
    pub fn identity(&self, n: usize) -> Value<'_> {
        self.trace.record([], |draft, []| {
            check_dimensions("identity", [n, n])?;
            Ok(draft.map(Function::Identity, [n, n], &[Traced::default()]))
        })
    }

    /// Declares an output with a matrix for each item, to which `value` is written.
    #[track_caller]
    pub fn output(&self, name: &str, value: Value<'_>) {
        let _ = self.trace.record([value], |draft, [value]| {
            draft.operand(name, Role::Output, draft.shape(value))?;
            draft.write(draft.graph.operands.len() - 1, value);
            Ok(value)
        });
    }

    /// Sets what the [`state`](Self::state) `name` holds after a run. Each state must be updated exactly once.
    #[track_caller]
    pub fn update(&self, name: &str, value: Value<'_>) {
        let _ = self.trace.record([value], |draft, [value]| {
            let operands = &draft.graph.operands;
            let slot = draft.names.get(name).copied().flatten();
            let slot = slot.filter(|&slot| operands[slot].role == Role::State);
            let Some(slot) = slot.filter(|&slot| operands[slot].result.is_none()) else {
                let reason = format!("`{name}` is not a state, or has already been updated");
                return Err(Error::argument("name", reason));
            };
            Error::check_matrices("value", draft.shape(value), name, operands[slot].shape)?;
            draft.write(slot, value);
            Ok(value)
        });
    }

    /// Returns the first error so far, without a source line. This is meant for bindings to other languages.
    pub fn check(&self) -> Result<()> {
        self.trace.error.borrow().as_ref().map_or(Ok(()), |(error, _)| Err(error.clone()))
    }

    /// Returns the finished program, or the first error in it.
    pub fn build(self) -> Result<Program<T>> {
        if let Some((mut error, location)) = self.trace.error.into_inner() {
            if let Error::Shape { requirement: text, .. } | Error::Argument { reason: text, .. } =
                &mut error
            {
                *text = format!("{text}, at {location}");
            }
            return Err(error);
        }
        let draft = self.trace.draft.into_inner();
        let mut written = draft.graph.operands.iter().filter(|it| it.role.is_written()).peekable();
        if written.peek().is_none() {
            return Err(Error::argument("program", "it has no output and no state"));
        }
        if let Some(state) = written.find(|operand| operand.result.is_none()) {
            let reason = format!("the state `{}` is never updated", state.name);
            return Err(Error::argument("program", reason));
        }
        Ok(Program { graph: draft.finish().into(), element: PhantomData })
    }
}

impl<T> fmt::Debug for Builder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("error", &self.trace.error.borrow()).finish_non_exhaustive()
    }
}
