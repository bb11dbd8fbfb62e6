//! The outer-product micro-kernel. A micro-tile of C stays in accumulators while packets of X are multiplied by
//! broadcast elements of Y. Nothing is packed, and one text serves both mappings of matrices to lanes.

use num_complex::Complex64;

use crate::Matrix;
use crate::block::with_number;
use crate::elementwise::Factor;
use crate::simd::{Number, Real};
use crate::view::{Groups, View};

/// The most columns of a micro-tile.
const TILE_COLS: usize = 4;

struct Product<'a, N> {
    c: Groups<'a, N>,
    x: Groups<'a, N>,
    y: Groups<'a, N>,
    alpha: Complex64,
    beta: Complex64,
}

/// With a row in each lane, the columns of C and X must be contiguous.
pub(super) fn multiply(c: Matrix<'_>, x: Matrix<'_>, y: Matrix<'_>, [alpha, beta]: [Complex64; 2]) {
    let block = c.block();
    assert!(
        block.has_matrix_per_lane() || c.has_contiguous_columns() && x.has_contiguous_columns()
    );
    assert!(x.rows() == c.rows() && y.shape() == [x.cols(), c.cols()]);
    with_number!(c, N => {
        Product::<N> { c: c.groups(block), x: x.groups(block), y: y.groups(block), alpha, beta }.run();
    });
}

impl<N: Number> Product<'_, N> {
    /// The most packets in a column of a micro-tile. The accumulators take up to three quarters of the registers.
    const TILE_PACKETS: usize = match (N::Real::REGISTERS >= 32, N::IS_COMPLEX) {
        (true, false) => 4,
        (false, false) => 3,
        (true, true) => 2,
        (false, true) => 1,
    };

    fn run(&self) {
        let (rows, mut row) = (self.c.at(0).rows(), 0);
        while row < rows {
            // The last two micro-tiles share their packets evenly, so that neither has too few accumulators.
            let rest = (rows - row).div_ceil(N::PACKET);
            let packets = rest.div_ceil(rest.div_ceil(Self::TILE_PACKETS));
            match packets {
                4 if const { Self::TILE_PACKETS >= 4 } => self.run_rows::<4>(row),
                3 if const { Self::TILE_PACKETS >= 3 } => self.run_rows::<3>(row),
                2 if const { Self::TILE_PACKETS >= 2 } => self.run_rows::<2>(row),
                _ => self.run_rows::<1>(row),
            }
            row += packets * N::PACKET;
        }
    }

    fn run_rows<const PACKETS: usize>(&self, row: usize) {
        let cols = self.c.at(0).cols();
        let whole = cols - cols % TILE_COLS;
        if whole > 0 {
            self.run_tiles::<PACKETS, TILE_COLS>(row, 0, whole);
        }
        match cols - whole {
            3 => self.run_tiles::<PACKETS, 3>(row, whole, cols),
            2 => self.run_tiles::<PACKETS, 2>(row, whole, cols),
            1 => self.run_tiles::<PACKETS, 1>(row, whole, cols),
            _ => {}
        }
    }

    /// Computes the micro-tiles that start at `row`, from column `first` to column `end`, in every group.
    fn run_tiles<const PACKETS: usize, const COLS: usize>(
        &self,
        row: usize,
        first: usize,
        end: usize,
    ) {
        N::Real::vectorize(
            #[inline(always)]
            || {
                let Self { c, x, y, alpha, beta } = *self;
                let last_len = N::PACKET.min(c.at(0).rows() - row - (PACKETS - 1) * N::PACKET);
                let scalars =
                    (Factor::new(alpha), (beta != Complex64::ZERO).then_some(Factor::new(beta)));
                for group in 0..c.count {
                    let mut col = first;
                    while col < end {
                        let (c, x, y) = (c.at(group), x.at(group), y.at(group));
                        // SAFETY: `run` and `run_rows` divide C into tiles, and `multiply` checks shapes and strides.
                        unsafe {
                            tile::<N, PACKETS, COLS>([c, x, y], [row, col], last_len, scalars)
                        };
                        col += COLS;
                    }
                }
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
