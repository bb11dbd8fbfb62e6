//! How a batch of the usual count divides into tiles and steps.

use crate::plan::Hardware;
use crate::plan::blas::job::working_fraction;
use crate::plan::blas::problem::Product;
use crate::plan::blas::tensor::Tensor;
use crate::plan::blas::tensor::shape::ATOM;

pub(super) struct Work {
    /// The tiles of the busiest multiprocessor.
    pub(super) tiles: f64,
    /// The groups that it runs at once.
    pub(super) resident: f64,
    /// The steps along k of an average tile.
    pub(super) steps: f64,
    /// Those steps whose panel holds the diagonal of a symmetric or Hermitian factor.
    pub(super) diagonal_steps: f64,
    /// The fractions of a tile's rows and of its columns that lie within C.
    pub(super) filled: [f64; 2],
    /// The fraction of a tile's warps that have work within C.
    pub(super) busy: f64,
}

impl Work {
    pub(super) fn new(tensor: &Tensor, product: &Product, device: &Hardware) -> Self {
        let (shape, [m, n, k]) = (&tensor.shape, product.sizes());
        let (lens, tile) = ([m, n], shape.tile());
        let [down, across] = [0, 1].map(|axis| lens[axis].div_ceil(tile[axis]) as f64);
        let units = tensor.tiles().units(product, 1) as f64;
        let wanted = units * working_fraction(product.c.triangle.is_some(), down.min(across));
        let groups =
            (wanted * product.usual_count() as f64 / device.limits.compute_units as f64).ceil();

        // A tile on the diagonal computes only one of a rank-2k update's two terms.
        let terms = if product.is_rank_2k() { 1.0 / working_fraction(true, down) } else { 1.0 };
        let skipped = working_fraction(product.x.is_triangular(), down)
            * working_fraction(product.y.is_triangular(), across);
        let mirrored = [&product.x, &product.y].iter().position(|factor| factor.is_mirrored());
        let filled = |axis: usize, unit: usize| {
            lens[axis].next_multiple_of(unit) as f64
                / lens[axis].next_multiple_of(tile[axis]) as f64
        };
        let busy = [0, 1].map(|axis| filled(axis, shape.atoms[axis] * ATOM[axis]));
        Self {
            tiles: groups * down * across / units,
            resident: groups.min(tensor.resident as f64),
            steps: terms * skipped * k.div_ceil(shape.depth) as f64,
            diagonal_steps: mirrored.map_or(0.0, |axis| tile[axis] as f64 / shape.depth as f64),
            filled: [0, 1].map(|axis| filled(axis, 1)),
            busy: if shape.uses_wgmma { 1.0 } else { busy[0] * busy[1] },
        }
    }
}
