//! Strided matrices of any type of element, and exact copies between them.

use std::marker::PhantomData;

use bytemuck::Pod;

use crate::{Block, Result, Stored};

/// Shorter contiguous runs are copied by a loop, which then costs less than a call of `memmove`.
const MIN_MEMMOVE_BYTES: isize = 48;
/// A copy has its longest axis as the inner loop if its first axis is shorter than this.
const MIN_INNER_LEN: usize = 8;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Element {
    /// Complex numbers can only be copied.
    Float(Stored),
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
}

impl Element {
    pub(super) fn bytes(self) -> usize {
        match self {
            Self::Float(stored) => stored.bytes(),
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 => 4,
            Self::I64 | Self::U64 => 8,
        }
    }
}

/// A strided matrix, in the caller's memory or in a block's. Like a [`Matrix`](crate::Matrix), it can be written
/// through.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub(super) data: *mut u8,
    pub(super) element: Element,
    pub(super) shape: [usize; 2],
    /// In bytes.
    pub(super) strides: [isize; 2],
    memory: PhantomData<&'a [u8]>,
}

impl<'a> Region<'a> {
    /// # Safety
    /// The strides, which are in bytes, must lead to initialised and aligned elements that live for `'a`.
    pub(super) unsafe fn new(
        data: *mut u8,
        element: Element,
        shape: [usize; 2],
        strides: [isize; 2],
    ) -> Self {
        Self { data, element, shape, strides, memory: PhantomData }
    }

    /// A column-major matrix without gaps in scratch memory, of unspecified contents.
    pub(super) fn allocate(block: &'a Block, element: Element, shape: [usize; 2]) -> Result<Self> {
        let column = shape[0].saturating_mul(element.bytes());
        let data = block.scratch.allocate(column.saturating_mul(shape[1]))?;
        // SAFETY: the memory was allocated for these strides, and lives as long as the block.
        Ok(unsafe { Self::new(data, element, shape, [element.bytes() as isize, column as isize]) })
    }

    pub(super) fn t(self) -> Self {
        let ([rows, cols], [down, across]) = (self.shape, self.strides);
        Self { shape: [cols, rows], strides: [across, down], ..self }
    }

    /// Whether it is better to go along its rows than down its columns.
    pub(super) fn is_row_major(&self) -> bool {
        let ([rows, cols], [down, across]) = (self.shape, self.strides.map(isize::unsigned_abs));
        cols > 1 && (rows == 1 || across < down)
    }

    pub(super) fn has_contiguous_columns(&self) -> bool {
        self.shape[0] <= 1 || self.strides[0] == self.element.bytes() as isize
    }

    /// Itself if its columns are contiguous, and otherwise a copy whose columns are.
    pub(super) fn contiguous(self, block: &'a Block) -> Result<Self> {
        if self.has_contiguous_columns() {
            return Ok(self);
        }
        let copy = Self::allocate(block, self.element, self.shape)?;
        copy.copy_from(self);
        Ok(copy)
    }

