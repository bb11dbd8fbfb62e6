//! The outer-product micro-kernel. A micro-tile of C stays in accumulators while packets of X are multiplied by
//! broadcast elements of Y. Nothing is packed, and one text serves both mappings of matrices to lanes.

use std::cell::Cell;
use std::ops::Range;

use manymat_device::InstructionSet;
use num_complex::Complex64;

use crate::Matrix;
use crate::dispatch::with_number;
use crate::elementwise::Factor;
use crate::scratch::CACHE_LINE;
use crate::simd::{Number, Real, prefetch};
use crate::view::{Groups, View};

/// Each shape of micro-tile is computed for groups of about this many bytes before the next shape is.
const PASS_BYTES: usize = 8 << 10;
/// How far ahead of the products each operand is prefetched, if its matrices are smaller than this.
const PREFETCH_BYTES: isize = 2 << 10;

/// Prefetches the operands of later items a few cache lines at a time, so that the loads overlap the arithmetic.
#[derive(Clone, Copy)]
struct Prefetcher {
    next: [*const u8; 3],
    steps: [isize; 3],
    /// The number of steps for each micro-tile.
    count: usize,
}

impl Prefetcher {
    /// It leaves out operands that are shared or have large gaps, and everything in scratch memory.
    #[inline]
    fn new(operands: &[Matrix<'_>; 3], tiles: usize) -> Self {
        let block = operands[0].block();
        if block.has_matrix_per_lane() || block.groups == 1 {
            return Self { next: [std::ptr::null(); 3], steps: [0; 3], count: 0 };
        }
        let strides = operands.each_ref().map(|it| {
            let bytes = it.rows() * it.cols() * block.element_bytes(it.is_complex());
            if it.group_stride.unsigned_abs() <= 2 * bytes { it.group_stride } else { 0 }
        });
        let longest = strides.iter().fold(0, |longest, stride| stride.unsigned_abs().max(longest));
        let count = longest.div_ceil(CACHE_LINE * tiles);
        let ahead = |stride: isize| stride.signum() * stride.abs().max(PREFETCH_BYTES);
        let next =
            [0, 1, 2].map(|it| operands[it].data.wrapping_offset(ahead(strides[it])).cast_const());
        let step = |stride: isize| {
            stride.signum() * stride.unsigned_abs().div_ceil(count.max(1) * tiles) as isize
        };
        Self { next, steps: strides.map(step), count }
    }

    #[inline(always)]
    fn advance(&mut self) {
        for _ in 0..self.count {
            for (next, step) in self.next.iter_mut().zip(self.steps) {
                prefetch(*next);
                *next = next.wrapping_offset(step);
            }
        }
    }
}

struct Product<'a, N> {
    /// C, X and Y.
    operands: [Groups<'a, N>; 3],
    scalars: [Complex64; 2],
    prefetcher: Cell<Prefetcher>,
}

/// With a row in each lane, the columns of C and X must be contiguous.
#[inline]
pub(crate) fn multiply(c: Matrix<'_>, x: Matrix<'_>, y: Matrix<'_>, scalars: [Complex64; 2]) {
    let block = c.block();
    assert!(
        block.has_matrix_per_lane() || c.has_contiguous_columns() && x.has_contiguous_columns()
    );
    assert!(x.rows() == c.rows() && y.shape() == [x.cols(), c.cols()]);
    // A column that fits in half a vector is faster in the narrower vectors of AVX2, which give the same bits.
    let mut format = block.format;
    if format.instruction_set == InstructionSet::Avx512
        && !block.has_matrix_per_lane()
        && 2 * c.rows() <= format.vector_lanes()
    {
        format.instruction_set = InstructionSet::Avx2;
    }
    with_number!(format, c.is_complex(), N => Product::<N>::run(&[c, x, y], scalars));
}

impl<N: Number> Product<'_, N> {
    /// The most packets in a column of a micro-tile. The accumulators take up to three quarters of the registers.
    const TILE_PACKETS: usize = match (N::Real::REGISTERS >= 32, N::IS_COMPLEX) {
        (true, false) => 4,
        (false, false) => 3,
        (true, true) => 2,
        (false, true) => 1,
    };

    /// The most columns of a micro-tile. A short one is wider, to have enough accumulators to hide their latency.
    const fn tile_cols(packets: usize) -> usize {
        if N::PACKET > 1 && !N::IS_COMPLEX && 2 * packets <= Self::TILE_PACKETS { 8 } else { 4 }
    }

