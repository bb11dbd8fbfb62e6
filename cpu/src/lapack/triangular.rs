//! Triangular solves and inverses, as in `trsm` and `trtri`.

use super::{KERNEL_ORDER, half_of, unrolled};
use crate::dispatch::for_each_group;
use crate::elementwise::{copy, fill, set_identity};
use crate::simd::{Divisor, Number};
use crate::view::View;
use crate::{Matrix, Result, Triangle, multiply};

/// With a row in each lane, up to this many rows of B are transposed, so that each lane has a right-hand side.
const MAX_TRANSPOSED_ROWS: usize = 32;
/// That pays from this many right-hand sides.
const MIN_TRANSPOSED_COLS: usize = 4;

/// One triangle of a square matrix. The other is never read.
#[derive(Clone, Copy)]
pub struct Triangular<'a> {
    matrix: Matrix<'a>,
    triangle: Triangle,
    is_unit: bool,
}

impl<'a> Triangular<'a> {
    /// The `triangle` of `matrix`, with its stored diagonal.
    pub fn new(matrix: Matrix<'a>, triangle: Triangle) -> Self {
        assert_eq!(matrix.rows(), matrix.cols());
        Self { matrix, triangle, is_unit: false }
    }

    /// The same with ones on its diagonal, if `is_unit`.
    #[must_use]
    pub fn unit_if(self, is_unit: bool) -> Self {
        Self { is_unit, ..self }
    }

    /// Its transpose.
    #[must_use]
    pub fn t(self) -> Self {
        Self { matrix: self.matrix.t(), triangle: self.triangle.flipped(), ..self }
    }

    /// The two diagonal blocks in the order of substitution, and the block by which the first updates the second.
    fn divided(self, at: usize) -> ([Self; 2], Matrix<'a>) {
        let [[top, above], [below, bottom]] = self.matrix.quadrants(at);
        let [top, bottom] = [top, bottom].map(|matrix| Self { matrix, ..self });
        if self.triangle == Triangle::Lower {
            ([top, bottom], below)
        } else {
            ([bottom, top], above)
        }
    }

    /// Overwrites B with A⁻¹·B.
    pub fn solve(self, b: Matrix<'_>) -> Result {
        let (a, [rows, cols], block) = (self.matrix, b.shape(), b.block());
        assert_eq!(a.rows(), rows);
        if b.is_empty() {
            return Ok(());
        }
        let is_strip = rows <= MAX_TRANSPOSED_ROWS && cols >= MIN_TRANSPOSED_COLS;
        if is_strip && !block.has_matrix_per_lane() && !b.is_row_major() {
            let _scope = block.scope();
            let transposed = b.similar([cols, rows])?.t();
            copy(transposed, b);
            self.solve(transposed)?;
            copy(b, transposed);
            return Ok(());
        }
        if rows <= KERNEL_ORDER {
            for_each_group!(N, [a, b] => substitute::<N>(a, b, self.triangle, self.is_unit));
            return Ok(());
        }
        let ([first, second], coupling) = self.divided(half_of(rows));
        let [top, bottom] = b.split_rows(half_of(rows));
        let [solved, rest] =
            if self.triangle == Triangle::Lower { [top, bottom] } else { [bottom, top] };
        first.solve(solved)?;
        multiply(rest, -1.0, coupling, solved, 1.0)?;
        second.solve(rest)
    }

    /// Overwrites the whole of `x` with A⁻¹. It solves A·X = I, and skips the blocks that stay zero.
    pub fn invert(self, x: Matrix<'_>) -> Result {
        if x.rows() <= 2 * KERNEL_ORDER {
            set_identity(x);
            return self.solve(x);
        }
        let at = half_of(x.rows());
        let ([first, second], coupling) = self.divided(at);
        let [[top, above], [below, bottom]] = x.quadrants(at);
        let [of_first, of_second, mixed, zeros] = match self.triangle {
            Triangle::Lower => [top, bottom, below, above],
            Triangle::Upper => [bottom, top, above, below],
        };
        first.invert(of_first)?;
        multiply(mixed, -1.0, coupling, of_first, 0.0)?;
        second.solve(mixed)?;
        fill(zeros, 0.0);
        second.invert(of_second)
    }
}

/// Substitution with the solution in registers, for a packet of right-hand sides at a time.
#[inline(always)]
fn substitute<N: Number>(a: View<'_, N>, b: View<'_, N>, triangle: Triangle, is_unit: bool) {
    let (a, b) = match triangle {
        Triangle::Lower => (a, b),
        Triangle::Upper => (a.upside_down().t().upside_down().t(), b.upside_down()),
    };
    let order = a.rows();
    assert!(a.cols() == order && b.rows() == order);
    let mut divisors = [Divisor::new(N::Packet::one()); KERNEL_ORDER];
    if !is_unit {
        for (k, divisor) in divisors[..order].iter_mut().enumerate() {
            *divisor = Divisor::new(a.get(k, k).broadcast());
        }
    }
    for span in b.row(0).spans() {
        let mut x = [N::Packet::zero(); KERNEL_ORDER];
        unrolled!(i in 0..order => {
            let mut rest = b.row(i).gather(span);
            for (k, &known) in x[..i].iter().enumerate() {
                rest = rest.sub_product(a.get(i, k).broadcast(), known);
            }
            x[i] = if is_unit { rest } else { divisors[i].divide(rest) };
        });
        unrolled!(i in 0..order => { b.row(i).scatter(span, x[i]) });
    }
}
