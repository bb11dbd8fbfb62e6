//! Arithmetic on values.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::Value;
use crate::problem::fused::{Draft, Drafted, Function};
use crate::{Error, Result};

const SINGLE: [usize; 2] = [1, 1];

fn sum(draft: &mut Draft, function: Function, terms: [Drafted; 2]) -> Result<Drafted> {
    let [left, right] = terms.map(|term| draft.shape(term));
    if left != SINGLE && right != SINGLE {
        Error::check_matrices("right", right, "left", left)?;
    }
    Ok(draft.map(function, left.max(right), &terms))
}

fn product(draft: &mut Draft, [x, y]: [Drafted; 2]) -> Result<Drafted> {
    match [x, y].map(|factor| draft.shape(factor)) {
        [SINGLE, shape] => Ok(draft.map(Function::Multiply, shape, &[x, y])),
        [shape, SINGLE] => Ok(draft.map(Function::Multiply, shape, &[y, x])),
        [[_, depth], [rows, _]] if rows == depth => Ok(draft.product(x, y)),
        [[rows, depth], right] => Err(Error::shape(
            "right",
            &right,
            format!("must have {depth} rows for `left` of {rows}×{depth}"),
        )),
    }
}

fn quotient(draft: &mut Draft, [x, y]: [Drafted; 2]) -> Result<Drafted> {
    match draft.shape(y) {
        SINGLE => Ok(draft.map(Function::Divide, draft.shape(x), &[x, y])),
        right => {
            Err(Error::shape("right", &right, "must be 1×1: solve, or use `div_elements`".into()))
        }
    }
}

macro_rules! operator {
    ($Trait:ident, $method:ident, $step:expr) => {
        impl $Trait for Value<'_> {
            type Output = Self;

            #[track_caller]
            fn $method(self, right: Self) -> Self {
                self.sheet.write([self, right], $step)
            }
        }

        impl $Trait<f64> for Value<'_> {
            type Output = Self;

            fn $method(self, right: f64) -> Self {
                self.$method(self.sheet.constant(right.into()))
            }
        }

        impl<'b> $Trait<Value<'b>> for f64 {
            type Output = Value<'b>;

            #[track_caller]
            fn $method(self, right: Value<'b>) -> Value<'b> {
                right.sheet.constant(self.into()).$method(right)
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