    fn run(matrices @ [c, x, y]: &[Matrix<'_>; 3], scalars: [Complex64; 2]) {
        let (block, [rows, cols]) = (c.block(), c.shape());
        let packets = rows.div_ceil(N::PACKET);
        let width = Self::tile_cols(packets);
        let strips = packets.div_ceil(Self::TILE_PACKETS);
        let prefetcher = Prefetcher::new(matrices, strips * cols.div_ceil(width)).into();
        let product = Product::<N> {
            operands: [c.groups(block), x.groups(block), y.groups(block)],
            scalars,
            prefetcher,
        };
        let has_one_shape = strips == 1 && (cols <= width || cols % width == 0);
        let pass = match block.groups == 1 || has_one_shape {
            true => block.groups,
            false => PASS_BYTES.div_ceil(rows * cols * size_of::<N>()),
        };
        let mut first = 0;
        while first < block.groups {
            let (groups, mut done) = (first..block.groups.min(first + pass), 0);
            while done < packets {
                // The last two strips share their packets evenly, so that neither has too few accumulators.
                let (rest, row) = (packets - done, done * N::PACKET);
                let count = match rest {
                    _ if rest <= Self::TILE_PACKETS => rest,
                    _ => rest.div_ceil(2).min(Self::TILE_PACKETS),
                };
                match count {
                    4 if const { Self::TILE_PACKETS >= 4 } => {
                        product.run_strip::<4>(&groups, row, cols)
                    }
                    3 if const { Self::TILE_PACKETS >= 3 } => {
                        product.run_strip::<3>(&groups, row, cols)
                    }
                    2 if const { Self::TILE_PACKETS >= 2 } => {
                        product.run_strip::<2>(&groups, row, cols)
                    }
                    _ => product.run_strip::<1>(&groups, row, cols),
                }
                done += count;
            }
            first += pass;
        }
    }

    fn run_strip<const PACKETS: usize>(&self, groups: &Range<usize>, row: usize, cols: usize) {
        let width = Self::tile_cols(PACKETS);
        let whole = if cols <= width { 0 } else { cols - cols % width };
        for cols in [0..whole, whole..cols] {
            match cols.len().min(width) {
                8 if const { Self::tile_cols(PACKETS) >= 8 } => {
                    self.run_tiles::<PACKETS, 8>(groups, row, cols)
                }
                7 if const { Self::tile_cols(PACKETS) >= 7 } => {
                    self.run_tiles::<PACKETS, 7>(groups, row, cols)
                }
                6 if const { Self::tile_cols(PACKETS) >= 6 } => {
                    self.run_tiles::<PACKETS, 6>(groups, row, cols)
                }
                5 if const { Self::tile_cols(PACKETS) >= 5 } => {
                    self.run_tiles::<PACKETS, 5>(groups, row, cols)
                }
                4 => self.run_tiles::<PACKETS, 4>(groups, row, cols),
                3 => self.run_tiles::<PACKETS, 3>(groups, row, cols),
                2 => self.run_tiles::<PACKETS, 2>(groups, row, cols),
                1 => self.run_tiles::<PACKETS, 1>(groups, row, cols),
                _ => {}
            }
        }
    }

    /// Computes the micro-tiles that start at `row` in these columns.
    fn run_tiles<const PACKETS: usize, const COLS: usize>(
        &self,
        groups: &Range<usize>,
        row: usize,
        cols: Range<usize>,
    ) {
        N::Real::vectorize(
            #[inline(always)]
            move || {
                let ([c, x, y], [alpha, beta], mut prefetcher) =
                    (self.operands, self.scalars, self.prefetcher.get());
                assert!(groups.end <= c.count && groups.end <= x.count && groups.end <= y.count);
                let last_len = N::PACKET.min(c.at(0).rows() - row - (PACKETS - 1) * N::PACKET);
                let scalars =
                    (Factor::new(alpha), (beta != Complex64::ZERO).then_some(Factor::new(beta)));
                for group in groups.clone() {
                    let mut col = cols.start;
                    while col < cols.end {
                        if N::PACKET > 1 {
                            prefetcher.advance();
                        }
                        // SAFETY: `run` and `run_strip` divide C into tiles, and `multiply` checks shapes and strides.
                        unsafe {
                            tile::<N, PACKETS, COLS>(
                                [c.at(group), x.at(group), y.at(group)],
                                [row, col],
                                last_len,
                                scalars,
                            )
                        };
                        col += COLS;
                    }
                }
                self.prefetcher.set(prefetcher);
            },
        );
    }
}

/// # Safety
/// C must have the `COLS` columns from `col` on, and the `PACKETS` packets from `row` on, of which the last has
/// `last_len` elements. X and Y must fit it, and the elements of a packet must be contiguous.
#[inline(always)]
unsafe fn tile<N: Number, const PACKETS: usize, const COLS: usize>(
    [c, x, y]: [View<'_, N>; 3],
    [row, col]: [usize; 2],
    last_len: usize,
    (alpha, beta): (Factor<N::Packet>, Option<Factor<N::Packet>>),
) {
    let mut lens = [N::PACKET; PACKETS];
    lens[PACKETS - 1] = last_len;
    let mut accumulators = [[N::Packet::zero(); PACKETS]; COLS];
    for k in 0..x.cols() {
        let mut packets = [N::Packet::zero(); PACKETS];
        for (i, packet) in packets.iter_mut().enumerate() {
            // SAFETY: the caller gives these elements.
            *packet =
                unsafe { N::load(x.packet_address(row, i, k), lens[i]) }.conj_if(x.is_conjugated());
        }
        for (j, column) in accumulators.iter_mut().enumerate() {
            // SAFETY: the caller gives this element.
            let factor =
                unsafe { y.address(k, col + j).read() }.broadcast().conj_if(y.is_conjugated());
            for i in 0..PACKETS {
                column[i] = packets[i].mul_add(factor, column[i]);
            }
        }
    }
    // All loads come before the stores, since a load must wait for an earlier partial store that it overlaps.
    for (j, column) in accumulators.iter_mut().enumerate() {
        for (i, sum) in column.iter_mut().enumerate() {
            *sum = alpha.times(*sum);
            if let Some(beta) = beta {
                // SAFETY: the caller gives these elements.
                *sum = *sum
                    + beta.times(unsafe { N::load(c.packet_address(row, i, col + j), lens[i]) });
            }
        }
    }
    for (j, column) in accumulators.iter().enumerate() {
        for (i, &sum) in column.iter().enumerate() {
            // SAFETY: the caller gives these elements.
            unsafe { N::store(c.packet_address(row, i, col + j), lens[i], sum) };
        }
    }
}
