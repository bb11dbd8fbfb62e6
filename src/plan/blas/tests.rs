//! The planner against made-up devices, and its CUDA kernels against NVRTC.

#[path = "../../../scripts/fitting/products.rs"]
mod fitting;

use itertools::{Itertools, iproduct};
use manymat_device::Source;

use super::{Matrices, Product, Variant, choose};
use crate::plan::Hardware;
use crate::plan::made_up::{amd, compile_with_nvrtc, cpu, gpu, h100, intel, nvidia, phone};
use crate::plan::{Family, Implementation, Path, Policy, Request};
use crate::problem::blas::{Level3, Symmetry};
use crate::view::Axis;
use crate::{DType, Diag, Error, Result, Side, Uplo};

pub(super) const TYPES: [DType; 6] =
    [DType::F32, DType::F64, DType::C32, DType::C64, DType::F16, DType::BF16];
pub(super) const ROUTINES: [Level3; 7] = [
    Level3::Gemm,
    Level3::Symm(Symmetry::Hermitian, Side::Right, Uplo::Upper),
    Level3::Trmm(Side::Right, Uplo::Lower, Diag::NonUnit),
    Level3::TrmmInPlace(Side::Left, Uplo::Lower, Diag::Unit),
    Level3::RankK(Symmetry::Hermitian, Uplo::Lower),
    Level3::Rank2k(Symmetry::Hermitian, Uplo::Upper),
    Level3::Rank2k(Symmetry::Symmetric, Uplo::Lower),
];

/// `routine` on n×n matrices with these batch, row and column strides.
fn strided(routine: Level3, dtype: DType, n: usize, offset: usize, strides: [usize; 3]) -> Product {
    let [item, row, col] = strides.map(|stride| stride as isize);
    let axes = [Axis::new(n, row), Axis::new(n, col)];
    let matrices = Matrices { dtype, offset, axes, conjugate: false, is_indirect: false };
    Product::of(routine, [matrices; 3], &[Axis { len: 0, strides: [item; 3] }])
}

pub(super) fn dense(routine: Level3, dtype: DType, n: usize) -> Product {
    strided(routine, dtype, n, 0, [n * n, 1, n])
}

pub(super) fn on(path: Path) -> Request {
    Request { path: Some(path), ..Request::default() }
}

pub(super) fn chosen(
    product: &Product,
    device: &Hardware,
    request: Request,
) -> Result<Implementation> {
    Ok((product as &dyn Family).choose(device, request)?.implementation)
}

/// The best tiling that `request` allows.
pub(super) fn pick(product: &Product, device: &Hardware, request: Request) -> Box<dyn Variant> {
    choose::variants(product, device, request).next().unwrap().1
}

/// The kernel of that tiling, with a name for messages.
pub(super) fn named_source(
    product: &Product,
    device: &Hardware,
    request: Request,
) -> (String, Source) {
    let variant = pick(product, device, request);
    (format!("{product}, {variant}"), variant.source(product, device))
}

fn best(product: &Product, device: &Hardware) -> Path {
    chosen(product, device, Request::default()).unwrap().path()
}

#[test]
fn each_path_is_taken_where_it_should_win() {
    let (gemm, hopper) = (|n| dense(Level3::Gemm, DType::F32, n), nvidia(90));
    for (product, path) in [
        (gemm(8), Path::Packed),
        (gemm(48), Path::Packed),
        (gemm(512), Path::AlignedLarge),
        (gemm(511), Path::RegisterTiled),
        (strided(Level3::Gemm, DType::F32, 512, 1, [512 * 512, 1, 512]), Path::RegisterTiled),
        (strided(Level3::Gemm, DType::F32, 4, 0, [1, 1000, 4000]), Path::Item),
        (strided(Level3::Gemm, DType::F64, 13, 0, [182, 1, 14]), Path::Subgroup),
    ] {
        assert_eq!(best(&product, &hopper), path, "{product}");
    }
    assert_eq!(best(&gemm(64), &phone()), Path::AlignedLarge);
    assert_eq!(best(&gemm(8), &cpu()), Path::Item);
}

