//! The product engine: one problem under all of level 3, and the paths that run it.

mod blocked;
mod choose;
mod count;
mod item;
mod job;
mod packed;
mod problem;
mod split;
mod stored;
mod subgroup;
mod tensor;
#[cfg(test)]
mod tests;
mod tiled;

use std::fmt::{self, Write};
use std::sync::Arc;

use arrayvec::ArrayVec;
use manymat_device::{Arg, Buffer, Kernel, Source, TmaLayout};
pub(super) use problem::Matrices;
use problem::Structure;
pub(crate) use problem::{Call, Product};
pub(crate) use stored::Name;

use super::fit::fitted;
use super::schedule::launch;
use super::source::scalar_bytes;
use super::{Implementation, Path, Request};
use crate::plan::Hardware;
use crate::{Device, Queue, Result, c64};

/// One tiling of one path. It displays as its tiles.
pub(super) trait Variant: fmt::Display + Send + Sync {
    fn source(&self, product: &Product, device: &Hardware) -> Source;
    /// The groups that `count` items keep busy.
    fn groups(&self, product: &Product, count: usize) -> usize;
    /// The product and the count that the kernel is given, if they are not the call's.
    fn as_run(&self, _product: &Product, _count: usize) -> Option<(Product, usize)> {
        None
    }
    /// What the kernel takes before its other arguments.
    fn maps(&self, _product: &Product, _count: usize) -> Maps {
        Maps::new()
    }
    /// The slices that must be multiplied before this kernel runs, if there are any.
    fn split(&self) -> Option<&split::Split> {
        None
    }
}

/// For bulk copies: 0 for X or 1 for Y, and its matrices.
pub(super) type Maps = ArrayVec<(usize, TmaLayout), MAX_MAPS>;
const MAX_MAPS: usize = 3;

/// A path's tilings, best first, or why it cannot run the problem.
type Variants = Result<Vec<Box<dyn Variant>>, String>;

/// Puts variants in order of their cost.
fn ranked<V: Variant + 'static>(mut costed: Vec<(f64, V)>) -> Vec<Box<dyn Variant>> {
    costed.sort_by(|a, b| a.0.total_cmp(&b.0));
    costed.into_iter().map(|(_, variant)| Box::new(variant) as _).collect()
}

/// A product's chosen implementation, compiled.
pub(crate) struct Prepared {
    pub(crate) implementation: Implementation,
    /// `None` on the host.
    pub(crate) kernel: Option<ProductKernel>,
    pub(crate) workspace_bytes: usize,
}

pub(crate) struct ProductKernel {
    variant: Box<dyn Variant>,
    kernel: Kernel,
    /// That of the slices, if k is split.
    first: Option<Kernel>,
}

impl Product {
    /// The implementations that `request`'s policy and path allow, best first.
    pub(crate) fn implementations(
        &self,
        device: &Device,
        request: Request,
    ) -> Result<Vec<Implementation>> {
        Ok(choose::candidates(self, device.hardware(), request)?
            .map(|candidate| candidate.describe())
            .collect())
    }

    /// The implementation that `request` picks, from the device's cache if it is there.
    pub(crate) fn prepare(&self, device: &Device, request: Request) -> Result<Arc<Prepared>> {
        device.plans.products.get_or_make(&(*self, request), || {
            let compile = |info: &Hardware| {
                let candidate = choose::pick(self, info, request)?;
                let implementation = candidate.describe();
                let split = candidate.variant.as_ref().and_then(|variant| variant.split());
                let workspace_bytes = split.map_or(0, |split| split.workspace_bytes(self));
                let compile = |variant| ProductKernel::new(variant, self, device, info);
                let kernel = candidate.variant.map(compile).transpose()?;
                Ok(Arc::new(Prepared { implementation, kernel, workspace_bytes }))
            };
            fitted(device.hardware(), request, compile, |prepared| {
                prepared.kernel.as_ref().is_some_and(ProductKernel::spills)
            })
        })
    }

