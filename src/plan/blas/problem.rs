//! The single form in which the engine expresses every level-3 routine. `kernels/blas/job.h` defines it.

use std::fmt;

use itertools::izip;

use super::count;
use crate::plan::search::power_of_two_in;
use crate::plan::source::Types;
pub(super) use crate::problem::blas::Structure;
use crate::problem::blas::{Level3, Symmetry};
pub(super) use crate::problem::ops::PACKET_BYTES;
use crate::view::{Axis, MAX_BATCH_AXES, merge};
use crate::{Any, DType, Error, Result, Side, Uplo, View};

pub(super) const MAX_INNER_AXES: usize = MAX_BATCH_AXES - 1;

/// Which two operands are the same memory. The values are the kernels' codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Alias {
    Distinct = 0,
    YIsX = 1,
    CIsX = 2,
    CIsY = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Operand {
    pub(super) rows: usize,
    pub(super) cols: usize,
    /// Zero along an axis of length one, like `col_stride`.
    pub(super) row_stride: isize,
    pub(super) col_stride: isize,
    /// Along the outermost batch axis, whose length is not part of the problem.
    pub(super) item_stride: isize,
    pub(super) inner_strides: [isize; MAX_INNER_AXES],
    /// The largest power of two, up to the length of a packet, that divides the offset.
    pub(super) alignment: usize,
    pub(super) structure: Structure,
    pub(super) triangle: Option<Uplo>,
    pub(super) conjugate: bool,
    /// Whether its items are found through an array of pointers. Its `alignment` then holds only if those are aligned
    /// to a packet, which the kernels test.
    pub(super) is_indirect: bool,
}

/// A batched product, with everything that a kernel may be specialised for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Product {
    pub(super) types: Types,
    pub(super) x: Operand,
    pub(super) y: Operand,
    /// It is column-major: its row stride is not larger than its column stride.
    pub(super) c: Operand,
    /// Batch axes that do not merge into the outermost, fastest first. The rest have length one.
    pub(super) inner_lens: [usize; MAX_INNER_AXES],
    pub(super) mirror: Structure,
    pub(super) alias: Alias,
    /// Whether X stands for the caller's B, and Y for the caller's A.
    pub(super) is_swapped: bool,
    pub(super) usual_count: usize,
}

/// What a product needs to know of an operand, besides its batch axes.
#[derive(Clone, Copy)]
pub(in crate::plan) struct Matrices {
    pub(in crate::plan) dtype: DType,
    pub(in crate::plan) offset: usize,
    /// Rows, then columns.
    pub(in crate::plan) axes: [Axis; 2],
    pub(in crate::plan) conjugate: bool,
    pub(in crate::plan) is_indirect: bool,
}

impl Operand {
    fn new(matrices: Matrices) -> Self {
        let Matrices { dtype, offset, axes: [rows, cols], conjugate, is_indirect } = matrices;
        let stride = |axis: Axis| if axis.len > 1 { axis.stride() } else { 0 };
        Self {
            rows: rows.len,
            cols: cols.len,
            row_stride: stride(rows),
            col_stride: stride(cols),
            item_stride: 0,
            inner_strides: [0; MAX_INNER_AXES],
            alignment: power_of_two_in(offset, PACKET_BYTES / dtype.size()),
            structure: Structure::General,
            triangle: None,
            conjugate,
            is_indirect,
        }
    }

    pub(super) fn t(self) -> Self {
        Self {
            rows: self.cols,
            cols: self.rows,
            row_stride: self.col_stride,
            col_stride: self.row_stride,
            triangle: self.triangle.map(Uplo::flipped),
            ..self
        }
    }

    fn with(self, structure: Structure, uplo: Uplo) -> Self {
        Self { structure, triangle: Some(uplo), ..self }
    }