/// `count` dense gemms of these sizes.
pub(super) fn gemms(dtype: DType, [m, n, k]: [usize; 3], count: usize) -> Product {
    let shapes = [[m, k], [k, n], [m, n]];
    let matrices = shapes.map(|[rows, cols]| Matrices {
        dtype,
        offset: 0,
        axes: [Axis::new(rows, 1), Axis::new(cols, rows as isize)],
        conjugate: false,
        is_indirect: false,
    });
    let strides = shapes.map(|[rows, cols]| (rows * cols) as isize);
    Product::of(Level3::Gemm, matrices, &[Axis { len: count, strides }])
}

#[test]
fn few_products_fill_the_device() {
    let hopper = nvidia(90);
    let problems = [
        ([256; 3], 1),
        ([96; 3], 10),
        ([8; 3], 1000),
        ([20_000, 16, 16], 1),
        ([16, 20_000, 16], 1),
        ([32, 32, 1_000_000], 1),
        ([1000, 1, 50_000], 1),
        ([4, 4, 100_000], 10),
    ];
    for (dtype, (sizes, count)) in iproduct!([DType::F32, DType::C32], problems) {
        let product = gemms(dtype, sizes, count);
        let variant = pick(&product, &hopper, Request::default());
        let groups = match variant.split() {
            Some(split) => split.tiling.groups(&split.slices, split.slice_count(count)),
            None => variant.groups(&product, count),
        };
        assert!(2 * groups >= hopper.limits.compute_units, "{count} of {product}: {variant}");
    }
}

#[test]
fn k_is_split_only_for_few_deep_products() {
    let is_split =
        |sizes, count| best(&gemms(DType::F32, sizes, count), &nvidia(90)) == Path::SplitK;
    assert!(is_split([32, 32, 1_000_000], 1) && is_split([32, 32, 8192], 100));
    assert!(!is_split([32, 32, 512], 1) && !is_split([32, 32, 8192], 10_000));
    assert!(!is_split([512, 512, 1024], 1) && !is_split([4096, 4096, 1 << 20], 1));
}

#[test]
fn small_calls_share_a_handful_of_kernels() {
    let (hopper, request) = (nvidia(90), Request { policy: Policy::Generic, ..Request::default() });
    let depths = [1, 2, 7, 8, 9, 33, 100, 1000, 5000, 40_000];
    let sources = iproduct!(1..=10, 1..=10, depths).flat_map(|(m, n, k)| {
        let product = gemms(DType::F32, [m, n, k], m);
        let variant = pick(&product, &hopper, request);
        let first = variant.split().map(|split| split.tiling.source(&split.slices, &hopper));
        first.into_iter().chain([variant.source(&product, &hopper)])
    });
    assert_eq!(sources.unique().count(), 3);
}

#[test]
fn every_implementation_keeps_within_the_device() {
    for device in [h100(), nvidia(75), amd(), intel(), phone(), cpu(), gpu(16, 1, None, &[])] {
        let routines = ROUTINES.into_iter().zip(TYPES.into_iter().cycle());
        for ((routine, dtype), n) in iproduct!(routines, [0, 1, 3, 16, 33, 100, 512, 1 << 20]) {
            let product = dense(routine, dtype, n);
            let variants = choose::variants(&product, &device, Request::default()).collect_vec();
            assert!(!variants.is_empty(), "{product} on {:?}", device.limits);
            for source in variants.iter().map(|(_, variant)| variant.source(&product, &device)) {
                let fits = (1..=device.limits.max_group_size).contains(&source.group_size)
                    && source.local_bytes <= device.limits.local_memory;
                assert!(fits, "{} for {product} on {:?}", source.entry, device.limits);
            }
        }
    }
}

