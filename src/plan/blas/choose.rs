//! The order in which the paths of a product are tried on a device.

use super::problem::Product;
use super::{Variant, Variants, item, packed, size_class, split, subgroup, tensor, tiled};
use crate::DeviceKind;
use crate::plan::{Hardware, Path, Policy, Request};

const HAVE_SIZE_CLASSES: [Path; 3] = [Path::Tensor, Path::RegisterTiled, Path::SplitK];

/// The paths that leave k whole, with the one that is expected to be fastest first, and the reason for that order.
pub(super) fn preference(
    product: &Product,
    device: &Hardware,
    request: Request,
) -> ([Path; 7], &'static str) {
    use Path::{AlignedLarge, Generic, Item, Packed, RegisterTiled, Subgroup, Tensor};
    let is_packable = packed::suits(product, device);
    if request.policy == Policy::SizeClass {
        let order = match tensor::is_fast(product, device, request.precision) {
            true => [Tensor, RegisterTiled, Generic, AlignedLarge, Packed, Subgroup, Item],
            false => [RegisterTiled, Generic, Tensor, AlignedLarge, Packed, Subgroup, Item],
        };
        (order, "tensor cores are the fastest where they suit the type")
    } else if device.kind == DeviceKind::Cpu {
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
        (order, "tensor cores are the fastest at this much arithmetic")
    } else if is_packable {
        let order = [Packed, AlignedLarge, RegisterTiled, Tensor, Subgroup, Item, Generic];
        (order, "small matrices load fastest when each group stages many whole ones")
    } else {
        let order = [AlignedLarge, RegisterTiled, Packed, Tensor, Generic, Subgroup, Item];
        (order, "large or few matrices do best in tiles, loaded as widely as alignment allows")
    }
}

/// The same with the split-k path, which comes either first or last.
fn order(product: &Product, device: &Hardware, request: Request) -> (Vec<Path>, &'static str) {
    let (paths, reason) = preference(product, device, request);
    if split::suits(product, device, request) {
        let reason = "a few long sums occupy the whole device only if they are split";
        return ([&[Path::SplitK], &paths[..]].concat(), reason);
    }
    ([&paths[..], &[Path::SplitK]].concat(), reason)
}

/// The tilings of `product` on `path`, best first, or the reason why there is none.
fn on_path(product: &Product, device: &Hardware, request: Request, path: Path) -> Variants {
    let required = match request.policy {
        Policy::Auto => path,
        Policy::SizeClass if HAVE_SIZE_CLASSES.contains(&path) => path,
        Policy::Generic if path == Path::SplitK => path,
        Policy::Generic | Policy::SizeClass => Path::Generic,
        Policy::Subgroup16 | Policy::Subgroup32 | Policy::Subgroup64 => Path::Subgroup,
    };
    if path != required {
        return Err(format!("the policy is {:?}", request.policy));
    }
    if let Some(asked) = request.path.filter(|&asked| asked != path) {
        return Err(format!("the {asked} path was asked for"));
    }
    let sides = || size_class::tile_sides(product, request);
    match path {
        Path::Tensor if request.policy == Policy::SizeClass => {
            tensor::class_variants(product, device, request.precision, &sides())
        }
        Path::RegisterTiled if request.policy == Policy::SizeClass => {
            tiled::class_variants(product, device, &sides())
        }
        Path::Generic => Ok(vec![Box::new(tiled::Tiled::generic(product, device))]),
        Path::Item => item::variants(product, device),
        Path::Packed => packed::variants(product, device),
        Path::Subgroup => subgroup::variants(product, device, request.policy.subgroup_width()),
        Path::RegisterTiled => tiled::variants(product, device, tiled::Loads::Elements),
        Path::AlignedLarge => tiled::variants(product, device, tiled::Loads::Packets),
        Path::Tensor => tensor::variants(product, device, request.precision),
        Path::SplitK => split::variants(product, device, request),
        _ => Err("products have no such path".into()),
    }
}

/// The tilings of `paths` in order. Each path is worked out only when it is reached.
pub(super) fn on_paths(
    product: &Product,
    device: &Hardware,
    request: Request,
    paths: impl IntoIterator<Item = Path>,
) -> impl Iterator<Item = (Path, Box<dyn Variant>)> {
    paths.into_iter().flat_map(move |path| {
        let variants = on_path(product, device, request, path).unwrap_or_default();
        variants.into_iter().map(move |variant| (path, variant))
    })
}

/// All tilings that `request`'s policy and path allow, best first.
pub(super) fn variants(
    product: &Product,
    device: &Hardware,
    request: Request,
) -> impl Iterator<Item = (Path, Box<dyn Variant>)> {
    on_paths(product, device, request, order(product, device, request).0)
}

/// Why `path` was not taken, if it is one of the products' paths.
pub(super) fn why_not(
    product: &Product,
    device: &Hardware,
    request: Request,
    path: Path,
) -> Option<String> {
    let (order, reason) = order(product, device, request);
    order.contains(&path).then(|| match on_path(product, device, request, path) {
        Err(refusal) => refusal,
        Ok(_) if request.index > 0 => format!("implementation {} was asked for", request.index),
        Ok(_) if path == Path::SplitK => {
            "the sums are too short or too many to gain from it".into()
        }
        Ok(_) => format!("it ranks lower, because {reason}"),
    })
}
