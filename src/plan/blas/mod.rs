//! The product engine. Every level-3 routine is one kind of problem, which several paths can run.

mod choose;
mod count;
mod item;
mod job;
mod lower;
mod packed;
mod problem;
mod size_class;
mod split;
mod stored;
mod subgroup;
mod tensor;
#[cfg(test)]
mod tests;
mod tiled;

use std::fmt;

use arrayvec::ArrayVec;
pub(super) use lower::Binding;
use manymat_device::{InstructionSet, Source, TmaLayout};
pub(super) use problem::Matrices;
pub(crate) use problem::Product;

use super::lifecycle::{self, Candidates, Family};
use super::schedule::Schedule;
use super::{Hardware, Implementation, Path, Request};
use crate::reference::batch;
use crate::{DType, Result, cpu};

/// One tiling of one path. It displays as a description of its tiles.
pub(super) trait Variant: fmt::Display + Send + Sync {
    fn source(&self, product: &Product, device: &Hardware) -> Source;
    /// The number of groups to launch for `count` items.
    fn groups(&self, product: &Product, count: usize) -> usize;
    /// The single product that the kernel is given for `count` items, if it folds the batch into N.
    fn folded(&self, _product: &Product, _count: usize) -> Option<Product> {
        None
    }
    /// The layouts of the TMA tensor maps that come first among the kernel's arguments.
    fn maps(&self, _product: &Product, _count: usize) -> Maps {
        Maps::new()
    }
    /// The slices that must be multiplied before this kernel runs, if there are any.
    fn split(&self) -> Option<&split::Split> {
        None
    }
}

/// Each entry names a factor, 0 for X or 1 for Y, and gives the layout in which TMA reads it.
pub(super) type Maps = ArrayVec<(usize, TmaLayout), MAX_MAPS>;
const MAX_MAPS: usize = 3;

/// A path's tilings, best first, or why it cannot run the problem.
type Variants = Result<Vec<Box<dyn Variant>>, String>;

const NO_TILE_FITS: &str = "no tile fits the device's local memory and groups";

fn boxed(variants: impl Iterator<Item = impl Variant + 'static>) -> Vec<Box<dyn Variant>> {
    variants.map(|variant| Box::new(variant) as _).collect()
}

impl Family for Product {
    fn dtype(&self) -> DType {
        self.types.input
    }

    fn check(&self, hardware: &Hardware, request: Request) -> Result<()> {
        request.policy.check(&hardware.limits)
    }

    fn candidates<'a>(
        &'a self,
        hardware: &'a Hardware,
        request: Request,
    ) -> Result<Candidates<'a>> {
        Ok(Box::new(choose::variants(self, hardware, request).map(move |(path, variant)| {
            lifecycle::Candidate::new(Implementation::new(path, &variant), move |schedule| {
                schedule.workspace.items_per_step = self.inner_count();
                schedule.workspace.max_chunk = variant.split().map(|split| split.max_chunk(self));
                self.lower(variant.into(), Binding::OF_CALL, &|_| Vec::new(), hardware, schedule);
                Ok(())
            })
        })))
    }

    fn host_candidates(&self, set: InstructionSet) -> Candidates<'_> {
        let (product, input) = (*self, self.types.input);
        let is_adjacent = |len: usize, stride: isize| len == 1 || stride == 1;
        let Self { x, c, .. } = self;
        let is_plain = self.operands().iter().all(|operand| operand.triangle.is_none())
            && is_adjacent(c.rows, c.row_stride)
            && (is_adjacent(x.rows, x.row_stride) || (x.col_stride == 1 && c.cols > 1));
        let cost = match self.has_indirect_operand() {
            true => cpu::product::indirect_cost(set, input, self.sizes()),
            false => cpu::product::cost(set, is_plain, input, self.sizes()),
        };
        let blockings = cost.blockings(set, input);
        lifecycle::Candidate::on_host(blockings, move |blocking, chunk| {
            let (routine, scalars, operands) = product.on_host(chunk);
            cpu::product::run(blocking, routine, scalars, &operands)
        })
    }

    fn lower_to_reference(&self, schedule: &mut Schedule) {
        let product = *self;
        schedule.on_host(move |chunk| {
            let (routine, scalars, operands) = product.on_host(chunk);
            batch::product(routine, scalars, &operands)
        });
    }

    fn why_not(&self, hardware: &Hardware, request: Request, path: Path) -> Option<String> {
        choose::why_not(self, hardware, request, path)
    }

    fn key(&self, request: Request) -> String {
        self.stored_key(request)
    }
}

impl Product {
    /// The tilings that `request` allows and that can take post-ops, best first.
    pub(super) fn variants<'a>(
        &'a self,
        hardware: &'a Hardware,
        request: Request,
    ) -> impl Iterator<Item = (Path, Box<dyn Variant>)> + 'a {
        // Post-ops find their elements by the product's own rows, columns and items.
        choose::variants(self, hardware, request)
            .filter(|(_, variant)| variant.folded(self, 1).is_none())
    }
}