#[test]
fn a_subgroup_policy_gets_its_width_or_an_error_that_names_the_others() {
    let product = dense(Level3::Gemm, DType::F32, 20);
    let choose =
        |device, policy| chosen(&product, &device, Request { policy, ..Request::default() });
    let tiles = |device, policy| choose(device, policy).unwrap().to_string();
    assert!(tiles(amd(), Policy::Subgroup64).starts_with("subgroup: 32 of 64 lanes"));
    assert!(tiles(intel(), Policy::Subgroup16).starts_with("subgroup: 16 of 16 lanes"));
    let lacks = |requested, available| Some(Error::SubgroupWidth { requested, available });
    assert_eq!(choose(amd(), Policy::Subgroup32).err(), lacks(32, vec![64]));
    assert_eq!(choose(phone(), Policy::Subgroup16).err(), lacks(16, vec![]));
}

#[test]
fn large_sizes_share_kernels() {
    let source = |n| {
        named_source(&dense(Level3::Gemm, DType::F32, n), &nvidia(90), Request::default()).1.text()
    };
    let kernels = (300..700).map(source).unique().count();
    assert!(source(1024) == source(2048) && source(1023) == source(2047));
    assert!(kernels <= 40, "{kernels} kernels for 400 sizes");
}

#[test]
#[ignore = "needs NVRTC on the library path"]
fn nvrtc_compiles_every_kernel_family() {
    use Path::{AlignedLarge, Generic, Item, Packed, RegisterTiled, SplitK, Subgroup};
    let mut cases = Vec::new();
    // Each path with each routine, cycling through the types.
    let small = [(Generic, 8), (Item, 3), (Packed, 9), (Packed, 32), (Subgroup, 8)];
    let sizes = small.into_iter().chain([(RegisterTiled, 255), (AlignedLarge, 512)]);
    for (((path, n), routine), dtype) in iproduct!(sizes, ROUTINES).zip(TYPES.into_iter().cycle()) {
        cases.push((dense(routine, dtype, n), on(path)));
    }
    // A shared factor, which gives tiles that span items, and double buffering.
    for dtype in TYPES {
        let mut product = dense(Level3::Gemm, dtype, 29);
        product.x.item_stride = 0;
        cases.push((product, Request::default()));
    }
    // Half precision, including columns of whole packets with each remainder of the unrolled loop along k.
    let short_passes = [[16, 8, 45], [16, 16, 14], [16, 8, 67]];
    let halves = [6, 12, 20, 24].map(|n| [n; 3]).into_iter().chain(short_passes);
    for (dtype, sizes) in iproduct!([DType::F16, DType::BF16], halves) {
        cases.push((gemms(dtype, sizes, 1 << 18), Request::default()));
    }
    // The generic path's plain kernels, few products in deep panels, and the sum of slices.
    let few = [(Generic, 8), (Generic, 64), (RegisterTiled, 255), (SplitK, 9999)];
    for (dtype, (path, k)) in iproduct!([DType::BF16, DType::C64], few) {
        cases.push((gemms(dtype, [99, 99, k], 1), on(path)));
    }
    compile_with_nvrtc(|device| {
        cases.iter().map(|(product, request)| named_source(product, device, *request)).collect()
    });
}

#[test]
fn short_products_of_unusual_sizes_share_the_kernels_of_their_size_classes() {
    let (device, request) = (h100(), Request { policy: Policy::SizeClass, ..Request::default() });
    let product = |n| dense(Level3::Gemm, DType::F32, n);
    let sources = (13..52).step_by(2).map(|n| named_source(&product(n), &device, request).1);
    assert!(sources.unique().count() <= 4);

    let suits = |(n, count)| product(n).suits_size_class(count, &device);
    let calls = [(13, 4000), (13, 4_000_000), (7, 4000), (24, 4000)];
    assert_eq!(calls.map(suits), [true, false, false, false]);
}
