//! Declaring a program's operands and constants, and finishing it.

use std::fmt;
use std::marker::PhantomData;

use super::trace::{Trace, shape_text};
use super::value::check_dimensions;
use super::{Array, Kind, Program, Value, array};
use crate::problem::fused::{Function, Operation, Role};
use crate::{Any, DType, Error, Field, Float, Result};

/// How a program reads one of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Each item has its own array.
    Input,
    /// All items share one array.
    Shared,
    /// Each item has its own array, which [`Builder::update`] overwrites.
    State,
}

/// A builder for a [`Program`] in the type `T`.
///
/// Each operation checks its shapes immediately, but does not return a `Result`, so that operations can be combined
/// in expressions. [`build`](Self::build) returns the first error, with the source line that caused it.
pub struct Builder<T> {
    pub(super) trace: Trace,
    element: PhantomData<fn(T)>,
}

impl<T: Field + Float> Default for Builder<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Field + Float> Builder<T> {
    /// An empty program.
    pub fn new() -> Self {
        Self { trace: Trace::new(T::DTYPE), element: PhantomData }
    }
}

impl Builder<Any> {
    /// An empty program whose element type is chosen at run time. The types of its operands are checked when it runs.
    pub fn of(dtype: DType) -> Result<Self> {
        Error::check_field("program", dtype)
            .map(|()| Self { trace: Trace::new(dtype), element: PhantomData })
    }
}

