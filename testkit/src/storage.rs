use manymat::{Any, Buffer, Result, TensorMut, TensorView, View, ViewMut};

/// The order of a batch's axes in memory, fastest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Arrangement {
    /// Rows, then columns, then items.
    #[default]
    ColMajor,
    /// Columns, then rows, then items. It is also how a transpose is stored.
    RowMajor,
    /// Items, then rows, then columns.
    Interleaved,
}

/// The layout of an operand in its buffer. The default is dense and column-major.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Storage {
    /// The order of the axes.
    pub arrangement: Arrangement,
    /// The padding that is added to the stride of the fastest axis, of the second, and of each later one.
    pub gaps: [usize; 3],
    /// The number of unused elements at the start of the buffer.
    pub offset: usize,
    /// Bit i makes the stride of the i-th fastest axis negative.
    pub reversed: u8,
    /// Bit i makes the stride of the i-th fastest axis zero. This is only valid for inputs.
    pub repeated: u8,
    /// Bit i gives the i-th batch axis length one, so that it is broadcast. This is ignored for outputs.
    pub shared: u8,
    /// Whether it is read as its conjugate. This is ignored for outputs.
    pub conjugate: bool,
}

impl Storage {
    /// A layout without gaps.
    pub fn dense(arrangement: Arrangement) -> Self {
        Self { arrangement, ..Self::default() }
    }

    pub(crate) fn place(self, batch: &[usize], matrix: [usize; 2]) -> Placement {
        let own = batch
            .iter()
            .enumerate()
            .map(|(axis, &len)| if self.shared >> axis & 1 == 1 { 1 } else { len });
        let (shape, rank): (Vec<_>, _) = (own.chain(matrix).collect(), batch.len());
        let items = (0..rank).rev();
        let fastest_first: Vec<_> = match self.arrangement {
            Arrangement::ColMajor => [rank, rank + 1].into_iter().chain(items).collect(),
            Arrangement::RowMajor => [rank + 1, rank].into_iter().chain(items).collect(),
            Arrangement::Interleaved => items.chain([rank, rank + 1]).collect(),
        };
        self.place_axes(shape, fastest_first)
    }

    /// Lays out the axes in the given order, ignoring `arrangement`.
    pub(crate) fn place_axes(self, shape: Vec<usize>, fastest_first: Vec<usize>) -> Placement {
        let (mut strides, mut offset, mut span) = (vec![0; shape.len()], self.offset, 1);
        for (place, axis) in fastest_first.into_iter().enumerate() {
            if self.repeated >> place & 1 == 1 {
                continue;
            }
            let (stride, len) = (span + self.gaps[place.min(2)], shape[axis].max(1));
            let is_reversed = self.reversed >> place & 1 == 1;
            strides[axis] = if is_reversed { -(stride as isize) } else { stride as isize };
            offset += if is_reversed { (len - 1) * stride } else { 0 };
            span = stride * len;
        }
        Placement { shape, strides, offset, len: self.offset + span, conjugate: self.conjugate }
    }
}

/// Where each element of an operand is in its buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    /// The lengths of the batch axes, rows and columns, or of a tensor's axes.
    pub shape: Vec<usize>,
    /// The stride of each axis.
    pub strides: Vec<isize>,
    /// The index of the first element.
    pub offset: usize,
    /// The length of the buffer.
    pub len: usize,
    /// Whether it is read as its conjugate.
    pub conjugate: bool,
}

impl Placement {
    /// A view of the operand in `buffer`.
    pub fn view<'a>(&self, buffer: &'a Buffer<Any>) -> Result<View<'a, Any>> {
        let view = View::from_parts(buffer, self.offset, &self.shape, &self.strides)?;
        Ok(if self.conjugate { view.conj() } else { view })
    }

    /// A mutable view of the operand in `buffer`.
    pub fn view_mut<'a>(&self, buffer: &'a mut Buffer<Any>) -> Result<ViewMut<'a, Any>> {
        ViewMut::from_parts(buffer, self.offset, &self.shape, &self.strides)
    }

    /// A tensor view of the operand in `buffer`.
    pub fn tensor<'a>(&self, buffer: &'a Buffer<Any>) -> Result<TensorView<'a, Any>> {
        TensorView::from_parts(buffer, self.offset, &self.shape, &self.strides)
    }

    /// A mutable tensor view of the operand in `buffer`.
    pub fn tensor_mut<'a>(&self, buffer: &'a mut Buffer<Any>) -> Result<TensorMut<'a, Any>> {
        TensorMut::from_parts(buffer, self.offset, &self.shape, &self.strides)
    }

    /// The index in the buffer of each element, in row-major order.
    pub fn places(&self) -> Vec<usize> {
        let axes = self.shape.iter().zip(&self.strides);
        axes.fold(vec![self.offset], |starts, (&len, &stride)| {
            let line = |start: usize| {
                (0..len as isize).map(move |index| start.wrapping_add_signed(index * stride))
            };
            starts.into_iter().flat_map(line).collect()
        })
    }

    /// Rows and columns.
    pub fn matrix(&self) -> [usize; 2] {
        let rank = self.shape.len();
        [self.shape[rank - 2], self.shape[rank - 1]]
    }

    /// The index in the buffer of an element of `item`, after broadcasting the operand to `batch`.
    pub(crate) fn at(&self, batch: &[usize], mut item: usize, row: usize, col: usize) -> usize {
        let rank = batch.len();
        let mut at = self.offset as isize
            + row as isize * self.strides[rank]
            + col as isize * self.strides[rank + 1];
        for axis in (0..rank).rev() {
            at += (item % batch[axis] % self.shape[axis]) as isize * self.strides[axis];
            item /= batch[axis];
        }
        at as usize
    }
}
