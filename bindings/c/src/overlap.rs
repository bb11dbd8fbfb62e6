//! Tests whether two strided operands share a byte. Comparing address ranges is not enough, because disjoint
//! blocks of one matrix are interleaved in memory. The exact test is a bounded linear Diophantine equation, as in
//! NumPy's `shares_memory`.

use std::ops::Range;

/// Limits the search, which is exponential in the worst case. Operands with equal strides need only a few steps.
const MAX_STEPS: usize = 1 << 16;

/// The most axes of an operand. A footprint has one more, for the bytes of an element.
const MAX_AXES: usize = 4;

/// The set of addresses `first` + Σ k·stride, where the k of each axis runs from zero to its `last`.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    first: i128,
    axes: [Axis; MAX_AXES + 1],
}

#[derive(Clone, Copy, Debug)]
struct Axis {
    stride: i128,
    last: i128,
}

fn extent(axes: &[Axis]) -> i128 {
    axes.iter().map(|axis| axis.stride * axis.last).sum()
}

impl Footprint {
    /// The footprint of a non-empty operand whose elements have `size` bytes.
    pub fn new<const N: usize>(
        address: usize,
        size: usize,
        shape: [usize; N],
        strides: [isize; N],
    ) -> Self {
        const { assert!(N <= MAX_AXES) };
        let (mut first, size) = (address as i128, size as i128);
        let mut axes = [Axis { stride: 1, last: 0 }; MAX_AXES + 1];
        axes[MAX_AXES].last = size - 1;
        for (axis, (len, stride)) in axes.iter_mut().zip(shape.into_iter().zip(strides)) {
            let (stride, last) = (stride as i128 * size, len as i128 - 1);
            first += stride.min(0) * last;
            *axis = Axis { stride: stride.abs(), last };
        }
        Self { first, axes }
    }

    /// The range from its lowest address to just past its highest.
    pub fn bytes(&self) -> Range<i128> {
        self.first..self.first + extent(&self.axes) + 1
    }

    /// Also returns true if the search runs out of steps.
    pub fn may_overlap(&self, other: &Self) -> bool {
        let (own, others) = (self.bytes(), other.bytes());
        if own.end <= others.start || others.end <= own.start {
            return false;
        }
        // They overlap if some steps up from our first byte, plus some steps down from the other's last byte, add
        // up to the distance between those two bytes.
        let mut axes = [self.axes, other.axes].concat();
        axes.retain(|axis| axis.stride * axis.last > 0);
        axes.sort_by_key(|axis| -axis.stride);
        axes.dedup_by(|next, kept| {
            kept.last += if next.stride == kept.stride { next.last } else { 0 };
            next.stride == kept.stride
        });
        may_sum_to(others.end - 1 - own.start, &axes, &mut { MAX_STEPS })
    }
}

fn may_sum_to(total: i128, axes: &[Axis], steps_left: &mut usize) -> bool {
    let [Axis { stride, last }, rest @ ..] = axes else { return total == 0 };
    let min_k = ((total - extent(rest)).max(0) + stride - 1) / stride;
    (min_k..=(total / stride).min(*last)).any(|k| {
        *steps_left = steps_left.saturating_sub(1);
        *steps_left == 0 || may_sum_to(total - k * stride, rest, steps_left)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn agrees_with_listing_every_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut operand = || {
            let (size, shape) = (4 << random.usize(..2), [(); 3].map(|()| random.usize(1..4)));
            let address = size * random.usize(100..120);
            let strides = [random.isize(-20..20), 1, random.isize(1..8)];
            let mut bytes = HashSet::from_iter(address as isize..(address + size) as isize);
            for (len, stride) in shape.into_iter().zip(strides) {
                let along =
                    |byte| (0..len as isize).map(move |k| byte + k * stride * size as isize);
                bytes = HashSet::<_>::from_iter(bytes.into_iter().flat_map(along));
            }
            (Footprint::new(address, size, shape, strides), bytes)
        };
        let mut seen = [0; 2];
        for _ in 0..20_000 {
            let ((x, of_x), (y, of_y)) = (operand(), operand());
            assert_eq!(x.may_overlap(&y), !of_x.is_disjoint(&of_y), "{x:?} {y:?}");
            seen[usize::from(x.may_overlap(&y))] += 1;
        }
        assert!(seen.iter().all(|&count| count > 2000), "{seen:?}");
    }

    #[test]
    fn tells_the_blocks_of_a_large_batch_apart() {
        let block = |row: usize, col: usize| {
            Footprint::new(8 * (row + 1000 * col), 8, [1 << 30, 500, 500], [1_000_000, 1, 1000])
        };
        assert!(!block(500, 500).may_overlap(&block(0, 500)));
        assert!(!block(500, 500).may_overlap(&block(500, 0)));
        assert!(block(500, 500).may_overlap(&block(1, 1)));
    }
}