    /// Whether a column's elements are closer in memory than a row's.
    pub(super) fn lines_are_cols(&self) -> bool {
        self.cols == 1 || self.rows > 1 && self.row_stride.abs() <= self.col_stride.abs()
    }

    pub(super) fn axes(&self) -> [Axis; 2] {
        [Axis::new(self.rows, self.row_stride), Axis::new(self.cols, self.col_stride)]
    }

    /// A line is a row or a column, whichever is closer in memory. These are the axes along a line and across lines.
    pub(super) fn line_axes(&self) -> [Axis; 2] {
        let [rows, cols] = self.axes();
        if self.lines_are_cols() { [rows, cols] } else { [cols, rows] }
    }

    pub(super) fn is_shared(&self) -> bool {
        self.item_stride == 0 && self.inner_strides == [0; MAX_INNER_AXES]
    }

    pub(super) fn is_triangular(&self) -> bool {
        matches!(self.structure, Structure::Triangular | Structure::UnitTriangular)
    }

    pub(super) fn is_mirrored(&self) -> bool {
        matches!(self.structure, Structure::Symmetric | Structure::Hermitian)
    }

    /// The longest vector, in elements, such that every line consists of whole and aligned vectors.
    pub(super) fn line_width(&self) -> usize {
        power_of_two_in(self.line_axes()[0].len, self.start_width())
    }

    /// The same, if the last vector of a line may be incomplete.
    pub(super) fn start_width(&self) -> usize {
        let [line, lines] = self.line_axes();
        if line.stride() != 1 {
            return 1;
        }
        let strides = [lines.stride(), self.item_stride].into_iter().chain(self.inner_strides);
        strides.fold(self.alignment, |width, stride| power_of_two_in(stride.unsigned_abs(), width))
    }

    fn difference(&self, planned: &Self) -> Option<String> {
        let differ = |what, given: &dyn fmt::Debug, planned: &dyn fmt::Debug| {
            Some(format!("{what} {given:?}, not {planned:?}"))
        };
        let shape = |of: &Self| [of.rows.min(of.cols), of.rows.max(of.cols)];
        let strides = |of: &Self| [of.row_stride, of.col_stride];
        let batch = |of: &Self| (of.item_stride, of.inner_strides);
        if (self.rows, self.cols) != (planned.rows, planned.cols) {
            differ("sides of", &shape(self), &shape(planned))
        } else if strides(self) != strides(planned) {
            differ("matrix strides", &strides(self), &strides(planned))
        } else if batch(self) != batch(planned) {
            differ("batch strides", &batch(self), &batch(planned))
        } else if self.conjugate != planned.conjugate {
            Some("the other conjugation".into())
        } else if self.is_indirect != planned.is_indirect {
            Some("the other kind of batch, of strides or of pointers".into())
        } else if self.alignment < planned.alignment {
            Some(format!("an offset that is not a multiple of {}", planned.alignment))
        } else {
            None
        }
    }
}

