//! The subgroup path: tilings for `kernels/blas/subgroup.cl`.

use std::fmt;

use manymat_device::{Shuffle, Source};

use super::job::{self, Fixed, Tiles};
use super::problem::Product;
use super::{Variant, Variants, boxed};
use crate::DeviceKind;
use crate::plan::Hardware;
use crate::plan::source::Entry;

static ENTRY: Entry = Entry::new("subgroup_product", "blas/subgroup.cl");

/// Up to this size, a kernel is compiled for the exact problem.
const EXACT_UP_TO: usize = 64;
/// The most bytes in a lane's row of accumulators. The lane also holds as many bytes of Y.
const ROW_BYTES: usize = 128;

struct Subgroup {
    shuffle: Shuffle,
    width: usize,
    /// A tile has one row for each lane of a team.
    tiles: Tiles,
    depth: usize,
    group_size: usize,
}

/// Whether this path should beat the packed path. Gaps between C's columns stop the packed path from moving
/// whole packets. Here a few lanes with wide elements fill a sector, and there is no barrier.
pub(super) fn suits(product: &Product) -> bool {
    let ([m, n, k], Product { x, y, c, .. }) = (product.sizes(), product);
    let is_plain =
        product.operands().iter().all(|operand| operand.triangle.is_none() && !operand.is_shared());
    let follows_lanes = x.row_stride == 1 && y.col_stride == 1 && c.row_stride == 1;
    let has_gaps = c.col_stride.unsigned_abs() > m;
    let is_small = (8..=16).contains(&m) && n.max(k) <= 16;
    is_small && product.types.input.size() >= 8 && is_plain && follows_lanes && has_gaps
}

pub(super) fn variants(
    product: &Product,
    device: &Hardware,
    required_width: Option<usize>,
) -> Variants {
    let (limits, [m, n, k]) = (&device.limits, product.sizes().map(|size| size.max(1)));
    let shuffle = limits.shuffle.ok_or("the device has no subgroup shuffles")?;
    let number = product.types.number;
    // In a large team, compilers stop unrolling the loop over a full row, and the accumulators then spill.
    let max_cols = (ROW_BYTES / number.size()).min(if m > 16 { 8 } else { 16 });
    let cols = n.div_ceil(n.div_ceil(max_cols));
    let mut widths = limits.subgroup_widths.to_vec();
    widths.retain(|&width| required_width.is_none_or(|required| width == required));
    widths.retain(|&width| width <= limits.max_group_size);
    if widths.is_empty() {
        return Err("the device's groups are smaller than its subgroups".into());
    }
    // Prefer the narrowest width that holds a column, and then the widest of those that do not.
    widths.sort_by_key(|&width| (width < m.max(k), width.abs_diff(m.max(k))));
    // PoCL 7 miscompiles the loop if it covers two values of k at a time.
    let min_len = if device.kind == DeviceKind::Cpu { 4 } else { 1 };
    Ok(boxed(widths.into_iter().map(|width| {
        let tiles =
            Tiles { rows: m.clamp(min_len, width).next_power_of_two(), cols, sweeps: [true; 2] };
        let group_size = limits.max_group_size.min(128) / width * width;
        let depth = k.clamp(min_len, tiles.rows);
        Subgroup { shuffle, width, tiles, depth, group_size }
    })))
}

impl Variant for Subgroup {
    fn source(&self, product: &Product, device: &Hardware) -> Source {
        let fixed = Fixed::up_to(EXACT_UP_TO, product);
        let mut source = job::source(&ENTRY, product, device, self.group_size, fixed, false);
        self.tiles.define(&mut source);
        source.define("", "TEAM_DEPTH", self.depth as i64);
        source.define("", "SHUFFLE", self.shuffle as i64);
        source.define("", "SUBGROUP_WIDTH", self.width as i64);
        source.shuffle_width = self.width;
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