    /// For an operator to launch: the tilings that `request`'s policy and path allow, best first.
    pub(super) fn variants<'a>(
        &'a self,
        device: &'a Hardware,
        request: Request,
    ) -> Result<impl Iterator<Item = (Path, Box<dyn Variant>)> + 'a> {
        let candidates = choose::candidates(self, device, request)?;
        let variants =
            candidates.filter_map(|candidate| Some((candidate.path, candidate.variant?)));
        // Post-ops find their elements by the product's own rows, columns and items.
        Ok(variants.filter(|(_, variant)| variant.as_run(self, 1).is_none()))
    }

    /// The kernel's job for `count` items, and which of its words are the offsets of X, Y and C.
    pub(super) fn job_words(&self, count: usize) -> (Vec<i64>, [usize; 3]) {
        job::Job::words(self, count)
    }

    /// Launches a kernel that takes `leading` and then `PRODUCT_PARAMETERS`.
    fn enqueue(
        &self,
        queue: &Queue,
        (kernel, variant): (&Kernel, &dyn Variant),
        leading: &[Arg<'_>],
        call: &Call<'_>,
        scalars: [c64; 2],
    ) -> Result<()> {
        let as_run = variant.as_run(self, call.count);
        let (product, count) =
            as_run.as_ref().map_or((self, call.count), |(own, count)| (own, *count));
        let job = job::Job::new(product, &Call { count, ..*call });
        let [alpha, beta] = scalars.map(|scalar| scalar_bytes(self.types.number, scalar));
        let [x, y, c] = call.memory;
        let usual = [
            Arg::Value(bytemuck::bytes_of(&job)),
            Arg::Value(&alpha),
            Arg::Value(&beta),
            Arg::Read(x),
            Arg::Read(y),
            Arg::Write(c),
        ];
        let mut maps = ArrayVec::<_, MAX_MAPS>::new();
        for (factor, boxes) in variant.maps(product, count) {
            maps.push(call.memory[factor].map(call.offsets[factor], &boxes)?);
        }
        let maps = maps.iter().map(|map| Arg::Value(map));
        let args: ArrayVec<_, { Arg::MAX_COUNT }> =
            leading.iter().copied().chain(maps).chain(usual).collect();
        launch(queue, kernel, variant.groups(product, count), &args)
    }

    /// The problem and the implementation taken.
    pub(crate) fn heading(&self, device: &Hardware, taken: &Implementation) -> String {
        format!("{self}, for batches of about {}, on {device}\n{taken}", self.usual_count())
    }

    /// The heading, and a line for each path that was not taken.
    pub(crate) fn explain(
        &self,
        device: &Hardware,
        request: Request,
        taken: &Implementation,
    ) -> String {
        let mut text = self.heading(device, taken);
        for (path, reason) in choose::passed_over(self, device, request, taken.path) {
            // Writing to a string cannot fail.
            let _ = write!(text, "\n  not {path}: {reason}");
        }
        text
    }
}

impl ProductKernel {
    fn new(
        variant: Box<dyn Variant>,
        product: &Product,
        device: &Device,
        info: &Hardware,
    ) -> Result<Self> {
        let first = variant.split().map(|split| split.tiling.source(&split.slices, info));
        let first = first.map(|source| device.raw.kernel(&source)).transpose()?;
        Ok(Self { kernel: device.raw.kernel(&variant.source(product, info))?, variant, first })
    }

    fn spills(&self) -> bool {
        self.first.iter().chain([&self.kernel]).any(Kernel::spills)
    }

    /// Runs `product`, for which this was prepared, on the matrices of `call`. Without a `workspace` of
    /// [`Prepared::workspace_bytes`], it takes any that it needs from the pool.
    pub(crate) fn launch(
        &self,
        queue: &Queue,
        product: &Product,
        call: &Call<'_>,
        scalars @ [alpha, _]: [c64; 2],
        workspace: Option<&Buffer>,
    ) -> Result<()> {
        let (Some(split), Some(first)) = (self.variant.split(), &self.first) else {
            return product.enqueue(queue, (&self.kernel, &*self.variant), &[], call, scalars);
        };
        let workspace = match workspace {
            Some(given) => given,
            None => &crate::runtime::workspace::allocate(queue, split.workspace_bytes(product))?,
        };
        let [count, depth, team_size] = split.words();
        let words = [0, count, depth, team_size];
        let leading = [Arg::Value(bytemuck::bytes_of(&words)), Arg::Read(workspace)];
        let weight = if product.mirror == Structure::Hermitian { alpha } else { c64::ONE };
        split.turns(product, call).try_for_each(|turn| {
            let slices = split.slices_of(&turn, workspace);
            split.slices.enqueue(
                queue,
                (first, &*split.tiling),
                &[],
                &slices,
                [weight, c64::ZERO],
            )?;
            product.enqueue(queue, (&self.kernel, split), &leading, &turn, scalars)
        })
    }
}

impl Path {
    fn variants(self, product: &Product, device: &Hardware, request: Request) -> Variants {
        match self {
            Self::Host => Err("it is only for the host device".into()),
            Self::Generic => Ok(vec![Box::new(tiled::Tiled::generic(product, device))]),
            Self::Item => item::variants(product, device),
            Self::Packed => packed::variants(product, device),
            Self::Subgroup => subgroup::variants(product, device, request.policy.subgroup_width()),
            Self::RegisterTiled => tiled::variants(product, device, tiled::Loads::Elements),
            Self::AlignedLarge => tiled::variants(product, device, tiled::Loads::Packets),
            Self::Tensor => tensor::variants(product, device, request.precision),
            Self::SplitK => split::variants(product, device, request),
            _ => Err("it is only for operators".into()),
        }
    }
}
