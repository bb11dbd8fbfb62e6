//! The typed matrices and vectors that kernels compute on. Every access is checked against their lengths.

use std::marker::PhantomData;
use std::ops::Range;

use crate::simd::{MAX_LANES, Number, Real};

/// The matrices of each group of a block.
#[derive(Clone, Copy)]
pub(crate) struct Groups<'a, N> {
    first: View<'a, N>,
    pub(crate) count: usize,
    /// In bytes.
    pub(crate) stride: isize,
}

impl<'a, N: Number> Groups<'a, N> {
    /// # Safety
    /// `count` views must be valid, each `stride` bytes after the one before.
    #[inline(always)]
    pub(crate) unsafe fn new(first: View<'a, N>, count: usize, stride: isize) -> Self {
        Self { first, count, stride }
    }

    #[inline(always)]
    pub(crate) fn at(self, group: usize) -> View<'a, N> {
        assert!(group < self.count);
        let data = self.first.data.wrapping_byte_offset(group as isize * self.stride);
        View { data, ..self.first }
    }
}

/// A strided matrix of `N`. It is read as its conjugate if it is marked so.
#[derive(Clone, Copy)]
pub(crate) struct View<'a, N> {
    data: *mut N,
    rows: usize,
    cols: usize,
    /// In bytes.
    strides: [isize; 2],
    is_conjugated: bool,
    memory: PhantomData<&'a N>,
}

impl<'a, N: Number> View<'a, N> {
    /// # Safety
    /// The strides, which are in bytes, must lead to initialised and aligned elements that live for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn new(
        data: *mut N,
        [rows, cols]: [usize; 2],
        strides: [isize; 2],
        is_conjugated: bool,
    ) -> Self {
        Self { data, rows, cols, strides, is_conjugated, memory: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn rows(self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub(crate) fn cols(self) -> usize {
        self.cols
    }

    #[inline(always)]
    pub(crate) fn t(self) -> Self {
        let strides = [self.strides[1], self.strides[0]];
        Self { rows: self.cols, cols: self.rows, strides, ..self }
    }

    /// The same matrix with its rows in reverse order.
    #[inline(always)]
    pub(crate) fn upside_down(self) -> Self {
        let strides = [-self.strides[0], self.strides[1]];
        Self { data: self.address(self.rows.saturating_sub(1), 0), strides, ..self }
    }

    /// The submatrix that starts at this row and column.
    #[inline(always)]
    pub(crate) fn corner(self, row: usize, col: usize) -> Self {
        assert!(row <= self.rows && col <= self.cols);
        Self { data: self.address(row, col), rows: self.rows - row, cols: self.cols - col, ..self }
    }

    #[inline(always)]
    pub(crate) fn first_cols(self, cols: usize) -> Self {
        assert!(cols <= self.cols);
        Self { cols, ..self }
    }

    /// The largest magnitude of a real or imaginary part, or NaN if there is one.
    #[inline(always)]
    pub(crate) fn largest(self) -> N::Real {
        let mut largest = N::Packet::zero();
        for col in 0..self.cols {
            largest = self.col(col).largest_packet(largest);
        }
        N::largest(largest.re())
    }

    /// Where an element would be. The indices are not checked.
    #[inline(always)]
    pub(crate) fn address(self, row: usize, col: usize) -> *mut N {
        let [down, across] = self.strides;
        let offset =
            (row as isize).wrapping_mul(down).wrapping_add((col as isize).wrapping_mul(across));
        self.data.wrapping_byte_offset(offset)
    }

    /// Where the packet would be that comes `index` packets below an element. Its elements must be contiguous.
    #[inline(always)]
    pub(crate) fn packet_address(self, row: usize, index: usize, col: usize) -> *mut N {
        match N::PACKET {
            1 => self.address(row + index, col),
            _ => self.address(0, col).wrapping_add(row + index * N::PACKET),
        }
    }

    /// Whether the elements of each packet of a column are contiguous.
    #[inline(always)]
    pub(crate) fn has_packets(self) -> bool {
        N::PACKET == 1 || self.strides[0] == size_of::<N>() as isize
    }

    #[inline(always)]
    pub(crate) fn is_conjugated(self) -> bool {
        self.is_conjugated
    }

    #[inline(always)]
    pub(crate) fn col(self, col: usize) -> Line<'a, N> {
        assert!(col < self.cols);
        let Self { rows: len, strides: [stride, _], is_conjugated, memory, .. } = self;
        // The stride of a single element is arbitrary.
        let stride = if N::PACKET > 1 && len <= 1 { size_of::<N>() as isize } else { stride };
        Line { data: self.address(0, col), len, stride, is_conjugated, memory }
    }

    /// `COUNT` columns, from `first` on.
    #[inline(always)]
    pub(crate) fn columns<const COUNT: usize>(self, first: usize) -> [Line<'a, N>; COUNT] {
        let mut columns = [self.col(first); COUNT];
        for (index, column) in columns.iter_mut().enumerate() {
            *column = self.col(first + index);
        }
        columns
    }

    #[inline(always)]
    pub(crate) fn row(self, row: usize) -> Line<'a, N> {
        self.t().col(row)
    }

    #[inline(always)]
    pub(crate) fn get(self, row: usize, col: usize) -> N {
        self.col(col).get(row)
    }

    #[inline(always)]
    pub(crate) fn set(self, row: usize, col: usize, value: N) {
        self.col(col).set(row, value);
    }
}

