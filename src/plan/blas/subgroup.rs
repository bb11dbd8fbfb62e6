//! Tilings for `kernels/blas/subgroup.cl`.

use std::fmt;

use manymat_device::{Shuffle, Source};

use super::job::{self, Fixed, Tiles};
use super::problem::Product;
use super::{Variant, Variants};
use crate::DeviceKind;
use crate::plan::Hardware;
use crate::plan::source::Entry;

static ENTRY: Entry = Entry::new("subgroup_product", "blas/subgroup.cl");

const EXACT_UP_TO: usize = 64;
/// The bytes of a row of sums. A lane holds as many of Y besides.
const ROW_BYTES: usize = 128;

struct Subgroup {
    shuffle: Shuffle,
    width: usize,
    /// As many rows as a team has lanes.
    tiles: Tiles,
    depth: usize,
    group_size: usize,
}

/// Whether it should beat the packed path. Gaps between C's columns cost that one its whole packets,
/// while here wide elements fill a sector for each few lanes, with no barrier.
pub(super) fn suits(product: &Product) -> bool {
    let ([m, n, k], Product { x, y, c, .. }) = (product.sizes(), product);
    let is_plain =
        product.operands().iter().all(|operand| operand.triangle.is_none() && !operand.is_shared());
    let follows_lanes = x.row_stride == 1 && y.col_stride == 1 && c.row_stride == 1;
    let has_gaps = c.col_stride.unsigned_abs() > m;
    (8..=16).contains(&m)
        && n.max(k) <= 16
        && product.types.input.size() >= 8
        && is_plain
        && follows_lanes
        && has_gaps
}

pub(super) fn variants(
    product: &Product,
    device: &Hardware,
    required_width: Option<usize>,
) -> Variants {
    let (limits, [m, n, k]) = (&device.limits, product.sizes().map(|size| size.max(1)));
    let shuffle = limits.shuffle.ok_or("the device has no subgroup shuffles")?;
    let number = product.types.number;
    // Compilers stop unrolling a long team's loop over a full row, and the sums then leave the registers.
    let most_cols = (ROW_BYTES / number.size()).min(if m > 16 { 8 } else { 16 });
    let cols = n.div_ceil(n.div_ceil(most_cols));
    let widths = limits.subgroup_widths.iter().copied();
    let mut widths: Vec<_> =
        widths.filter(|&width| required_width.is_none_or(|required| width == required)).collect();
    widths.retain(|&width| width <= limits.max_group_size);
    // The narrowest that holds a column, then the widest of the rest.
    widths.sort_by_key(|&width| (width < m.max(k), width.abs_diff(m.max(k))));
    // PoCL 7 miscompiles a round of two depths.
    let least = if device.kind == DeviceKind::Cpu { 4 } else { 1 };
    let variant = |width: usize| {
        let tiles =
            Tiles { rows: m.clamp(least, width).next_power_of_two(), cols, sweeps: [true; 2] };
        let group_size = limits.max_group_size.min(128) / width * width;
        Box::new(Subgroup { shuffle, width, tiles, depth: k.clamp(least, tiles.rows), group_size })
            as _
    };
    match widths.is_empty() {
        true => Err("no subgroup fits in a group".into()),
        false => Ok(widths.into_iter().map(variant).collect()),
    }
}

impl Variant for Subgroup {
    fn source(&self, product: &Product, device: &Hardware) -> Source {
        let fixed = Fixed::up_to(EXACT_UP_TO, product);
        let mut source = job::source(&ENTRY, product, device, self.group_size, fixed, false);
        self.tiles.define(&mut source);
        source.define("", "TEAM_DEPTH", self.depth as i64);
        source.define("", "SHUFFLE", self.shuffle as i64);
        source.define("", "SUBGROUP_WIDTH", self.width as i64);
        source
    }

    fn groups(&self, _: &Product, count: usize) -> usize {
        count.div_ceil(self.group_size / self.tiles.rows)
    }
}

impl fmt::Display for Subgroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tiles { rows, cols, .. } = self.tiles;
        write!(f, "{rows} of {} lanes to each matrix, {cols} columns at a time", self.width)
    }
}
