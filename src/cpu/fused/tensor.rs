//! Arrays of four axes in scratch memory, whose operations are loops around those of matrices.

use std::array::from_fn;

use manymat_cpu::elementwise::{copy, fill};
use manymat_cpu::{Function, Mapping, Matrix, Result, map, multiply};

use super::layout::by_columns;
use crate::cpu::blocks::Run;
use crate::problem::fused::{AXES, Arrays, Contraction, LABELS, Labels, Shape, View};
use crate::view::{Axes, Axis, merge};

/// An array for each item of a block, within one column. An axis of length one has a stride of zero.
#[derive(Clone, Copy)]
pub(super) struct Tensor<'a> {
    pub(super) column: Matrix<'a>,
    pub(super) offset: isize,
    pub(super) shape: Shape,
    pub(super) strides: [isize; AXES],
}

/// Divides the elements of `shape` into matrices, whose columns follow the memory of the first operand. It calls `visit`
/// with each operand's offset and axes for each of them.
fn for_each_matrix<const N: usize>(
    shape: Shape,
    strides: [[isize; AXES]; N],
    mut visit: impl FnMut([isize; N], [[Axis; 2]; N]) -> Result,
) -> Result {
    let mut axes: [Axis<N>; AXES] =
        from_fn(|axis| Axis { len: shape[axis], strides: strides.map(|it| it[axis]) });
    axes.sort_unstable_by_key(|axis| axis.strides[0].unsigned_abs());
    let axes = merge(axes);
    let inner =
        [0, 1].map(|axis| axes.get(axis).copied().unwrap_or(Axis { len: 1, strides: [0; N] }));
    let (matrices, outer) = (
        from_fn(|it| inner.map(|axis| Axis::new(axis.len, axis.strides[it]))),
        axes.get(2..).unwrap_or_default(),
    );
    (0..Axis::count(outer)).try_for_each(|index| visit(Axis::offsets(outer, index), matrices))
}

impl<'a> Tensor<'a> {
    /// A new array like this one, which lasts for the block's current scope.
    pub(super) fn similar(self, shape: Shape) -> Result<Self> {
        Ok(Self {
            column: self.column.similar([shape.elements(), 1])?,
            offset: 0,
            shape,
            strides: by_columns(shape),
        })
    }

    fn window(self, offset: isize, axes: [Axis; 2]) -> Matrix<'a> {
        self.column.window(self.offset + offset, axes.map(|axis| axis.len), axes.map(Axis::stride))
    }

    /// Its first matrix.
    #[inline]
    pub(super) fn matrix(&self) -> Matrix<'a> {
        self.column.window(self.offset, self.shape.matrix(), [self.strides[2], self.strides[3]])
    }

    pub(super) fn matrices(self) -> impl Iterator<Item = Matrix<'a>> {
        let starts = itertools::iproduct!(0..self.shape[0] as isize, 0..self.shape[1] as isize);
        starts.map(move |(a, b)| {
            Self { offset: self.offset + a * self.strides[0] + b * self.strides[1], ..self }
                .matrix()
        })
    }

    pub(super) fn re(self) -> Self {
        Self { column: self.column.re(), ..self }
    }

    /// Makes it real, if it is stored as complex.
    pub(super) fn clear_imaginary_parts(self) {
        if self.column.block().format().is_complex {
            fill(self.column.im(), 0.0);
        }
    }

    pub(super) fn viewed(self, view: View, shape: Shape) -> Self {
        let strided = view.strided(self.strides);
        Self { offset: self.offset + strided.offset, shape, strides: strided.strides, ..self }
    }

    /// So many positions along `axis`, from `first` on.
    fn narrowed(self, axis: usize, first: usize, len: usize) -> Self {
        Self {
            offset: self.offset + first as isize * self.strides[axis],
            shape: self.shape.with(axis, len),
            ..self
        }
    }

    /// Sets it to `function` of the `arguments`, which are broadcast.
    pub(super) fn set(self, function: Function, arguments: [Self; 3]) -> Result {
        // This saves sorting the axes, which takes as long as a function of small matrices does.
        if self.shape.is_matrix() && self.column.block().format().mapping == Mapping::MatrixPerLane
        {
            let [x, y, z] = &arguments;
            map(self.matrix(), function, [x.matrix(), y.matrix(), z.matrix()]);
            return Ok(());
        }
        let all = [self, arguments[0], arguments[1], arguments[2]];
        for_each_matrix(self.shape, all.map(|it| it.strides), |offsets, axes| {
            let [result, x, y, z] = from_fn(|it| all[it].window(offsets[it], axes[it]));
            match function {
                // This can also transpose whole tiles.
                Function::Copy if result.block().format().group_items() == 1 => copy(result, x),
                _ => map(result, function, [x, y, z]),
            }
            Ok(())
        })
    }

    pub(super) fn copy_from(self, other: Self) -> Result {
        let place = |it: Self| (it.column.is_same_as(self.column), it.offset, it.strides);
        if place(other) == place(self) { Ok(()) } else { self.set(Function::Copy, [other; 3]) }
    }

    /// Combines the elements of `x` in pairs, until only its own remain.
    pub(super) fn reduce(self, function: Function, x: Self) -> Result {
        let _scope = self.column.block().scope();
        let mut rest = self.similar(x.shape)?;
        rest.copy_from(x)?;
        for axis in (0..AXES).filter(|&axis| self.shape[axis] == 1) {
            while rest.shape[axis] > 1 {
                let (half, kept) = (rest.shape[axis] / 2, rest.shape[axis].div_ceil(2));
                let [low, high] = [0, kept].map(|first| rest.narrowed(axis, first, half));
                low.set(function, [low, high, high])?;
                rest = rest.narrowed(axis, 0, kept);
            }
        }
        self.copy_from(rest)
    }

    /// Sets it to α·X·Y plus β times itself.
    pub(super) fn multiply(
        self,
        [alpha, beta]: [f64; 2],
        [x, y]: [Self; 2],
        lens: [usize; LABELS],
        labels: Labels,
    ) -> Result {
        let nest = Contraction::new(lens, labels, [x, y, self, self].map(|it| it.strides));
        let offsets = |axes: &Axes<4>| {
            Vec::from_iter((0..Axis::count(axes)).map(|index| Axis::offsets(axes, index)))
        };
        for outer in offsets(&nest.outer) {
            for (nth, inner) in offsets(&nest.summed).into_iter().enumerate() {
                let [x, y, result] =
                    from_fn(|it| [x, y, self][it].window(outer[it] + inner[it], nest.matrix(it)));
                multiply(result, alpha, x, y, if nth == 0 { beta } else { 1.0 })?;
            }
        }
        Ok(())
    }

    pub(super) fn load(self, run: &Run, arrays: &Arrays<'_>) -> Result {
        if !arrays.dtype.is_complex() {
            self.clear_imaginary_parts();
        }
        let own = if arrays.dtype.is_complex() { self } else { self.re() };
        for_each_matrix(self.shape, [arrays.strides, own.strides], |[from, to], [stored, axes]| {
            self.column
                .block()
                .load_into(own.window(to, axes), run.of(&arrays.matrices(from, stored)))
        })
    }

    pub(super) fn store(self, run: &Run, arrays: &Arrays<'_>) -> Result {
        for_each_matrix(self.shape, [arrays.strides, self.strides], |[to, from], [stored, axes]| {
            self.column.block().store(self.window(from, axes), run.of(&arrays.matrices(to, stored)))
        })
    }
}
