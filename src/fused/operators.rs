//! The arithmetic operators of values.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::Value;
use crate::problem::fused::{Draft, Function, Traced};
use crate::{Error, Result};

const SCALAR: [usize; 2] = [1, 1];

fn sum(draft: &mut Draft, function: Function, terms: [Traced; 2]) -> Result<Traced> {
    let [left, right] = terms.map(|term| draft.shape(term));
    if left != SCALAR && right != SCALAR {
        Error::check_matrices("right", right, "left", left)?;
    }
    Ok(draft.map(function, left.max(right), &terms))
}

fn product(draft: &mut Draft, [x, y]: [Traced; 2]) -> Result<Traced> {
    match [x, y].map(|factor| draft.shape(factor)) {
        [SCALAR, shape] => Ok(draft.map(Function::Multiply, shape, &[x, y])),
        [shape, SCALAR] => Ok(draft.map(Function::Multiply, shape, &[y, x])),
        [[_, depth], [rows, _]] if rows == depth => Ok(draft.product(x, y)),
        [[rows, depth], right] => {
            let requirement = format!("must have {depth} rows for `left` of {rows}×{depth}");
            Err(Error::shape("right", &right, requirement))
        }
    }
}

fn quotient(draft: &mut Draft, [x, y]: [Traced; 2]) -> Result<Traced> {
    if draft.shape(y) == SCALAR {
        return Ok(draft.map(Function::Divide, draft.shape(x), &[x, y]));
    }
    let requirement = "must be 1×1: to divide by a matrix, use a solve or `div_elements`";
    Err(Error::shape("right", &draft.shape(y), requirement.into()))
}

macro_rules! operator {
    ($Trait:ident, $method:ident, $step:expr) => {
        impl $Trait for Value<'_> {
            type Output = Self;

            #[track_caller]
            fn $method(self, right: Self) -> Self {
                self.trace.record([self, right], $step)
            }
        }

        impl $Trait<f64> for Value<'_> {
            type Output = Self;

            fn $method(self, right: f64) -> Self {
                self.$method(self.trace.constant(right.into()))
            }
        }

        impl<'b> $Trait<Value<'b>> for f64 {
            type Output = Value<'b>;

            #[track_caller]
            fn $method(self, right: Value<'b>) -> Value<'b> {
                right.trace.constant(self.into()).$method(right)
            }
        }
    };
}

operator!(Add, add, |draft, terms| sum(draft, Function::Add, terms));
operator!(Sub, sub, |draft, terms| sum(draft, Function::Subtract, terms));
operator!(Mul, mul, product);
operator!(Div, div, quotient);

impl Neg for Value<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(Function::Negate)
    }
}
