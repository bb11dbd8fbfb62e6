use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use super::{Program, Value};
use crate::problem::fused::{Draft, Drafted, Function, Role};
use crate::{Any, DType, Error, Field, Float, Result, c64};

/// With it, a matrix's elements can be counted in an `int`.
const LONGEST_SIDE: usize = 1 << 15;

/// A program of `T` while it is being written.
///
/// Each step checks its shapes at once. So that steps can be written as expressions, the first fault is kept
/// with its line, and [`build`](Self::build) gives it.
pub struct Builder<T> {
    sheet: Sheet,
    element: PhantomData<fn(T)>,
}

/// What a builder and its values write on.
pub(super) struct Sheet {
    draft: RefCell<Draft>,
    fault: RefCell<Option<(Error, &'static Location<'static>)>>,
}

impl Sheet {
    /// What `step` makes of `values`. After a fault, no step is taken.
    #[track_caller]
    pub(super) fn write<const N: usize>(
        &self,
        values: [Value<'_>; N],
        step: impl FnOnce(&mut Draft, [Drafted; N]) -> Result<Drafted>,
    ) -> Value<'_> {
        let (mut fault, place) = (self.fault.borrow_mut(), Location::caller());
        let outcome = match values.iter().all(|value| std::ptr::eq(value.sheet, self)) {
            _ if fault.is_some() => Ok(Drafted::default()),
            true => step(&mut self.draft.borrow_mut(), values.map(|value| value.drafted)),
            false => Err(Error::argument("value", "it belongs to another program")),
        };
        let drafted = outcome.unwrap_or_else(|error| {
            *fault = Some((error, place));
            Drafted::default()
        });
        Value { sheet: self, drafted }
    }

    pub(super) fn constant(&self, value: c64) -> Value<'_> {
        self.write([], |draft, []| {
            let rounded = draft.graph.dtype.scalar_from("constant", value)?;
            Ok(draft.constant(rounded))
        })
    }

    pub(super) fn shape(&self, value: Drafted) -> [usize; 2] {
        self.draft.borrow().shape(value)
    }
}

pub(super) fn check_sides(operand: &'static str, shape: [usize; 2]) -> Result<()> {
    if shape.iter().all(|side| (1..=LONGEST_SIDE).contains(side)) {
        return Ok(());
    }
    Err(Error::shape(operand, &shape, format!("its sides must be from 1 to {LONGEST_SIDE}")))
}

fn check_is_new(draft: &Draft, name: &str) -> Result<()> {
    match draft.names.contains_key(name) {
        true => Err(Error::argument("name", format!("`{name}` is declared twice"))),
        false => Ok(()),
    }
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
    /// An empty program of a type chosen at run time. Its operands are checked when it runs.
    pub fn of(dtype: DType) -> Result<Self> {
        Error::check_field("program", dtype).map(|()| Self::empty(dtype))
    }
}

impl<T: Field> Builder<T> {
    fn empty(dtype: DType) -> Self {
        let sheet = Sheet { draft: Draft::new(dtype).into(), fault: None.into() };
        Self { sheet, element: PhantomData }
    }

    #[track_caller]
    fn operand(&self, name: &str, role: Role, shape: [usize; 2]) -> Value<'_> {
        self.sheet.write([], |draft, []| {
            check_is_new(draft, name)?;
            check_sides(role.name(), shape)?;
            Ok(draft.operand(name, role, shape))
        })
    }

    /// A matrix that each item reads. Shapes are `[rows, cols]`, each from 1 to 32,768.
    #[track_caller]
    pub fn input(&self, name: &str, shape: [usize; 2]) -> Value<'_> {
        self.operand(name, Role::Input, shape)
    }

    /// One matrix that all items read.
    #[track_caller]
    pub fn shared(&self, name: &str, shape: [usize; 2]) -> Value<'_> {
        self.operand(name, Role::Shared, shape)
    }

    /// A matrix that each item reads, and then replaces by [`update`](Self::update). The value is what it
    /// held before.
    #[track_caller]
    pub fn state(&self, name: &str, shape: [usize; 2]) -> Value<'_> {
        self.operand(name, Role::State, shape)
    }

    /// A 1×1 value that is given with each run.
    #[track_caller]
    pub fn scalar(&self, name: &str) -> Value<'_> {
        self.sheet.write([], |draft, []| check_is_new(draft, name).map(|()| draft.scalar(name)))
    }

    /// A 1×1 value that is compiled in. An `f64` beside an operator is one too.
    pub fn constant(&self, value: T::Scalar) -> Value<'_> {
        self.sheet.constant(value.to_c64())
    }

    /// The n×n identity.
    #[track_caller]
    pub fn identity(&self, n: usize) -> Value<'_> {
        self.sheet.write([], |draft, []| {
            check_sides("identity", [n, n])?;
            Ok(draft.map(Function::Identity, [n, n], &[Drafted::default()]))
        })
    }

    /// A matrix that each item writes.
    #[track_caller]
    pub fn output(&self, name: &str, value: Value<'_>) {
        let _ = self.sheet.write([value], |draft, [value]| {
            check_is_new(draft, name)?;
            draft.operand(name, Role::Output, draft.shape(value));
            draft.write(draft.graph.operands.len() - 1, value);
            Ok(value)
        });
    }

    /// What the [`state`](Self::state) `name` holds after a run. Each state is updated once.
    #[track_caller]
    pub fn update(&self, name: &str, value: Value<'_>) {
        let _ = self.sheet.write([value], |draft, [value]| {
            let operands = &draft.graph.operands;
            let slot = draft.names.get(name).copied().flatten();
            let slot = slot.filter(|&slot| operands[slot].role == Role::State);
            let Some(slot) = slot.filter(|&slot| operands[slot].result.is_none()) else {
                return Err(Error::argument(
                    "name",
                    format!("`{name}` is no state that awaits its update"),
                ));
            };
            Error::check_matrices("value", draft.shape(value), name, operands[slot].shape)?;
            draft.write(slot, value);
            Ok(value)
        });
    }

    /// The first fault so far, without its line: for steps that come from another language.
    pub fn check(&self) -> Result<()> {
        self.sheet.fault.borrow().as_ref().map_or(Ok(()), |(fault, _)| Err(fault.clone()))
    }

    /// The program, or the first fault in it.
    pub fn build(self) -> Result<Program<T>> {
        if let Some((mut fault, place)) = self.sheet.fault.into_inner() {
            if let Error::Shape { requirement: text, .. } | Error::Argument { reason: text, .. } =
                &mut fault
            {
                *text = format!("{text}, at {place}");
            }
            return Err(fault);
        }
        let draft = self.sheet.draft.into_inner();
        let mut written = draft.graph.operands.iter().filter(|it| it.role.is_written()).peekable();
        if written.peek().is_none() {
            return Err(Error::argument("program", "it has no output and no state"));
        }
        if let Some(state) = written.find(|operand| operand.result.is_none()) {
            return Err(Error::argument(
                "program",
                format!("the state `{}` is never updated", state.name),
            ));
        }
        Ok(Program { graph: draft.finish().into(), element: PhantomData })
    }
}

impl<T> fmt::Debug for Builder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("fault", &self.sheet.fault.borrow()).finish_non_exhaustive()
    }
}
