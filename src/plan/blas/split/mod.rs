//! The split-k path. Slices of k are one more batch axis of a product into a workspace, which any other
//! path runs. `kernels/blas/sum_slices.cl` then adds them up.

mod cut;

use std::fmt;
use std::sync::Arc;

use manymat_device::Source;

use self::cut::Cut;
pub(super) use self::cut::suits;
use super::job::{self, Fixed};
use super::problem::{MAX_INNER_AXES, Operand, PACKET_BYTES, Product};
use super::{Variant, Variants, choose};
use crate::DeviceKind;
use crate::plan::Hardware;
use crate::plan::hardware::largest_group;
use crate::plan::source::{Entry, Types, define_teams};
use crate::plan::{Path, Request};

static ENTRY: Entry = Entry::starting_early("sum_slices", "blas/sum_slices.cl");

/// The number of tilings of the slices' product that are listed for each cut.
const LISTED_TILINGS: usize = 4;
const GROUP_SIZE: usize = 256;
/// The slices that a work-item loads at once.
const SLICES_IN_FLIGHT: usize = 8;
/// The work-items that keep a multiprocessor busy with loads.
const FILLING_ITEMS: usize = 1024;
/// A batch whose partial sums would take more memory than this runs in chunks.
const MAX_WORKSPACE_BYTES: usize = 64 << 20;

/// A product with k split. As a [`Variant`], it stands for the kernel that adds up the partial sums.
pub(in crate::plan) struct Split {
    /// The product that has the slices of all items as its batch.
    pub(in crate::plan) slices: Product,
    pub(in crate::plan) tiling: Arc<dyn Variant>,
    path: Path,
    cut: Cut,
    team_size: usize,
    group_size: usize,
}

pub(super) fn variants(product: &Product, device: &Hardware, request: Request) -> Variants {
    check_can_split(product)?;
    let group_size = GROUP_SIZE.min(largest_group(&device.limits));
    let results = product.c.rows * product.c.cols * product.usual_count();
    let filling = (FILLING_ITEMS * device.limits.compute_units).div_ceil(results);
    let largest_team = if has_teams(device) { filling.min(group_size) } else { 1 };

    let mut variants = Vec::<Box<dyn Variant>>::new();
    for cut in Cut::all(product, device) {
        let slices = sliced(product, cut);
        let team_size = (cut.count / SLICES_IN_FLIGHT).clamp(1, largest_team).next_power_of_two();
        let request = Request { path: None, ..request };
        let (paths, _) = choose::preference(&slices, device, request);
        let tilings = choose::on_paths(&slices, device, request, paths);
        variants.extend(tilings.take(LISTED_TILINGS).map(|(path, tiling)| {
            Box::new(Split { slices, tiling: tiling.into(), path, cut, team_size, group_size }) as _
        }));
    }
    Ok(variants)
}

/// A CPU gains nothing from sharing a sum among work-items.
fn has_teams(device: &Hardware) -> bool {
    device.kind != DeviceKind::Cpu
}

/// Fails with the reason if no cut of k runs `product`.
fn check_can_split(product: &Product) -> Result<(), String> {
    let [m, n, k] = product.sizes();
    let results = [m, n, product.inner_count()].into_iter().fold(1, usize::saturating_mul);
    let min_bytes = results.saturating_mul(Cut::MIN.count * product.types.number.size());
    if product.types.input.is_integer() {
        Err("it does not support integers".into())
    } else if product.x.triangle.is_some() || product.y.triangle.is_some() {
        Err("a slice would lose its factor's structure".into())
    } else if product.inner_axes() == MAX_INNER_AXES {
        Err("no batch axis is left for the slices".into())
    } else if k < Cut::MIN.covered() {
        Err(format!("it takes sums of at least {} terms", Cut::MIN.covered()))
    } else if !(1..=MAX_WORKSPACE_BYTES).contains(&min_bytes) {
        Err(format!("an item's slices must take from 1 to {MAX_WORKSPACE_BYTES} bytes"))
    } else {
        Ok(())
    }
}

/// The product of each slice, with the slices as its fastest batch axis and the workspace as its C.
fn sliced(product: &Product, cut: Cut) -> Product {
    fn after<T>(first: T, mut rest: [T; MAX_INNER_AXES]) -> [T; MAX_INNER_AXES] {
        rest.rotate_right(1);
        rest[0] = first;
        rest
    }
    let slice_of = |factor: Operand| Operand {
        cols: cut.depth,
        inner_strides: after(factor.col_stride * cut.depth as isize, factor.inner_strides),
        ..factor
    };
    let (mut slices, Operand { rows, cols, .. }) = (*product, product.c);
    slices.types = Types { output: product.types.number, ..product.types };
    slices.inner_lens = after(cut.count, product.inner_lens);
    (slices.x, slices.y) = (slice_of(product.x), slice_of(product.y));
    let stride =
        |axis: usize| (rows * cols * slices.inner_lens[..axis].iter().product::<usize>()) as isize;
    slices.c = Operand {
        row_stride: (rows > 1).into(),
        col_stride: if cols > 1 { rows as isize } else { 0 },
        inner_strides: std::array::from_fn(|axis| {
            if axis < slices.inner_axes() { stride(axis) } else { 0 }
        }),
        item_stride: stride(MAX_INNER_AXES),
        alignment: PACKET_BYTES / product.types.number.size(),
        is_indirect: false,
        ..product.c
    };
    // The count needs no rounding, since the slices are not a key of the plan cache.
    Product { usual_count: product.usual_count() * cut.count, ..slices }
}

impl Split {
    /// The number of slices of `count` items.
    pub(in crate::plan) fn slice_count(&self, count: usize) -> usize {
        count * self.cut.count
    }

    /// The number of partial sums for one item.
    pub(in crate::plan) fn partials_len(&self) -> usize {
        self.slices.c.rows * self.slices.c.cols * self.cut.count
    }

    /// The fields of the kernel's `Slices` that follow its offset.
    pub(in crate::plan) fn words(&self) -> [i64; 3] {
        [self.cut.count, self.cut.depth, self.team_size].map(|word| word as i64)
    }

    /// The most items of a chunk. That is the usual count of `product`, or fewer if those would need too much workspace.
    pub(super) fn max_chunk(&self, product: &Product) -> usize {
        let step_bytes = self.partials_len() * product.types.number.size() * product.inner_count();
        let steps = product.usual_count().div_ceil(product.inner_count());
        steps.min(MAX_WORKSPACE_BYTES / step_bytes) * product.inner_count()
    }
}

impl Variant for Split {
    fn source(&self, product: &Product, device: &Hardware) -> Source {
        let mut source = job::source(&ENTRY, product, device, self.group_size, Fixed::Types, false);
        let real = product.types.number.real();
        let span = if has_teams(device) { self.group_size } else { 1 };
        define_teams(&mut source, &device.limits, span, real);
        source.local_bytes = self.group_size * real.size();
        source.define("", "HAS_TEAMS", has_teams(device).into());
        source
    }

    fn groups(&self, product: &Product, count: usize) -> usize {
        (count * product.c.rows * product.c.cols).div_ceil(self.group_size / self.team_size)
    }

    fn split(&self) -> Option<&Split> {
        Some(self)
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cut: Cut { count, depth }, path, tiling, .. } = self;
        write!(f, "{count} slices of {depth} terms, each {path}: {tiling}")
    }
}
