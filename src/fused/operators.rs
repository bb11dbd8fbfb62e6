//! The arithmetic operators of matrices.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Array, Value};
use crate::problem::fused::{Function, MATRIX_PRODUCT, Operation, Shape};
use crate::{Error, Result};

const SCALAR: [usize; 2] = [1, 1];

fn sum<'b>(function: Function, terms: [Value<'b>; 2]) -> Result<Array<'b>> {
    let [left, right] = terms.map(Value::shape);
    if left != SCALAR && right != SCALAR {
        Error::check_matrices("right", right, "left", left)?;
    }
    Ok(Array::apply(function, &terms.map(Value::array)))
}

fn product(factors: [Value<'_>; 2]) -> Result<Array<'_>> {
    let [x, y] = factors.map(Value::array);
    match factors.map(Value::shape) {
        [SCALAR, _] => Ok(x * y),
        [_, SCALAR] => Ok(y * x),
        [[rows, depth], [other, cols]] if other == depth => Ok(x
            .trace
            .add(Operation::product([x.term, y.term], MATRIX_PRODUCT), Shape::of(&[rows, cols]))),
        [[rows, depth], right] => {
            let requirement = format!("must have {depth} rows for `left` of {rows}×{depth}");
            Err(Error::shape("right", &right, requirement))
        }
    }
}

fn quotient<'b>([x, y]: [Value<'b>; 2]) -> Result<Array<'b>> {
    if y.shape() == SCALAR {
        return Ok(x.array() / y.array());
    }
    let requirement = "must be 1×1: to divide by a matrix, use a solve or `div_elements`";
    Err(Error::shape("right", &y.shape(), requirement.into()))
}

macro_rules! operator {
    ($Trait:ident, $method:ident, $step:expr) => {
        impl $Trait for Value<'_> {
            type Output = Self;

            #[track_caller]
            fn $method(self, right: Self) -> Self {
                let both = [self.array(), right.array()];
                Self::new(both[0].trace.record(&both, || $step([self, right])))
            }
        }

        impl $Trait<f64> for Value<'_> {
            type Output = Self;

            fn $method(self, right: f64) -> Self {
                self.$method(Self::new(self.array().constant(right)))
            }
        }

        impl<'b> $Trait<Value<'b>> for f64 {
            type Output = Value<'b>;

            #[track_caller]
            fn $method(self, right: Value<'b>) -> Value<'b> {
                Value::new(right.array().constant(self)).$method(right)
            }
        }
    };
}

operator!(Add, add, |terms| sum(Function::Add, terms));
operator!(Sub, sub, |terms| sum(Function::Subtract, terms));
operator!(Mul, mul, product);
operator!(Div, div, quotient);

impl Neg for Value<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(Function::Negate)
    }
}
