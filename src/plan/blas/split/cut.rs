//! Whether to cut k into slices, and into how many.

use super::MAX_WORKSPACE_BYTES;
use crate::plan::Hardware;
use crate::plan::blas::problem::Product;
use crate::plan::search::distinct;
use crate::{DeviceKind, Policy};

/// Slices start at multiples of this, which is whole packets in every type.
const GRAIN: usize = 8;
/// Slices of whole panels need no checks at their ends, which is worth this many terms left over.
const PANEL_DEPTH: usize = 64;
/// Enough for one of them to leave few terms over.
const COUNTS_TRIED: usize = 256;
/// The results of a tile that is large enough to be efficient, down and across.
const TILE: [usize; 2] = [128, 64];
/// The rows of X and Y that a multiprocessor must be streaming to keep memory busy.
const FILLING_ROWS: usize = 384;
/// A shorter slice spends its time starting and storing.
const SHORTEST_SLICE: usize = 128;
/// A shorter sum ends before a second kernel could start: on the generic path, and on the others.
const SHORTEST_SUMS: [usize; 2] = [512, 2048];
/// The bytes of factors that a slice must take for each byte of its results, which are written and read again.
const MIN_SHRINKING: usize = 8;
/// The sides up to which the best paths hold a whole product at once, on a GPU and on a CPU.
const WHOLE_SIDES: [usize; 2] = [16, 64];
/// The depth of those products.
const WHOLE_DEPTH: usize = 256;

/// Equal slices. The kernel that sums them adds the terms that are left over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Cut {
    pub(super) count: usize,
    pub(super) depth: usize,
}

/// Whether splitting should beat the other paths.
pub(in crate::plan::blas) fn suits(product: &Product, device: &Hardware, policy: Policy) -> bool {
    product.sizes()[2] >= SHORTEST_SUMS[usize::from(policy != Policy::Generic)]
        && useful_slices(product, device) > Cut::MIN.count
}

/// The slices of each product that keep all multiprocessors busy, or fewer if those would be too short.
fn useful_slices(product: &Product, device: &Hardware) -> usize {
    let [m, n, k] = product.sizes().map(|size| size.max(1));
    let [long, short] = [m.max(n), m.min(n)];
    let tiles = long.div_ceil(TILE[0]).saturating_mul(short.div_ceil(TILE[1]));
    let per_unit = FILLING_ROWS / (long.min(TILE[0]) + short.min(TILE[1]));
    let filling =
        device.limits.compute_units * per_unit / tiles.saturating_mul(product.usual_count());
    let [x, y, _] = product.bytes_per_item();
    let results = m.saturating_mul(n).saturating_mul(MIN_SHRINKING * product.types.number.size());
    filling.min(k / SHORTEST_SLICE).min(x.saturating_add(y) / results)
}

impl Cut {
    pub(super) const MIN: Self = Self { count: 2, depth: GRAIN };

    /// Best first, for a product that the path takes.
    pub(super) fn all(product: &Product, device: &Hardware) -> Vec<Self> {
        let [m, n, k] = product.sizes();
        let is_whole = m.max(n) <= WHOLE_SIDES[usize::from(device.kind == DeviceKind::Cpu)];
        let least = if is_whole { k / WHOLE_DEPTH } else { 0 };
        let best = useful_slices(product, device).max(least);
        let slice_bytes = m * n * product.inner_count() * product.types.number.size();
        let most = (MAX_WORKSPACE_BYTES / slice_bytes).min(k / GRAIN);
        let counts = [best, best / 2, 2 * best.max(Self::MIN.count)];
        distinct(counts.map(|count| Self::of(k, count.clamp(Self::MIN.count, most))))
    }

    /// `most` slices, or up to a quarter fewer if that leaves fewer terms over.
    fn of(k: usize, most: usize) -> Self {
        let cuts = (most - most / 4..=most).rev().take(COUNTS_TRIED).flat_map(|count| {
            [PANEL_DEPTH, GRAIN]
                .map(|multiple| Self { count, depth: k / count / multiple * multiple })
        });
        let waste = |cut: &Self| {
            k - cut.covered() + if cut.depth.is_multiple_of(PANEL_DEPTH) { 0 } else { PANEL_DEPTH }
        };
        cuts.filter(|cut| cut.depth > 0).min_by_key(waste).unwrap_or(Self::MIN)
    }

    pub(super) fn covered(self) -> usize {
        self.count * self.depth
    }
}
