//! Whether to split k into slices, and into how many.

use super::MAX_WORKSPACE_BYTES;
use crate::plan::blas::problem::Product;
use crate::plan::search::distinct;
use crate::plan::{Hardware, Request};
use crate::{DeviceKind, Policy};

/// Slices start at multiples of this, which is a whole number of packets in every type.
const GRAIN: usize = 8;
/// A slice whose depth is a multiple of this needs no bounds checks, which is worth as many leftover terms.
const PANEL_DEPTH: usize = 64;
/// The most slice counts to try in the search for one that leaves few terms over.
const COUNTS_TRIED: usize = 256;
/// The rows and columns of a tile that is large enough to be efficient.
const TILE: [usize; 2] = [128, 64];
/// The rows of X and Y that each multiprocessor must be streaming to saturate global memory.
const FILLING_ROWS: usize = 384;
/// A shorter slice spends most of its time in its prologue and epilogue.
const MIN_SLICE_DEPTH: usize = 128;
/// With a smaller k, an unsplit product is done before a second kernel could start. The first value is
/// for the generic path, and the second for the others.
const MIN_SPLIT_DEPTHS: [usize; 2] = [512, 2048];
/// The first of those also applies if a size class has been given a tile no larger than this.
const MAX_SMALL_TILE: u8 = 32;
/// The bytes of factors that a slice must read for each byte of its partial results, since those are
/// written and then read again.
const MIN_INPUT_PER_OUTPUT: usize = 8;
/// Up to these sizes of C, on a GPU and on a CPU, the best paths hold a whole product at once.
const WHOLE_SIDES: [usize; 2] = [16, 64];
/// The depth of a slice that those paths can hold.
const WHOLE_DEPTH: usize = 256;

/// A split of k into equal slices. The kernel that sums the slices also adds the leftover terms.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Cut {
    pub(super) count: usize,
    pub(super) depth: usize,
}

/// Whether splitting should beat the other paths.
pub(in crate::plan::blas) fn suits(product: &Product, device: &Hardware, request: Request) -> bool {
    let is_small = request.class_side.is_some_and(|side| side <= MAX_SMALL_TILE);
    product.sizes()[2]
        >= MIN_SPLIT_DEPTHS[usize::from(request.policy != Policy::Generic && !is_small)]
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
    let results =
        m.saturating_mul(n).saturating_mul(MIN_INPUT_PER_OUTPUT * product.types.number.size());
    filling.min(k / MIN_SLICE_DEPTH).min(x.saturating_add(y) / results)
}

impl Cut {
    pub(super) const MIN: Self = Self { count: 2, depth: GRAIN };

    /// The splits to try, best first. The product must be one that the split-k path can run.
    pub(super) fn all(product: &Product, device: &Hardware) -> Vec<Self> {
        let [m, n, k] = product.sizes();
        let is_whole = m.max(n) <= WHOLE_SIDES[usize::from(device.kind == DeviceKind::Cpu)];
        let min_count = if is_whole { k / WHOLE_DEPTH } else { 0 };
        let best = useful_slices(product, device).max(min_count);
        let slice_bytes = m * n * product.inner_count() * product.types.number.size();
        let max_count = (MAX_WORKSPACE_BYTES / slice_bytes).min(k / GRAIN);
        let counts = [best, best / 2, 2 * best.max(Self::MIN.count)];
        distinct(counts.map(|count| Self::of(k, count.clamp(Self::MIN.count, max_count))))
    }

    /// A split into `max_count` slices, or up to a quarter fewer if that leaves fewer terms over.
    fn of(k: usize, max_count: usize) -> Self {
        let cuts =
            (max_count - max_count / 4..=max_count).rev().take(COUNTS_TRIED).flat_map(|count| {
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
