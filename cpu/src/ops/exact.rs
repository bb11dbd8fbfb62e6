//! Elementwise functions that are computed in the operands' own type: integer arithmetic, and selection.

use super::convert::with_integer;
use super::{Element, Grid, Region, Tile};
use crate::{Result, Stored};

/// A function of integers a and b, which wraps around.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntegerFunction {
    /// a + b
    Add,
    /// a·b
    Mul,
    /// a / b, truncated. It is zero if b is.
    Div,
    /// The u8 that is given for a < b, for a = b or for a > b.
    Compare([u8; 3]),
}

impl<'a> Tile<'a> {
    /// Sets `out` to `function` of `a` and of `factor` times `b`. Those two grids have the same integer type.
    pub fn map_integers(
        &self,
        out: &Grid,
        function: IntegerFunction,
        [a, b]: [&Grid; 2],
        factor: i64,
    ) -> Result {
        let (element, a, mut b) = (a.element, self.columns(a)?, self.columns(b)?);
        if factor != 1 {
            let scaled = Region::allocate(self.block, element, self.shape())?;
            with_integer!(element, T => scaled.zip([b; 3], |b: T, _: T, _: T| b.wrapping_mul(factor as T)));
            b = scaled;
        }
        let inputs = [a, b, b];
        self.write_columns(out, &|out| with_integer!(element, T => match function {
            IntegerFunction::Add => out.zip(inputs, |a: T, b: T, _: T| a.wrapping_add(b)),
            IntegerFunction::Mul => out.zip(inputs, |a: T, b: T, _: T| a.wrapping_mul(b)),
            IntegerFunction::Div => out.zip(inputs, |a: T, b: T, _: T| if b == 0 { 0 } else { a.wrapping_div(b) }),
            IntegerFunction::Compare([less, equal, greater]) => {
                out.zip(inputs, |a: T, b: T, _: T| if a < b { less } else if a == b { equal } else { greater });
            }
        }))
    }

    /// Sets `out` to the bits of `a` where the u8 `condition` is not zero, and to those of `b` elsewhere.
    pub fn select(&self, out: &Grid, condition: &Grid, [a, b]: [&Grid; 2]) -> Result {
        let inputs = [self.columns(condition)?, self.columns(a)?, self.columns(b)?];
        self.write_columns(out, &|out| {
            with_integer!(a.element, T => out.zip(inputs, |condition: u8, a: T, b: T| if condition != 0 { a } else { b }));
        })
    }

    fn columns(&self, grid: &Grid) -> Result<Region<'a>> {
        self.region(grid)?.contiguous(self.block)
    }

    fn write_columns(&self, grid: &Grid, write: &dyn Fn(Region<'_>)) -> Result {
        self.write_with(grid, &|region| region.by_columns(self.block, write))
    }
}
