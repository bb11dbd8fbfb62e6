//! Divide and conquer for the vectors of one large tridiagonal (`stedc`) or bidiagonal (`bdsdc`) matrix.
//!
//! The two halves of the matrix are solved separately. In their bases it is a diagonal matrix plus one of rank one, whose
//! vectors come from the [secular equation](super::secular). Nearly all the arithmetic is in the products of the old
//! vectors with those. The secular equation is solved in double precision for every type.

use std::ops::Range;

use super::qr_iteration::{Band, Form};
use super::secular::Secular;
use super::status::Status;
use crate::elementwise::copy;
use crate::{Matrix, Result, check_interrupt, multiply};

/// Up to this order, QR iteration is faster.
pub(super) const MAX_UNDIVIDED_ORDER: usize = 24;

/// The rows in which a column of vectors can be non-zero. They sort in the order in which the products need them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Support {
    Top,
    Both,
    Bottom,
}

/// Rotates two columns so that coefficients (x, y) of theirs become (length, 0).
#[derive(Clone, Copy)]
struct Rotation {
    cos: f64,
    sin: f64,
    length: f64,
}

impl Rotation {
    fn new(x: f64, y: f64) -> Self {
        match x.hypot(y) {
            // A subnormal length has too few digits to divide by, and is negligible in a matrix of norm one.
            length if length < f64::MIN_POSITIVE => Self { cos: 1.0, sin: 0.0, length: x },
            length => Self { cos: x / length, sin: y / length, length },
        }
    }

    fn apply(self, vectors: Matrix<'_>, [first, second]: [usize; 2]) {
        for row in 0..vectors.rows() {
            let (x, y) = (vectors.number(row, first), vectors.number(row, second));
            vectors.set_number(row, first, self.cos * x + self.sin * y);
            vectors.set_number(row, second, self.cos * y - self.sin * x);
        }
    }
}

