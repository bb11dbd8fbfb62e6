//! Dividing a line into packets.

use std::marker::PhantomData;

use crate::simd::Number;

/// The elements of a [`Line`](super::Line) that make up one packet.
#[derive(Clone, Copy)]
pub(crate) struct Span<N> {
    pub(super) start: usize,
    /// From one element to a packet of `N` after the start.
    pub(super) end: usize,
    number: PhantomData<N>,
}

impl<N: Number> Span<N> {
    #[inline(always)]
    pub(super) fn len(self) -> usize {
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

impl<N: Number> Spans<N> {
    /// The packets of `len` elements, of which the first lacks so many elements.
    #[inline(always)]
    pub(super) fn new(len: usize, missing: usize) -> Self {
        Self { start: 0, boundary: N::PACKET - missing, end: len, number: PhantomData }
    }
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
pub(crate) struct Sections<N>(pub(super) Spans<N>);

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