    /// Overwrites each element with `function` of those of the `inputs`, in a loop that the compiler vectorises. All
    /// regions have the same shape, contiguous columns, and elements of the sizes that `function` has.
    #[inline(always)]
    pub(super) fn zip<A: Pod, B: Pod, C: Pod, R>(
        self,
        inputs: [Region<'_>; 3],
        function: impl Fn(A, B, C) -> R,
    ) {
        self.check_zip(&inputs, [size_of::<A>(), size_of::<B>(), size_of::<C>(), size_of::<R>()]);
        for col in 0..self.shape[1] as isize {
            let column = |region: &Region<'_>| region.data.wrapping_offset(col * region.strides[1]);
            let (a, b, c) = (
                column(&inputs[0]).cast::<A>(),
                column(&inputs[1]).cast::<B>(),
                column(&inputs[2]).cast::<C>(),
            );
            let result = column(&self).cast::<R>();
            for row in 0..self.shape[0] {
                // SAFETY: every region has this element, and any bits are a valid argument.
                unsafe { result.add(row).write(function(*a.add(row), *b.add(row), *c.add(row))) };
            }
        }
    }

    fn check_zip(&self, inputs: &[Region<'_>; 3], bytes: [usize; 4]) {
        let fits = |(region, bytes): (&Region<'_>, usize)| {
            region.shape == self.shape
                && region.has_contiguous_columns()
                && region.element.bytes() == bytes
        };
        assert!(inputs.iter().chain([self]).zip(bytes).all(fits));
    }

    /// Overwrites it with the bits of `other`, which may be the same region.
    pub(super) fn copy_from(self, other: Self) {
        assert!(self.element == other.element && self.shape == other.shape);
        if self.shape.contains(&0) {
            return;
        }
        let [down, across] = [0, 1].map(|axis| Loop {
            len: self.shape[axis],
            strides: [self.strides[axis], other.strides[axis]],
        });
        let (addresses, bytes) = ([self.data, other.data], self.element.bytes());
        // SAFETY: the loops visit the elements of both regions.
        unsafe { copy_nested(bytes, addresses, [down, across, Loop::ONCE]) };
    }
}

/// One axis of a copy.
#[derive(Clone, Copy)]
pub(super) struct Loop {
    pub(super) len: usize,
    /// Of the target and of the source, in bytes.
    pub(super) strides: [isize; 2],
}

impl Loop {
    const ONCE: Self = Self { len: 1, strides: [0; 2] };

    #[inline(always)]
    fn advance(self, [to, from]: [*mut u8; 2], steps: usize) -> [*mut u8; 2] {
        let [of_target, of_source] = self.strides.map(|stride| stride.wrapping_mul(steps as isize));
        [to.wrapping_offset(of_target), from.wrapping_offset(of_source)]
    }

    #[inline(always)]
    fn is_memmove(self, bytes: usize) -> bool {
        self.strides == [bytes as isize; 2] && (self.len * bytes) as isize >= MIN_MEMMOVE_BYTES
    }

    /// Copies elements of type `T` from the second address to the first.
    ///
    /// # Safety
    /// The strides must lead to valid elements from both addresses.
    #[inline(always)]
    pub(super) unsafe fn copy<T>(self, addresses @ [to, from]: [*mut u8; 2]) {
        if self.is_memmove(size_of::<T>()) {
            // SAFETY: the caller gives these elements.
            return unsafe { to.copy_from(from, self.len * size_of::<T>()) };
        }
        for step in 0..self.len {
            let [to, from] = self.advance(addresses, step);
            // SAFETY: the caller gives these elements.
            unsafe { to.cast::<T>().write_unaligned(from.cast::<T>().read_unaligned()) };
        }
    }
}

/// Evaluates `$body` with `$T` bound to an unsigned integer of so many `$bytes`.
macro_rules! with_unsigned {
    ($bytes:expr, $T:ident => $body:expr) => {
        $crate::ops::region::with_unsigned!(@each $bytes, $T, $body, 1 u8, 2 u16, 4 u32, 8 u64, 16 u128)
    };
    (@each $bytes:expr, $T:ident, $body:expr, $($size:literal $type:ty),*) => {
        match $bytes {
            $($size => {
                type $T = $type;
                $body
            })*
            bytes => unreachable!("no element has {bytes} bytes"),
        }
    };
}
pub(super) use with_unsigned;

/// Copies elements of so many `bytes` from the second address to the first, in three nested loops.
///
/// # Safety
/// The strides must lead to valid elements from both addresses.
pub(super) unsafe fn copy_nested(bytes: usize, addresses: [*mut u8; 2], mut loops: [Loop; 3]) {
    let contiguous = loops.iter().position(|axis| axis.is_memmove(bytes));
    let longest =
        (0..3).max_by_key(|&axis| loops[axis].len).filter(|_| loops[0].len < MIN_INNER_LEN);
    loops.swap(0, contiguous.or(longest).unwrap_or(0));
    let [inner, middle, outer] = loops;
    with_unsigned!(bytes, T => {
        for slow in 0..outer.len {
            for fast in 0..middle.len {
                // SAFETY: the caller gives these elements.
                unsafe { inner.copy::<T>(middle.advance(outer.advance(addresses, slow), fast)) };
            }
        }
    });
}