impl Band<'_> {
    /// Like [`iterate`](Self::iterate), for a block of one item whose vectors are square and start as the identity.
    pub(super) fn divide_and_conquer(self, status: Status<'_>) -> Result {
        let order = self.d.rows();
        if !(0..order).all(|k| self.d.number(k, 0).is_finite() && self.e.number(k, 0).is_finite()) {
            // The input was not finite, which its status already says.
            return Ok(());
        }
        // Blocks between exact zeros are solved separately, so that a small one keeps its accuracy.
        let mut start = 0;
        for end in 1..=order {
            if self.e.number(end - 1, 0) == 0.0 {
                self.part(start..end, false).solve(status)?;
                start = end;
            }
        }
        Ok(())
    }

    /// Some rows of the matrix. A bidiagonal part that `is_wide` has the last element of `e` in an extra column.
    fn part(self, rows: Range<usize>, is_wide: bool) -> Self {
        let cols = rows.start..rows.end + usize::from(is_wide);
        let left = if self.form == Form::Bidiagonal {
            self.left.part(rows.clone(), rows.clone())
        } else {
            self.left
        };
        let (d, e) = (self.d.part(rows.clone(), ..), self.e.part(rows, ..));
        Self { d, e, left, right: self.right.part(cols.clone(), cols), ..self }
    }

    /// If the part is wide, its last right vector ends up spanning its null space.
    fn solve(self, status: Status<'_>) -> Result {
        let Self { form, d, e, right, .. } = self;
        let (order, is_wide) = (d.rows(), right.cols() > d.rows());
        if order <= MAX_UNDIVIDED_ORDER {
            if is_wide {
                self.make_square();
            }
            return self.iterate(status);
        }
        check_interrupt()?;
        let middle = order / 2;
        let [diagonal, coupling] = [d, e].map(|line| line.number(middle, 0));
        if form == Form::Tridiagonal {
            e.set_number(middle, 0, 0.0);
            for k in [middle, middle + 1] {
                d.set_number(k, 0, d.number(k, 0) - coupling.abs());
            }
            self.part(0..middle + 1, false).solve(status)?;
        } else {
            d.set_number(middle, 0, 0.0);
            self.part(0..middle, true).solve(status)?;
        }
        self.part(middle + 1..order, is_wide).solve(status)?;

        let above = if form == Form::Tridiagonal { coupling.abs() } else { diagonal };
        let element = |col| match col <= middle {
            true => above * right.number(middle, col),
            false => coupling * right.number(middle + 1, col),
        };
        let mut z = Vec::from_iter((0..order).map(element));
        if is_wide {
            let rotation = Rotation::new(z[middle], element(order));
            rotation.apply(right, [middle, order]);
            z[middle] = rotation.length;
        }
        self.merge(middle, z, coupling.abs())
    }

    /// Rotates the one element of the extra column up and out of the matrix.
    fn make_square(self) {
        let (Self { d, e, right, .. }, order) = (self, self.d.rows());
        let mut bulge = e.number(order - 1, 0);
        e.set_number(order - 1, 0, 0.0);
        for k in (0..order).rev() {
            let rotation = Rotation::new(d.number(k, 0), bulge);
            d.set_number(k, 0, rotation.length);
            if k > 0 {
                bulge = -rotation.sin * e.number(k - 1, 0);
                e.set_number(k - 1, 0, rotation.cos * e.number(k - 1, 0));
            }
            rotation.apply(right, [k, order]);
        }
    }

    /// Solves diag(d) + z·zᵀ / `coupling` for a tridiagonal matrix. For a bidiagonal one, it solves diag(d) with z in
    /// place of row `middle`, where d is zero. The rows of the first half end with `middle`.
    fn merge(self, middle: usize, mut z: Vec<f64>, coupling: f64) -> Result {
        let (Self { form, left, right, .. }, order) = (self, self.d.rows());
        let mut d = Vec::from_iter((0..order).map(|k| self.d.number(k, 0)));
        let largest = d.iter().chain(&z).fold(coupling, |largest, x| largest.max(x.abs()));
        if largest < f64::MIN_POSITIVE {
            return Ok(());
        }
        let unit = libm::scalbn(1.0, libm::ilogb(largest));
        d.iter_mut().chain(&mut z).for_each(|x| *x /= unit);
        let epsilon =
            if right.block().format.is_double { f64::EPSILON } else { f32::EPSILON.into() };
        let tolerance = 4.0 * epsilon;

        let mut sorted = Vec::from_iter(0..order);
        let mut support = Vec::from_iter(
            (0..order).map(|k| if k <= middle { Support::Top } else { Support::Bottom }),
        );
        let pinned = (form == Form::Bidiagonal).then_some(middle);
        sorted.sort_by(|&i, &j| {
            (Some(j) == pinned).cmp(&(Some(i) == pinned)).then(d[i].total_cmp(&d[j]))
        });
        if let Some(k) = pinned {
            (z[k], support[k]) = (z[k].abs().max(tolerance).copysign(z[k]), Support::Both);
        }

        // A value deflates if its element of z is negligible, or can be rotated into that of a nearly equal value.
        let (mut kept, mut deflated) = (Vec::new(), Vec::new());
        for k in sorted {
            match kept.last() {
                _ if z[k].abs() <= tolerance && Some(k) != pinned => deflated.push(k),
                Some(&last) if d[k] - d[last] <= tolerance => {
                    let rotation = Rotation::new(z[last], z[k]);
                    rotation.apply(right, [last, k]);
                    if Some(last) != pinned {
                        rotation.apply(left, [last, k]);
                    }
                    z[last] = rotation.length;
                    if support[last] != support[k] {
                        support[last] = Support::Both;
                    }
                    deflated.push(k);
                }
                _ => kept.push(k),
            }
        }
        if kept.is_empty() {
            return Ok(());
        }

        let weight = if form == Form::Tridiagonal { (unit / coupling).sqrt() } else { 1.0 };
        let (poles, weights): (Vec<_>, Vec<_>) =
            kept.iter().map(|&k| (d[k], z[k] * weight)).unzip();
        let set = right.block().format.instruction_set;
        let solution = Secular { form, d: &poles, z: &weights }.solve(set);
        let values =
            (0..kept.len()).map(|root| solution.value(root)).chain(deflated.iter().map(|&k| d[k]));
        values.enumerate().for_each(|(k, value)| self.d.set_number(k, 0, value * unit));

        let mut by_support = Vec::from_iter(0..kept.len());
        by_support.sort_by_key(|&pole| support[kept[pole]]);
        let ends = [Support::Top, Support::Both]
            .map(|it| by_support.partition_point(|&pole| support[kept[pole]] <= it));
        for (vectors, is_left) in
            [(right, false), (left, true)].into_iter().filter(|it| it.0.rows() > 0)
        {
            let _scope = vectors.block().scope();
            let (old, bases) =
                (vectors.similar([vectors.rows(), order])?, vectors.similar([kept.len(); 2])?);
            for (to, from) in by_support
                .iter()
                .map(|&pole| kept[pole])
                .chain(deflated.iter().copied())
                .enumerate()
            {
                copy(old.part(.., to..=to), vectors.part(.., from..=from));
            }
            let mut vector = vec![0.0; kept.len()];
            for root in 0..kept.len() {
                solution.vector(set, root, is_left, &mut vector);
                bases.set_column(root, by_support.iter().map(|&pole| vector[pole]));
            }
            let [new_top, new_bottom] = vectors.part(.., ..kept.len()).split_rows(middle + 1);
            let [top, bottom] = old.part(.., ..kept.len()).split_rows(middle + 1);
            multiply(new_top, 1.0, top.part(.., ..ends[1]), bases.part(..ends[1], ..), 0.0)?;
            multiply(new_bottom, 1.0, bottom.part(.., ends[0]..), bases.part(ends[0].., ..), 0.0)?;
            copy(vectors.part(.., kept.len()..order), old.part(.., kept.len()..));
        }
        Ok(())
    }
}