/// The elements of a [`Line`] that make up one packet.
#[derive(Clone, Copy)]
pub(crate) struct Span<N> {
    start: usize,
    /// From one element to a packet of `N` after the start.
    end: usize,
    number: PhantomData<N>,
}

impl<N: Number> Span<N> {
    #[inline(always)]
    fn len(self) -> usize {
        if N::PACKET == 1 { 1 } else { self.end - self.start }
    }

    /// The position of its element `index`, or of its last one if it is shorter.
    #[inline(always)]
    pub(crate) fn clamped(self, index: usize) -> usize {
        self.start + index.min(self.len() - 1)
    }
}

/// Divides the elements of a line into packets of `N`.
pub(crate) struct Spans<N> {
    start: usize,
    /// Where the next packet ends, unless the line does first.
    boundary: usize,
    end: usize,
    number: PhantomData<N>,
}

impl<N: Number> Iterator for Spans<N> {
    type Item = Span<N>;

    #[inline(always)]
    fn next(&mut self) -> Option<Span<N>> {
        let Self { start, boundary, end, number } = *self;
        if start >= end {
            return None;
        }
        let boundary = if N::PACKET == 1 { start + 1 } else { boundary };
        (self.start, self.boundary) = (boundary, boundary.wrapping_add(N::PACKET));
        Some(Span { start, end: if N::PACKET == 1 { boundary } else { boundary.min(end) }, number })
    }
}

/// Divides the packets of a line into sections.
pub(crate) struct Sections<N>(Spans<N>);

impl<N: Number> Iterator for Sections<N> {
    type Item = Spans<N>;

    #[inline(always)]
    fn next(&mut self) -> Option<Spans<N>> {
        const PACKETS: usize = 256;
        let Spans { start, boundary, end, number } = self.0;
        let next = boundary + (PACKETS - 1) * N::PACKET;
        (self.0.start, self.0.boundary) = (next, next + N::PACKET);
        (start < end).then_some(Spans { start, boundary, end: end.min(next), number })
    }
}

/// A row or a column.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a, N> {
    data: *mut N,
    len: usize,
    /// In bytes.
    stride: isize,
    is_conjugated: bool,
    memory: PhantomData<&'a N>,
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
    /// reproducible only in scratch memory, whose alignment is always the same.
    #[inline(always)]
    pub(crate) fn spans(self) -> Spans<N> {
        let is_long = self.len > 2 * N::PACKET;
        let past_boundary = if is_long { self.data.addr() / size_of::<N>() % N::PACKET } else { 0 };
        Spans { start: 0, boundary: N::PACKET - past_boundary, end: self.len, number: PhantomData }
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
    fn largest_packet(self, mut largest: N::Packet) -> N::Packet {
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
