//! Bad input gets a typed error that names what is wrong, and changes no output.

mod elementwise;
mod products;
mod rows;

use manymat::ops::Operator;
use manymat::ops::kind::Kind;
use manymat::{Any, DType, Error, Queue, Tensor};

use super::support::Shorthand;
use crate::common::queues;
use Fault::{Argument, Axis, Length, NotTaken, Range, Shape, Type};

/// An error's variant, and the name that it gives.
#[derive(Debug, PartialEq)]
enum Fault {
    Shape(&'static str),
    Type(&'static str),
    NotTaken(&'static str),
    Argument(&'static str),
    Length(&'static str),
    Axis(isize),
    Range,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Shape { operand, .. } => Shape(operand),
            Error::Type { operand, .. } => Type(operand),
            Error::TypeNotTaken { operand, .. } => NotTaken(operand),
            Error::Argument { name, .. } => Argument(name),
            Error::Length { operand, .. } => Length(operand),
            Error::Axis { axis, .. } => Axis(axis),
            Error::Range { .. } => Range,
            other => panic!("{other:?}"),
        }
    }
}

/// Runs operators with a given number of f32 outputs, all of one shape.
struct Trial<'a> {
    queue: &'a Queue,
    shape: &'a [usize],
    outputs: usize,
}

impl Trial<'_> {
    fn of(&self, dtype: DType, shape: impl AsRef<[usize]>) -> Tensor<Any> {
        Tensor::zeros_of(self.queue, dtype, shape).unwrap()
    }

    fn with(&self, outputs: usize) -> Self {
        Self { outputs, ..*self }
    }

    /// Running and planning must fail alike, and leave the outputs as they were.
    #[track_caller]
    fn refuses(&self, operator: Operator<'_, impl Kind, impl Sized>, expected: Fault) {
        let (queue, mut tensors) =
            (self.queue, [(); 3].map(|()| self.queue.full(self.shape, 7f32)));
        let [a, b, c] = &mut tensors;
        let (outcome, description) = match self.outputs {
            1 => (operator.run_into(queue, &mut *a), operator.describe(a)),
            2 => (operator.run_into(queue, (&mut *a, &mut *b)), operator.describe((a, b))),
            _ => (
                operator.run_into(queue, (&mut *a, &mut *b, &mut *c)),
                operator.describe((a, b, c)),
            ),
        };
        assert_eq!(outcome, description.plan(queue).map(drop));
        assert_eq!(outcome.map_err(Fault::from), Err(expected));
        assert!(tensors.iter().flat_map(|tensor| queue.read(tensor)).all(|value| value == 7.0));
    }
}

/// Calls `test` on each device, with a trial and an f32 tensor of the outputs' shape.
fn on_each_device(shape: &[usize], test: impl Fn(&Trial<'_>, &Tensor<Any>)) {
    for queue in &queues().collect::<Vec<_>>() {
        let trial = Trial { queue, shape, outputs: 1 };
        test(&trial, &trial.of(DType::F32, shape));
    }
}