impl<T: Field> Builder<T> {
    /// Declares an operand with up to four axes, whose elements are of any `kind` that the program's type can hold.
    #[track_caller]
    pub fn declare(
        &self,
        name: &str,
        access: Access,
        kind: Kind,
        shape: impl AsRef<[usize]>,
    ) -> Array<'_> {
        let (trace, lens) = (&self.trace, shape.as_ref());
        let role = match access {
            Access::Input => Role::Input,
            Access::Shared => Role::Shared,
            Access::State => Role::State,
        };
        trace.record(&[], || {
            if kind > trace.kind() {
                return Err(Error::Type {
                    operand: role.name(),
                    found: DType::C64,
                    other: trace.dtype,
                });
            }
            let shape = trace.shape(role.name(), lens)?;
            let slot = trace.draft.borrow_mut().operand(name, role, kind, lens)?;
            let stored = trace.add(Operation::Operand(slot), shape);
            // A copy converts an operand of a narrower type, so that no other operation meets one.
            let value = if kind == trace.kind() { stored } else { stored.map(Function::Copy) };
            Ok(value.with_rank(lens.len()).of_kind(kind))
        })
    }

    /// Declares an input with an array of the program's type for each item.
    #[track_caller]
    pub fn input_array(&self, name: &str, shape: impl AsRef<[usize]>) -> Array<'_> {
        self.declare(name, Access::Input, self.trace.kind(), shape)
    }

    /// Declares an input with one array that all items share.
    #[track_caller]
    pub fn shared_array(&self, name: &str, shape: impl AsRef<[usize]>) -> Array<'_> {
        self.declare(name, Access::Shared, self.trace.kind(), shape)
    }

    /// Declares an array for each item that is read, and then overwritten by [`update`](Self::update). The result is
    /// its contents before the run.
    #[track_caller]
    pub fn state_array(&self, name: &str, shape: impl AsRef<[usize]>) -> Array<'_> {
        self.declare(name, Access::State, self.trace.kind(), shape)
    }

    /// Declares a number that is supplied with each run, as an array without axes.
    #[track_caller]
    pub fn scalar_array(&self, name: &str) -> Array<'_> {
        let trace = &self.trace;
        trace.record(&[], || Ok(trace.array(trace.draft.borrow_mut().scalar(name)?).with_rank(0)))
    }

    #[track_caller]
    fn matrix(&self, name: &str, access: Access, role: Role, shape: [usize; 2]) -> Value<'_> {
        Value::new(self.trace.record(&[], || {
            check_dimensions(role.name(), shape)?;
            Ok(self.declare(name, access, self.trace.kind(), shape))
        }))
    }

    /// Declares an input with a matrix for each item. Shapes are `[rows, cols]`, each from 1 to 32,768.
    #[track_caller]
    pub fn input(&self, name: &str, shape: [usize; 2]) -> Value<'_> {
        self.matrix(name, Access::Input, Role::Input, shape)
    }

    /// Declares an input with one matrix that all items share.
    #[track_caller]
    pub fn shared(&self, name: &str, shape: [usize; 2]) -> Value<'_> {
        self.matrix(name, Access::Shared, Role::Shared, shape)
    }

    /// Declares a matrix for each item that is read, and then overwritten by [`update`](Self::update). The returned
    /// value is its contents before the run.
    #[track_caller]
    pub fn state(&self, name: &str, shape: [usize; 2]) -> Value<'_> {
        self.matrix(name, Access::State, Role::State, shape)
    }

    /// Declares a 1×1 value that is supplied with each run.
    #[track_caller]
    pub fn scalar(&self, name: &str) -> Value<'_> {
        Value::new(self.scalar_array(name))
    }

    /// A placeholder for a length that each run takes from its operands, such as that of a time series or of a mesh.
    ///
    /// Use it in the shapes that you declare. An array can be scanned, reduced, gathered from and computed with along
    /// such an axis, but not sliced or reshaped.
    pub fn any_length(&self) -> usize {
        self.trace.new_unknown_length()
    }

    /// A 1×1 value that is compiled into the kernel. An `f64` operand of an arithmetic operator also becomes one.
    #[track_caller]
    pub fn constant(&self, value: T::Scalar) -> Value<'_> {
        Value::new(self.trace.constant(value.to_c64()))
    }

    /// A constant array with these `values` in row-major order. It is real unless one of them is not.
    #[track_caller]
    pub fn constant_array(&self, shape: impl AsRef<[usize]>, values: &[T::Scalar]) -> Array<'_> {
        self.trace.table(shape.as_ref(), values.iter().map(|value| value.to_c64()))
    }

    /// A real array whose elements are all `value`.
    #[track_caller]
    pub fn full(&self, shape: impl AsRef<[usize]>, value: f64) -> Array<'_> {
        self.trace.constant(value).broadcast_to(shape)
    }

    /// The n×n identity.
    #[track_caller]
    pub fn identity(&self, n: usize) -> Value<'_> {
        Value::new(self.eye(n))
    }

    /// The n×n identity as a real array.
    #[track_caller]
    pub fn eye(&self, n: usize) -> Array<'_> {
        self.trace
            .record(&[], || check_dimensions("identity", [n, n]).map(|()| self.trace.eye([n, n])))
    }

    /// The `arrays`, which have the same shape, side by side along a new `axis`.
    #[track_caller]
    pub fn stack<'b>(&'b self, arrays: &[Array<'b>], axis: isize) -> Array<'b> {
        array::stack(&self.trace, arrays, axis)
    }

    /// The `arrays`, one after another along an `axis` that they have.
    #[track_caller]
    pub fn concatenate<'b>(&'b self, arrays: &[Array<'b>], axis: isize) -> Array<'b> {
        array::concatenate(&self.trace, arrays, axis)
    }

    /// NumPy's `einsum` of up to 12 arrays, such as `"ai,bj,ck,ijk->abc"`.
    ///
    /// The arrays are multiplied two at a time, in the order that takes the least arithmetic among those whose
    /// intermediate results have at most four axes.
    #[track_caller]
    pub fn einsum<'b>(&'b self, subscripts: &str, arrays: &[Array<'b>]) -> Array<'b> {
        array::einsum(&self.trace, subscripts, arrays)
    }

    /// Declares an output with an array or a matrix for each item, to which `value` is written.
    #[track_caller]
    pub fn output<'b>(&self, name: &str, value: impl Into<Array<'b>>) {
        let value = value.into();
        self.trace
            .attempt(&[value], || self.trace.write_new(name, Role::Output, &value.shape(), value));
    }

    /// Sets what the [`state`](Self::state) `name` holds after a run. Each state must be updated exactly once.
    #[track_caller]
    pub fn update<'b>(&self, name: &str, value: impl Into<Array<'b>>) {
        let (trace, value) = (&self.trace, value.into());
        trace.attempt(&[value], || {
            let found = trace.draft.borrow().names.get(name).copied().flatten();
            let state = found.map(|slot| (slot, trace.draft.borrow().graph.operands[slot].clone()));
            let Some((slot, state)) =
                state.filter(|(_, it)| it.role == Role::State && it.result.is_none())
            else {
                let reason = format!("`{name}` is not a state, or has already been updated");
                return Err(Error::argument("name", reason));
            };
            if value.dims() != state.shape {
                let shape = shape_text(state.lens());
                return Err(value.wrong_shape("value", format!("must be {shape}, like `{name}`")));
            }
            if value.kind > state.kind {
                let [found, other] = [value.kind, state.kind].map(|kind| kind.dtype(trace.dtype));
                return Err(Error::Type { operand: "value", found, other });
            }
            trace.draft.borrow_mut().write(slot, value.term)
        });
    }

    /// Returns the first error so far, without a source line. This is meant for bindings to other languages.
    pub fn check(&self) -> Result<()> {
        self.trace.error.borrow().as_ref().map_or(Ok(()), |(error, _)| Err(error.clone()))
    }

    /// Returns the finished program, or the first error in it.
    pub fn build(self) -> Result<Program<T>> {
        if let Some((error, location)) = self.trace.error.into_inner() {
            return Err(match error {
                Error::Shape { operand, shape, requirement } => Error::Shape {
                    operand,
                    shape,
                    requirement: format!("{requirement}, at {location}"),
                },
                Error::Argument { name, reason } => {
                    Error::argument(name, format!("{reason}, at {location}"))
                }
                Error::Axis { .. } => Error::argument("axis", format!("{error}, at {location}")),
                _ => error,
            });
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

impl Trace {
    /// Declares an operand of this `shape` that receives `value`.
    pub(super) fn write_new(
        &self,
        name: &str,
        role: Role,
        shape: &[usize],
        value: Array<'_>,
    ) -> Result<()> {
        let mut draft = self.draft.borrow_mut();
        let slot = draft.operand(name, role, value.kind, shape)?;
        draft.write(slot, value.term)
    }
}

impl<T> fmt::Debug for Builder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("error", &self.trace.error.borrow()).finish_non_exhaustive()
    }
}
