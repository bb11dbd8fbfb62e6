//! An iteration space: the axes that an operator's tensors share, divided into lines and into tiles.

use manymat_cpu::ops::{Grid, Tile};

use super::context::{AxisList, Context, TaskResult, part, row_major};
use crate::problem::ops::Place;

/// The usual number of elements in a tile. A few such tiles fit in the L1 cache.
const TILE_ELEMENTS: usize = 4096;
/// Each line of a tile takes at least a vector of scratch memory, however short it is.
const MAX_TILE_LINES: usize = 256;
/// The length of a tile's lines if an operand is contiguous across them.
const TRANSPOSING_LEN: usize = 64;
/// Short axes are joined into lines of up to this length even if their strides do not coalesce.
const MAX_JOINED_LEN: usize = 64;

/// The tiles of rows. A row of up to `max_whole` elements is one tile, which stays in the L2 cache for all passes over
/// it. Longer rows are divided into tiles of `len`.
struct RowTiles {
    max_whole: usize,
    len: usize,
    min_lines: usize,
}

const CONTIGUOUS_ROWS: RowTiles =
    RowTiles { max_whole: 4 * TILE_ELEMENTS, len: TILE_ELEMENTS, min_lines: 1 };
/// Neighbouring strided rows share cache lines and pages, so a tile has many of them.
const STRIDED_ROWS: RowTiles = RowTiles { max_whole: 2048, len: 256, min_lines: 64 };

pub(in crate::cpu) struct Space<'a> {
    pub(in crate::cpu) context: Context<'a>,
    along: AxisList,
    across: AxisList,
    /// The length of a line, and the number of lines.
    pub(in crate::cpu) shape: [usize; 2],
    /// The same for a tile. Neither is zero.
    pub(super) tile: [usize; 2],
    /// Whether its tiles are shaped for an operand that is contiguous across the lines.
    pub(super) is_transposing: bool,
}

/// Those of `axes` that have more than one element, in the order of their strides in `place`.
pub(in crate::cpu) fn by_stride(place: &Place, axes: impl Iterator<Item = usize>) -> AxisList {
    let mut axes: AxisList = axes.filter(|&axis| place.axes()[axis].len != 1).collect();
    // An axis that is broadcast comes last.
    axes.sort_unstable_by_key(|&axis| {
        (place.axes()[axis].stride().unsigned_abs().wrapping_sub(1), axis)
    });
    axes
}

/// An axis of `across` along which one of `places` has its closest elements.
fn transposed_axis(places: &[Place], across: &[usize]) -> Option<usize> {
    let fastest = |place: &Place| {
        by_stride(place, 0..place.rank())
            .first()
            .copied()
            .filter(|&axis| place.axes()[axis].stride() != 0)
    };
    let positions = places.iter().filter(|_| !across.is_empty()).filter_map(fastest);
    positions.filter_map(|axis| across.iter().position(|&other| other == axis)).next()
}

impl<'a> Space<'a> {
    /// A space in which each element is computed by itself, over the given axes of the first of `places`. The others
    /// have the same axes.
    pub(super) fn new(
        context: Context<'a>,
        places: &[Place],
        along: AxisList,
        across: AxisList,
    ) -> Self {
        let is_transposing = transposed_axis(places, &across).is_some();
        let max_len = if is_transposing { TRANSPOSING_LEN } else { TILE_ELEMENTS };
        Self {
            is_transposing,
            ..Self::tiled(context, &places[0], [along, across], |len| len.min(max_len), 1)
        }
    }

    /// The same, in the order that suits the memory of `places`, of which the first is the output.
    pub(in crate::cpu) fn elementwise(context: Context<'a>, places: &[Place]) -> Self {
        let [along, mut across] = split(places, by_stride(&places[0], 0..places[0].rank()));
        if let Some(position) = transposed_axis(places, &across) {
            across[..=position].rotate_right(1);
        }
        Self::new(context, places, along, across)
    }

    /// A space in which the elements of each tile are consecutive in row-major order.
    pub(super) fn row_major(context: Context<'a>, places: &[Place]) -> Self {
        let axes = split(places, row_major(0..places[0].rank()));
        Self::tiled(context, &places[0], axes, |len| len.min(TILE_ELEMENTS), 1)
    }

    /// A space whose lines are the rows of `x` that go `along` these axes, for [passes](super::passes) over them. How
    /// a row is divided into tiles does not depend on the other axes, so neither do its results.
    pub(in crate::cpu) fn of_rows(context: Context<'a>, x: &Place, along: AxisList) -> Self {
        let across = by_stride(x, (0..x.rank()).filter(|axis| !along.contains(axis)));
        let is_strided =
            along.first().is_some_and(|&axis| x.axes()[axis].stride().unsigned_abs() > 1);
        let tiles = if is_strided { STRIDED_ROWS } else { CONTIGUOUS_ROWS };
        let tile_len = |len| if len <= tiles.max_whole { len } else { tiles.len };
        Self::tiled(context, x, [along, across], tile_len, tiles.min_lines)
    }

    fn tiled(
        context: Context<'a>,
        place: &Place,
        axes: [AxisList; 2],
        tile_len: impl FnOnce(usize) -> usize,
        min_lines: usize,
    ) -> Self {
        let shape =
            axes.each_ref().map(|axes| axes.iter().map(|&axis| place.axes()[axis].len).product());
        let (len, [along, across]) = (tile_len(shape[0]).max(1), axes);
        let tile = [len, (TILE_ELEMENTS / len).clamp(min_lines, MAX_TILE_LINES)];
        Self { context, along, across, shape, tile, is_transposing: false }
    }

    /// The grid of a tensor that has the space's axes.
    pub(in crate::cpu) fn grid(&self, place: Place) -> Grid {
        self.context.grid(place, &self.along, &self.across)
    }

    /// The number of tiles along a line, and across the lines.
    pub(super) fn tile_counts(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.shape[axis].div_ceil(self.tile[axis]))
    }

    /// About how long one tile takes, at a cycle for each element.
    pub(super) fn tile_cycles(&self) -> usize {
        self.tile[0].max(self.context.format.vector_lanes()) * self.tile[1].min(self.shape[1])
    }

    /// Runs `task` on every tile.
    pub(in crate::cpu) fn for_each(
        &self,
        task: &(dyn Fn(&Tile<'_>) -> TaskResult + Sync),
    ) -> TaskResult {
        let [down, across] = self.tile_counts();
        self.context.run(down * across, self.tile_cycles(), &|block, index| {
            let along = part(self.shape[0], self.tile[0], index % down);
            task(&Tile { block, along, lines: part(self.shape[1], self.tile[1], index / down) })
        })
    }
}

/// Divides `axes` into those along a line and the others. A line takes as many as coalesce in all `places`.
fn split(places: &[Place], mut axes: AxisList) -> [AxisList; 2] {
    axes.retain(|axis| places[0].axes()[*axis].len != 1);
    let len_of = |axis: usize| places[0].axes()[axis].len;
    let (mut count, mut len) = (axes.len().min(1), axes.first().map_or(1, |&axis| len_of(axis)));
    while let Some(&next) = axes.get(count) {
        let coalesces = |place: &Place| {
            place.axes()[axes[0]].stride().checked_mul(len as isize)
                == Some(place.axes()[next].stride())
        };
        if len * len_of(next) > MAX_JOINED_LEN && !places.iter().all(coalesces) {
            break;
        }
        (count, len) = (count + 1, len * len_of(next));
    }
    let across = axes.drain(count..).collect();
    [axes, across]
}
