//! Shapes and strides with any number of axes.

use smallvec::SmallVec;

use crate::error::{Error, Result};

pub type Shape = SmallVec<[usize; 6]>;

/// Strides count elements.
#[derive(Clone)]
pub struct Geometry {
    pub shape: Shape,
    pub strides: SmallVec<[isize; 6]>,
}

/// The number of elements. On overflow it saturates, to more than any memory can hold.
pub fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &len| count.saturating_mul(len))
}

pub fn joined(batch: &[usize], item: &[usize]) -> Shape {
    batch.iter().chain(item).copied().collect()
}

/// The shape that all `shapes` broadcast to.
pub fn broadcast<'a>(shapes: impl IntoIterator<Item = &'a [usize]>) -> Result<Shape> {
    shapes.into_iter().try_fold(Shape::new(), |so_far, shape| {
        let (long, short) =
            if so_far.len() > shape.len() { (&so_far[..], shape) } else { (shape, &so_far[..]) };
        let mut both = Shape::from_slice(long);
        for (len, &other) in both.iter_mut().rev().zip(short.iter().rev()) {
            if *len == 1 {
                *len = other;
            } else if other != 1 && other != *len {
                let message = format!("the batch axes {so_far:?} and {shape:?} do not broadcast");
                return Err(Error::of_value(message));
            }
        }
        Ok(both)
    })
}

impl Geometry {
    pub fn row_major(shape: Shape) -> Self {
        let (mut strides, mut next) = (SmallVec::from_elem(0, shape.len()), 1isize);
        for (stride, &len) in strides.iter_mut().zip(&shape).rev() {
            *stride = next;
            next = next.saturating_mul(len.max(1) as isize);
        }
        Self { shape, strides }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn is_row_major(&self) -> bool {
        self.strides == Self::row_major(self.shape.clone()).strides
    }

    fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// The smallest range of memory that holds all elements. Returns the number of elements in it before the one
    /// at index zero, and its length.
    pub fn span(&self) -> (usize, usize) {
        if self.shape.contains(&0) {
            return (0, 0);
        }
        self.axes().fold((0, 1), |(before, len): (usize, usize), (along, stride)| {
            let extent = (along - 1).saturating_mul(stride.unsigned_abs());
            let backwards = if stride < 0 { extent } else { 0 };
            (before.saturating_add(backwards), len.saturating_add(extent))
        })
    }

    /// Appends an axis of length one.
    pub fn unsqueeze(&mut self) {
        self.shape.push(1);
        self.strides.push(1);
    }

    pub fn transpose(&mut self) {
        let rank = self.rank();
        self.shape.swap(rank - 2, rank - 1);
        self.strides.swap(rank - 2, rank - 1);
    }

    /// The same with one axis for all items, whose arrays have the last `item_rank` axes, if they are evenly spaced.
    pub fn as_single_batch(&self, item_rank: usize) -> Option<Self> {
        let batch = self.rank() - item_rank;
        let mut axes = self.axes().rev().skip(item_rank).filter(|&(len, _)| len != 1).peekable();
        let step = axes.peek().map_or(0, |&(_, stride)| stride);
        let continues = |next, (len, stride): (usize, isize)| {
            (stride == next).then(|| stride.saturating_mul(len as isize))
        };
        (axes.try_fold(step, continues).is_some() || self.shape.contains(&0)).then(|| {
            let shape = joined(&[count(&self.shape[..batch])], &self.shape[batch..]);
            Self { shape, strides: [step].iter().chain(&self.strides[batch..]).copied().collect() }
        })
    }

    /// The offset that the first `own` axes contribute, when they are broadcast to the shape `outer` and `index`
    /// is a row-major index into that shape.
    pub fn offset_along(&self, own: usize, outer: &[usize], mut index: usize) -> isize {
        let mut offset = 0;
        for (axis, &len) in (0..own).rev().zip(outer.iter().rev()) {
            offset += (index % len % self.shape[axis]) as isize * self.strides[axis];
            index /= len;
        }
        offset
    }
}
