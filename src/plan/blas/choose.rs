//! Which path goes first for a problem on a device.

use super::problem::Product;
use super::{Variant, item, packed, split, subgroup, tensor};
use crate::plan::Hardware;
use crate::plan::{Implementation, Path, Policy, Request};
use crate::{Backend, DeviceKind, Error, Result};

pub(super) struct Candidate {
    pub(super) path: Path,
    /// `None` on the host.
    pub(super) variant: Option<Box<dyn Variant>>,
}

impl Candidate {
    pub(super) fn describe(&self) -> Implementation {
        let tiles = self.variant.as_ref().map(|variant| variant.to_string());
        let tiles =
            tiles.unwrap_or_else(|| "the reference, in double precision on all cores".into());
        Implementation { path: self.path, tiles }
    }
}

/// The kernel paths from the fastest expected, and the reason for that order.
fn preference(product: &Product, device: &Hardware, request: Request) -> ([Path; 7], &'static str) {
    use Path::{AlignedLarge, Generic, Item, Packed, RegisterTiled, Subgroup, Tensor};
    let is_packable = packed::suits(product, device);
    if device.kind == DeviceKind::Cpu {
        let order = [Item, AlignedLarge, RegisterTiled, Packed, Generic, Subgroup, Tensor];
        (order, "a CPU does best with one work-item and no barrier")
    } else if item::suits_gpu(product, device) {
        let order = [Item, Packed, Subgroup, AlignedLarge, RegisterTiled, Generic, Tensor];
        (order, "an interleaved batch is coalesced across matrices")
    } else if subgroup::suits(product) {
        let order = [Subgroup, Packed, RegisterTiled, AlignedLarge, Tensor, Item, Generic];
        (order, "short columns with gaps between them gain nothing from staging")
    } else if tensor::suits(product, device, request.precision, is_packable) {
        let order = match is_packable {
            true => [Tensor, Packed, AlignedLarge, RegisterTiled, Generic, Subgroup, Item],
            false => [Tensor, AlignedLarge, RegisterTiled, Packed, Generic, Subgroup, Item],
        };
        (order, "tensor cores multiply fastest")
    } else if is_packable {
        let order = [Packed, AlignedLarge, RegisterTiled, Tensor, Subgroup, Item, Generic];
        (order, "small matrices move fastest whole, many to a group")
    } else {
        let order = [AlignedLarge, RegisterTiled, Packed, Tensor, Generic, Subgroup, Item];
        (order, "large or few matrices do best in tiles, loaded as widely as alignment allows")
    }
}

/// The same with the split-k path, which stands before all others or after them.
fn order(product: &Product, device: &Hardware, request: Request) -> (Vec<Path>, &'static str) {
    let (paths, reason) = preference(product, device, request);
    match split::suits(product, device, request.policy) {
        true => {
            ([&[Path::SplitK], &paths[..]].concat(), "few long sums fill the device only in slices")
        }
        false => ([&paths[..], &[Path::SplitK]].concat(), reason),
    }
}

/// Why `request` rules `path` out, if it does.
fn exclusion(request: Request, path: Path) -> Option<String> {
    let required = match request.policy {
        Policy::Auto => path,
        Policy::Generic if matches!(path, Path::Host | Path::SplitK) => path,
        Policy::Generic => Path::Generic,
        Policy::Subgroup16 | Policy::Subgroup32 | Policy::Subgroup64 => Path::Subgroup,
    };
    match request.path {
        _ if path != required => Some(format!("the policy is {:?}", request.policy)),
        Some(asked) if asked != path => Some(format!("the {asked} path was asked for")),
        _ => None,
    }
}

/// The ways to run `product` on `path`, best first, or why there is none.
fn on_path(
    product: &Product,
    device: &Hardware,
    request: Request,
    path: Path,
) -> Result<Vec<Candidate>, String> {
    match (exclusion(request, path), device.backend, path) {
        (Some(reason), ..) => Err(reason),
        (None, Backend::Host, Path::Host) => Ok(vec![Candidate { path, variant: None }]),
        (None, Backend::Host, _) => Err("the host device runs no kernels".into()),
        _ => {
            let variants = path.variants(product, device, request)?.into_iter();
            Ok(variants.map(|variant| Candidate { path, variant: Some(variant) }).collect())
        }
    }
}

/// All that `request`'s policy and path allow, best first. A path is worked out when it is reached.
pub(super) fn candidates(
    product: &Product,
    device: &Hardware,
    request: Request,
) -> Result<impl Iterator<Item = Candidate>> {
    request.policy.check(&device.limits)?;
    let paths = [Path::Host].into_iter().chain(order(product, device, request).0);
    Ok(paths.flat_map(move |path| on_path(product, device, request, path).unwrap_or_default()))
}

/// The tilings that `request` allows and that leave k whole, best first.
pub(super) fn unsplit(
    product: &Product,
    device: &Hardware,
    request: Request,
) -> impl Iterator<Item = (Path, Box<dyn Variant>)> {
    let paths = preference(product, device, request).0.into_iter();
    let candidates =
        paths.flat_map(move |path| on_path(product, device, request, path).unwrap_or_default());
    candidates.filter_map(|candidate| Some((candidate.path, candidate.variant?)))
}

pub(super) fn pick(product: &Product, device: &Hardware, request: Request) -> Result<Candidate> {
    if let Some(candidate) = candidates(product, device, request)?.nth(request.index) {
        return Ok(candidate);
    }
    let forced = request.path.or(request.policy.subgroup_width().map(|_| Path::Subgroup));
    let refusal =
        forced.and_then(|path| Some((path, on_path(product, device, request, path).err()?)));
    let reason = match refusal {
        Some((path, reason)) => format!("the {path} path cannot run this problem: {reason}"),
        None => format!(
            "entry {} was asked for, but the list has {}",
            request.index,
            candidates(product, device, request)?.count()
        ),
    };
    Err(Error::NoImplementation { reason })
}

/// Each kernel path but `taken`, and why it was not.
pub(super) fn passed_over(
    product: &Product,
    device: &Hardware,
    request: Request,
    taken: Path,
) -> Vec<(Path, String)> {
    let (order, reason) = order(product, device, request);
    let why_not = |path| match on_path(product, device, request, path) {
        Err(refusal) => refusal,
        Ok(_) if request.index > 0 => format!("implementation {} was asked for", request.index),
        Ok(_) if path == Path::SplitK => {
            "the sums are too short or too many to gain from it".into()
        }
        Ok(_) => format!("it ranks lower, as {reason}"),
    };
    order.into_iter().filter(|&path| path != taken).map(|path| (path, why_not(path))).collect()
}
