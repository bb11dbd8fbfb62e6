//! One row or column of a view, with the vector operations of level-1 BLAS.

use std::marker::PhantomData;
use std::ops::Range;

use super::spans::{Sections, Span, Spans};
use crate::scratch::CACHE_LINE;
use crate::simd::{MAX_LANES, Number, Real};

/// A row or a column.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a, N> {
    pub(super) data: *mut N,
    pub(super) len: usize,
    /// In bytes.
    pub(super) stride: isize,
    pub(super) is_conjugated: bool,
    pub(super) memory: PhantomData<&'a N>,
}

impl<N: Number> Line<'_, N> {
    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.len
    }

    /// The elements from `start` on.
    #[inline(always)]
    pub(crate) fn from(self, start: usize) -> Self {
        self.slice(start..self.len)
    }

    #[inline(always)]
    pub(crate) fn slice(self, Range { start, end }: Range<usize>) -> Self {
        assert!(start <= end && end <= self.len);
        Self { data: self.address(start), len: end - start, ..self }
    }

    #[inline(always)]
    fn address(self, index: usize) -> *mut N {
        self.data.wrapping_byte_offset((index as isize).wrapping_mul(self.stride))
    }

    /// The address of an element that is checked to exist.
    #[inline(always)]
    pub(crate) fn element(self, index: usize) -> *mut N {
        assert!(index < self.len);
        self.address(index)
    }

    #[inline(always)]
    pub(crate) fn get(self, index: usize) -> N {
        // SAFETY: the element exists.
        unsafe { self.element(index).read() }.conj_if(self.is_conjugated)
    }

    #[inline(always)]
    pub(crate) fn set(self, index: usize, value: N) {
        debug_assert!(!self.is_conjugated);
        // SAFETY: the element exists.
        unsafe { self.element(index).write(value) };
    }

    /// Its packets. In a long line, the first may be short so that the others are aligned. A sum over them is therefore
    /// reproducible only in scratch memory, whose place within a cache line is always the same.
    #[inline(always)]
    pub(crate) fn spans(self) -> Spans<N> {
        let is_long = self.len > 2 * N::PACKET;
        // A complex packet can be two cache lines long. Which of those scratch memory starts at differs between threads.
        let alignment = size_of::<N::Packet>().min(CACHE_LINE.max(size_of::<N>()));
        let past_boundary = if is_long { self.data.addr() % alignment / size_of::<N>() } else { 0 };
        Spans::new(self.len, past_boundary)
    }

    /// Its packets in sections. Adding each section separately keeps the rounding error of a long sum small.
    #[inline(always)]
    pub(crate) fn sections(self) -> Sections<N> {
        Sections(self.spans())
    }

    /// Whether the elements of each packet are contiguous.
    #[inline(always)]
    pub(crate) fn has_packets(self) -> bool {
        N::PACKET == 1 || self.stride == size_of::<N>() as isize
    }

    /// The address of a span's first element, once all of its elements are checked to exist.
    #[inline(always)]
    fn start_of(self, span: Span<N>) -> *mut N {
        assert!(if N::PACKET == 1 { span.start < self.len } else { span.end <= self.len });
        self.address(span.start)
    }

    /// The packet at `span`, padded with zeros. The elements of a packet must be contiguous.
    #[inline(always)]
    pub(crate) fn load(self, span: Span<N>) -> N::Packet {
        assert!(self.has_packets());
        // SAFETY: the elements of the span exist.
        unsafe { N::load(self.start_of(span), span.len()) }.conj_if(self.is_conjugated)
    }

    #[inline(always)]
    pub(crate) fn store(self, span: Span<N>, packet: N::Packet) {
        assert!(self.has_packets());
        debug_assert!(!self.is_conjugated);
        // SAFETY: the elements of the span exist.
        unsafe { N::store(self.start_of(span), span.len(), packet) }
    }

    /// Like [`load`](Self::load), with any stride.
    #[inline(always)]
    pub(crate) fn gather(self, span: Span<N>) -> N::Packet {
        if self.has_packets() {
            return self.load(span);
        }
        // SAFETY: the elements of the span exist, and the array has a whole packet.
        unsafe { N::load(gather(self.start_of(span), self.stride, span.len()).as_ptr(), N::PACKET) }
            .conj_if(self.is_conjugated)
    }

    /// Like [`store`](Self::store), with any stride.
    #[inline(always)]
    pub(crate) fn scatter(self, span: Span<N>, packet: N::Packet) {
        if self.has_packets() {
            return self.store(span, packet);
        }
        let mut elements = [N::zero(); MAX_LANES];
        // SAFETY: the array has space for a packet, and the elements of the span exist.
        unsafe {
            N::store(elements.as_mut_ptr(), N::PACKET, packet);
            scatter(self.start_of(span), self.stride, &elements[..span.len()]);
        }
    }

    /// It takes any stride.
    #[inline(always)]
    pub(crate) fn fill(self, value: N) {
        if !self.has_packets() {
            return (0..self.len).for_each(|index| self.set(index, value));
        }
        for span in self.spans() {
            self.store(span, value.broadcast());
        }
    }

    /// It takes any strides.
    #[inline(always)]
    pub(crate) fn copy_from(self, other: Self) {
        assert!(other.len == self.len);
        if self.has_packets() && other.has_packets() {
            for span in self.spans() {
                self.store(span, other.load(span));
            }
        } else {
            for index in 0..self.len {
                self.set(index, other.get(index));
            }
        }
    }

    /// Multiplies each element by `factor`.
    #[inline(always)]
    pub(crate) fn scale(self, factor: N::Real) {
        let factor = N::from_real(factor).broadcast().re();
        for span in self.spans() {
            self.store(span, self.load(span).scale(factor));
        }
    }

    /// Subtracts `factor` times `other`.
    #[inline(always)]
    pub(crate) fn sub_multiple(self, other: Self, factor: N) {
        for span in self.spans() {
            self.store(span, self.load(span).sub_product(other.load(span), factor.broadcast()));
        }
    }

    /// The largest magnitude of a real or imaginary part, or NaN if there is one.
    #[inline(always)]
    pub(crate) fn largest(self) -> N::Real {
        N::largest(self.largest_packet(N::Packet::zero()).re())
    }

    #[inline(always)]
    pub(super) fn largest_packet(self, mut largest: N::Packet) -> N::Packet {
        for span in self.spans() {
            largest = Number::from_real(largest.re().max_bits(self.load(span).largest_part()));
        }
        largest
    }

    /// Swaps the numbers of one lane with those of another line, which may be this one.
    #[inline(always)]
    pub(crate) fn swap_lane(self, other: Self, lane: usize) {
        assert!(lane < N::Real::LANES && other.len == self.len);
        for index in 0..self.len {
            for part in 0..=usize::from(N::IS_COMPLEX) {
                let at = part * N::Real::LANES + lane;
                let [x, y] = [self, other]
                    .map(|line| line.address(index).cast::<<N::Real as Real>::Primitive>());
                // SAFETY: both elements exist, and each part of an element is an array of lanes.
                unsafe { x.add(at).swap(y.add(at)) };
            }
        }
    }

    /// The sum of the squared moduli of the elements, after each is multiplied by `scale`.
    #[inline(always)]
    pub(crate) fn sum_of_squares(self, scale: N::Real) -> N::Real {
        let (scale, mut total) = (N::from_real(scale).broadcast().re(), N::Packet::zero());
        for section in self.sections() {
            let mut sum = N::Packet::zero().re();
            for span in section {
                sum = self.load(span).scale(scale).add_square_to(sum);
            }
            total = total + Number::from_real(sum);
        }
        N::sum(total).re()
    }
}

/// # Safety
/// `len` elements must exist, each `stride` bytes after the one before.
#[inline(never)]
unsafe fn gather<N: Number>(start: *const N, stride: isize, len: usize) -> [N; MAX_LANES] {
    let mut elements = [N::zero(); MAX_LANES];
    for (index, element) in elements[..len].iter_mut().enumerate() {
        // SAFETY: the caller gives this element.
        *element = unsafe { start.byte_offset(index as isize * stride).read() };
    }
    elements
}

/// # Safety
/// As many elements must exist as there are in `elements`, each `stride` bytes after the one before.
#[inline(never)]
unsafe fn scatter<N: Number>(start: *mut N, stride: isize, elements: &[N]) {
    for (index, &element) in elements.iter().enumerate() {
        // SAFETY: the caller gives this element.
        unsafe { start.byte_offset(index as isize * stride).write(element) };
    }
}
