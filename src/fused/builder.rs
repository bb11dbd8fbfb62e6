use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use super::{Program, Value};
use crate::graph::{Draft, Drafted, Function, Role};
use crate::{Error, Field, Float, Result};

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
    fault: RefCell<Option<Error>>,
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
        let drafted = outcome.unwrap_or_else(|mut error| {
            if let Error::Shape { requirement: text, .. } | Error::Argument { reason: text, .. } =
                &mut error
            {
                *text = format!("{text}, at {place}");
            }
            *fault = Some(error);
            Drafted::default()
        });
        Value { sheet: self, drafted }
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
    let operands = draft.graph.operands.iter().map(|operand| &operand.name);
    match operands.chain(&draft.graph.scalars).any(|taken| taken == name) {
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
        let sheet = Sheet { draft: Draft::new(T::DTYPE).into(), fault: None.into() };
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
    pub fn constant(&self, value: T) -> Value<'_> {
        self.sheet.write([], |draft, []| Ok(draft.constant(value.to_c64())))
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
            let slot = operands.iter().position(|it| it.name == name && it.role == Role::State);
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

    /// The program, or the first fault in it.
    pub fn build(self) -> Result<Program<T>> {
        self.sheet.fault.into_inner().map_or(Ok(()), Err)?;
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