impl Product {
    /// The engine's form of `routine`, on checked views of A, B and C with the batch axes `batch`.
    pub(crate) fn new(routine: Level3, views: [&View<'_, Any>; 3], batch: &[Axis<3>]) -> Self {
        let matrices = views.map(|view| Matrices {
            dtype: view.dtype(),
            offset: view.offset(),
            axes: view.matrix_axes(),
            conjugate: view.is_conjugated(),
            is_indirect: view.is_indirect(),
        });
        Self::of(routine, matrices, batch)
    }

    pub(in crate::plan) fn of(routine: Level3, matrices: [Matrices; 3], batch: &[Axis<3>]) -> Self {
        let (input, output) = (matrices[0].dtype, matrices[2].dtype);
        let mut operands = matrices.map(Operand::new);
        let mut inner = merge(batch.iter().copied());
        // A single item keeps its strides, so that its plan can run more.
        let outermost = inner.pop().or(batch.last().copied()).map_or([0; 3], |axis| axis.strides);
        let mut inner_lens = [1; MAX_INNER_AXES];
        for (index, operand) in operands.iter_mut().enumerate() {
            operand.item_stride =
                if operand.rows * operand.cols == 0 { 0 } else { outermost[index] };
            for (slot, axis) in inner.iter().enumerate() {
                (inner_lens[slot], operand.inner_strides[slot]) = (axis.len, axis.strides[index]);
            }
        }

        let [a, b, mut c] = operands;
        let of_symmetry = |symmetry| match symmetry {
            Symmetry::Hermitian if input.is_complex() => Structure::Hermitian,
            _ => Structure::Symmetric,
        };
        let on_side = |side, a: Operand| {
            if side == Side::Left { (a, b.t(), false) } else { (b, a.t(), true) }
        };
        let (x, y, is_swapped) = match routine {
            Level3::Gemm | Level3::Gemv => (a, b.t(), false),
            Level3::Symm(symmetry, side, uplo) => {
                on_side(side, a.with(of_symmetry(symmetry), uplo))
            }
            Level3::Trmm(side, uplo, diag) | Level3::TrmmInPlace(side, uplo, diag) => {
                on_side(side, a.with(diag.into(), uplo))
            }
            Level3::RankK(symmetry, uplo) | Level3::Rank2k(symmetry, uplo) => {
                c = c.with(of_symmetry(symmetry), uplo);
                let conjugate = b.conjugate != (c.structure == Structure::Hermitian);
                (a, Operand { conjugate, ..b }, false)
            }
        };
        let (mirror, alias) = match routine {
            Level3::Rank2k(..) => (c.structure, Alias::Distinct),
            Level3::RankK(..) => (Structure::General, Alias::YIsX),
            Level3::TrmmInPlace(Side::Left, ..) => (Structure::General, Alias::CIsY),
            Level3::TrmmInPlace(Side::Right, ..) => (Structure::General, Alias::CIsX),
            _ => (Structure::General, Alias::Distinct),
        };
        let types = match input.is_integer() {
            true => Types { input: DType::I8, output, number: DType::I32 },
            false => Types { input, output, number: input.scalar() },
        };
        let product =
            Self { types, x, y, c, inner_lens, mirror, alias, is_swapped, usual_count: 0 }
                .usually(Axis::count(batch));
        if c.lines_are_cols() { product } else { product.t() }
    }

    /// The same problem, to be planned for batches of about `count` items.
    pub(crate) fn usually(self, count: usize) -> Self {
        Self { usual_count: count::usual(count, self.c.rows.saturating_mul(self.c.cols)), ..self }
    }

    /// The count, at least one, that cost models assume. Every implementation runs any count.
    pub(crate) fn usual_count(&self) -> usize {
        self.usual_count
    }

    /// The same problem, for the transpose of C.
    fn t(self) -> Self {
        let alias = match self.alias {
            Alias::CIsX => Alias::CIsY,
            Alias::CIsY => Alias::CIsX,
            alias => alias,
        };
        Self { x: self.y, y: self.x, c: self.c.t(), alias, is_swapped: !self.is_swapped, ..self }
    }

    /// Reorders three values for A, B and C to go with X, Y and C. It also does the reverse.
    pub(in crate::plan) fn in_order<T>(&self, [a, b, c]: [T; 3]) -> [T; 3] {
        if self.is_swapped { [b, a, c] } else { [a, b, c] }
    }

    /// The strides of A, B and C along the outermost batch axis.
    pub(crate) fn item_strides(&self) -> [isize; 3] {
        self.in_order(self.operands().map(|operand| operand.item_stride))
    }

    pub(super) fn sizes(&self) -> [usize; 3] {
        [self.c.rows, self.c.cols, self.x.cols]
    }

    pub(super) fn operands(&self) -> [&Operand; 3] {
        [&self.x, &self.y, &self.c]
    }

    pub(super) fn has_indirect_operand(&self) -> bool {
        self.operands().iter().any(|operand| operand.is_indirect)
    }

    /// Whether C also gets the mirror image of the product.
    pub(super) fn is_rank_2k(&self) -> bool {
        self.mirror != Structure::General
    }

    pub(super) fn inner_axes(&self) -> usize {
        self.inner_lens.iter().take_while(|&&len| len != 1).count()
    }

    /// The number of items for each step along the outermost batch axis.
    pub(super) fn inner_count(&self) -> usize {
        self.inner_lens.iter().product()
    }

    /// The multiply-adds of one item, without regard to structure.
    pub(crate) fn terms(&self) -> usize {
        self.sizes().into_iter().fold(1, usize::saturating_mul)
    }

    /// Their cost without tensor cores, in multiply-adds of `f32`.
    pub(super) fn arithmetic(&self) -> usize {
        let number = self.types.number;
        let reals = if number.is_complex() { 4 } else { 1 };
        self.terms().saturating_mul(reals * number.real().size() / size_of::<f32>())
    }

    /// The bytes of X, Y and C for one item, where Y counts as zero if it is X.
    pub(crate) fn bytes_per_item(&self) -> [usize; 3] {
        let bytes =
            |operand: &Operand, size: usize| (operand.rows * operand.cols).saturating_mul(size);
        let input = self.types.input.size();
        let y = if self.alias == Alias::YIsX { 0 } else { bytes(&self.y, input) };
        [bytes(&self.x, input), y, bytes(&self.c, self.types.output.size())]
    }

    /// The bytes of all operands for `count` items.
    pub(crate) fn bytes(&self, count: usize) -> usize {
        let operands = self.operands().into_iter().zip(self.bytes_per_item());
        let each = operands.map(|(operand, bytes)| {
            bytes.saturating_mul(if operand.is_shared() { 1 } else { count })
        });
        each.fold(0, usize::saturating_add)
    }

    /// Checks that a kernel for this problem can run `count` items of the problem `given`.
    pub(crate) fn check_runs(
        &self,
        mut given: Self,
        count: usize,
        names: [&'static str; 3],
    ) -> Result<()> {
        let refuse = |difference| Err(Error::PlanMismatch { difference });
        // An outermost axis of length one has vanished from `given`, and its strides do not matter.
        let (axes, inner_count) = (given.inner_axes(), self.inner_count());
        let planned = self.operands();
        if count <= 1 || (axes + 1 == self.inner_axes() && count == inner_count) {
            for (operand, planned) in
                [&mut given.x, &mut given.y, &mut given.c].into_iter().zip(planned)
            {
                if count <= 1 {
                    operand.inner_strides = planned.inner_strides;
                } else {
                    (operand.inner_strides[axes], given.inner_lens[axes]) =
                        (operand.item_stride, self.inner_lens[axes]);
                }
                operand.item_stride = planned.item_stride;
            }
        }
        if given.types != self.types {
            let Types { input, output, .. } = self.types;
            return refuse(format!("it takes {input} and gives {output}"));
        }
        if given.is_swapped != self.is_swapped {
            return refuse(format!("`{}` has other sides or another order in memory", names[2]));
        }
        // A single item counts as the first along any inner axes, unless one of those is empty.
        if given.inner_lens != self.inner_lens && count > inner_count.min(1) {
            return refuse("the inner batch axes have other lengths or strides".into());
        }
        for (name, given, planned) in izip!(self.in_order(names), given.operands(), planned) {
            if let Some(difference) = given.difference(planned) {
                return refuse(format!("`{name}` has {difference}"));
            }
        }
        Ok(())
    }
}

impl fmt::Display for Product {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([m, n, k], Types { input, output, .. }) = (self.sizes(), self.types);
        write!(f, "{m}×{n}×{k} {input}")?;
        if input != output {
            write!(f, " to {output}")?;
        }
        write!(f, ", for batches of about {}", self.usual_count)
    }
}
