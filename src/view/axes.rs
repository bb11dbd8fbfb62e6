//! Axes that several operands iterate over together.

use arrayvec::ArrayVec;

pub(crate) const MAX_BATCH_AXES: usize = 4;
pub(crate) const MAX_LEAVES: usize = 12;

/// The length of an axis, and the stride of each of `N` operands along it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Axis<const N: usize = 1> {
    pub(crate) len: usize,
    pub(crate) strides: [isize; N],
}

/// A list of axes, with the fastest-varying one first.
pub(crate) type Axes<const N: usize = 1> = ArrayVec<Axis<N>, MAX_LEAVES>;

impl Axis {
    pub(crate) const fn new(len: usize, stride: isize) -> Self {
        Self { len, strides: [stride] }
    }

    pub(crate) fn stride(self) -> isize {
        self.strides[0]
    }
}

impl<const N: usize> Axis<N> {
    /// Combines each operand's `own` axis into one of length `len`. A broadcast operand gets a stride of zero.
    pub(crate) fn shared(len: usize, own: [Axis; N]) -> Self {
        Self { len, strides: own.map(|axis| if axis.len == len { axis.stride() } else { 0 }) }
    }

    fn continues_into(&self, next: &Self) -> bool {
        let past_end = |operand: usize| self.strides[operand].checked_mul(self.len as isize);
        (0..N).all(|operand| past_end(operand) == Some(next.strides[operand]))
    }

    /// Each operand's offset of element `index`, in the order in which `axes` are iterated.
    pub(crate) fn offsets(axes: &[Self], mut index: usize) -> [isize; N] {
        let mut offsets = [0; N];
        for axis in axes {
            let along = (index % axis.len) as isize;
            offsets.iter_mut().zip(axis.strides).for_each(|(at, stride)| *at += along * stride);
            index /= axis.len;
        }
        offsets
    }

    /// The product of the lengths of `axes`.
    pub(crate) fn count(axes: &[Self]) -> usize {
        axes.iter().map(|axis| axis.len).product()
    }
}

/// Coalesces adjacent axes wherever the strides allow, and drops those of length one. The iteration order is kept.
pub(crate) fn merge<const N: usize>(axes: impl IntoIterator<Item = Axis<N>>) -> Axes<N> {
    let mut merged = Axes::<N>::new();
    for axis in axes.into_iter().filter(|axis| axis.len != 1) {
        match merged.last_mut() {
            Some(last) if last.continues_into(&axis) => last.len *= axis.len,
            _ => merged.push(axis),
        }
    }
    merged
}
