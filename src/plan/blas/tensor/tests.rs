//! The tensor path on made-up devices, and its kernels against NVRTC.

use itertools::iproduct;
use manymat_device::nvrtc;

use super::shape::uses_l1;
use crate::plan::Hardware;
use crate::plan::blas::Product;
use crate::plan::blas::tests::{ROUTINES, TYPES, chosen, dense, gemms, named_source, on};
use crate::plan::made_up::{amd, compile_with_nvrtc, h100, nvidia};
use crate::plan::source::Types;
use crate::plan::{Path, Request};
use crate::problem::blas::Level3;
use crate::{Backend, DType, Diag, Precision, Side, Uplo};

const MANY: usize = 1 << 20;

fn best(product: &Product, device: &Hardware, precision: Precision) -> String {
    chosen(product, device, Request { precision, ..Request::default() }).unwrap().to_string()
}

#[test]
fn each_instruction_is_taken_only_where_it_exists_and_is_fast() {
    let h100 = h100();
    let mut a100 = nvidia(80);
    a100.arch.f32_to_f64_ratio = 2;
    let mut through_opencl = h100.clone();
    (through_opencl.backend, through_opencl.limits.local_memory) = (Backend::OpenCl, 48 << 10);
    let expected = [
        (&h100, DType::BF16, Precision::Full, "in bf16 by wgmma with TMA"),
        (&h100, DType::C64, Precision::Full, "in f64 by mma.sync with TMA"),
        (&h100, DType::F32, Precision::Full, "in f64 by mma.sync"),
        (&h100, DType::F32, Precision::Tf32, "in tf32 by mma.sync"),
        (&h100, DType::F64, Precision::Tf32, "in f64 by mma.sync"),
        (&through_opencl, DType::F16, Precision::Full, "in f16 by mma.sync"),
        (&a100, DType::F64, Precision::Full, "in f64 by mma.sync"),
        (&nvidia(90), DType::F32, Precision::Full, "aligned-large"),
        (&nvidia(86), DType::F32, Precision::Full, "aligned-large"),
        (&nvidia(86), DType::C32, Precision::Tf32, "in tf32 by mma.sync"),
        (&nvidia(75), DType::F16, Precision::Full, "aligned-large"),
        (&amd(), DType::F32, Precision::Tf32, "aligned-large"),
    ];
    for (device, dtype, precision, part) in expected {
        let taken = best(&dense(Level3::Gemm, dtype, 512), device, precision);
        assert!(taken.contains(part), "{dtype} on {:?}: {taken}", device.limits);
        let is_hopper = (device.backend, device.limits.ptx_arch) == (Backend::Cuda, Some(90));
        assert!(is_hopper || !taken.contains("TMA"), "{dtype} on {:?}: {taken}", device.limits);
    }
}

#[test]
fn small_products_stay_packed_and_thin_ones_that_share_a_factor_are_folded() {
    let h100 = h100();
    let best = |product: &Product| best(product, &h100, Precision::Full);
    for dtype in TYPES {
        assert!(best(&gemms(dtype, [12; 3], MANY)).starts_with("packed"), "{dtype}");
        assert!(best(&gemms(dtype, [64; 3], MANY)).starts_with("tensor"), "{dtype}");
    }
    // Small results in half precision go to tensor cores once arithmetic is the bottleneck.
    assert!(best(&gemms(DType::F16, [20, 20, 20], MANY)).starts_with("packed"));
    assert!(best(&gemms(DType::F16, [20, 20, 128], MANY)).starts_with("tensor"));
    for sizes in [[56, 9, 56], [36, 1, 33]] {
        let mut product = gemms(DType::C64, sizes, MANY);
        product.x.item_stride = 0;
        assert!(best(&product).contains("batch folded into N, "), "{}", best(&product));
    }
}

#[test]
fn a_small_factor_that_many_groups_read_stays_in_l1() {
    let h100 = h100();
    let sharing_y = |sizes, count| {
        let mut product = gemms(DType::F16, sizes, count);
        product.y.item_stride = 0;
        product
    };
    let cached = sharing_y([96; 3], MANY);
    assert_eq!(uses_l1(&cached), [false, true]);
    for variant in super::variants(&cached, &h100, Precision::Full).unwrap() {
        assert!(!variant.to_string().contains("TMA"), "{variant}");
    }
    for uncached in [
        gemms(DType::F16, [96; 3], MANY),
        sharing_y([96; 3], 4),
        sharing_y([96, 256, 96], MANY),
        sharing_y([32_768, 1, 4096], 1),
    ] {
        assert_eq!(uses_l1(&uncached), [false; 2], "{uncached}");
    }
}

#[test]
fn every_routine_has_a_tiling_at_every_size() {
    let (request, h100) = (on(Path::Tensor), h100());
    for (routine, n) in iproduct!(ROUTINES, (2..=129).step_by(5)) {
        let product = dense(routine, TYPES[n % TYPES.len()], n);
        chosen(&product, &h100, request).unwrap_or_else(|error| panic!("{product}: {error}"));
    }
}

#[test]
fn a_panel_of_bytes_is_never_thinner_than_a_packet() {
    let mut product = gemms(DType::F32, [1, 1, 4096], 1);
    product.types = Types { input: DType::I8, output: DType::I32, number: DType::I32 };
    (product.x.alignment, product.y.alignment) = (16, 16);
    for variant in super::variants(&product, &h100(), Precision::Full).unwrap() {
        assert!(!variant.to_string().starts_with("8×"), "{variant}");
    }
}

#[test]
#[ignore = "needs NVRTC on the library path"]
fn nvrtc_compiles_the_tensor_path() {
    compile_with_nvrtc(|device| {
        let types =
            [DType::BF16, DType::F64, DType::C64, DType::F32, DType::F16].into_iter().cycle();
        let routines = iproduct!([1024, 99], ROUTINES).zip(types);
        let routines = routines.map(|((n, routine), dtype)| dense(routine, dtype, n));
        let plain = iproduct!([[512; 3], [87, 24, 93], [116, 53, 65], [105; 3]], TYPES);
        let products = routines.chain(plain.map(|(sizes, dtype)| gemms(dtype, sizes, MANY)));
        let source = |(product, precision): (Product, _)| {
            let request = Request { precision, ..on(Path::Tensor) };
            chosen(&product, device, request).ok().map(|_| named_source(&product, device, request))
        };
        let rounded =
            [DType::F32, DType::C32].map(|of| (gemms(of, [512; 3], MANY), Precision::Tf32));
        let all = products.map(|product| (product, Precision::Full)).chain(rounded);
        let sources: Vec<_> = all.filter_map(source).collect();
        assert_eq!(sources.len(), if device.limits.has_tensor_cores() { 40 } else { 0 });
        sources
    });
}

#[test]
#[ignore = "needs NVRTC on the library path"]
fn nvrtc_compiles_a_complex_trmm_in_place_without_spills() {
    let (compiler, h100) = (nvrtc::Compiler::load().unwrap(), h100());
    for (dtype, side) in iproduct!([DType::C32, DType::C64], [Side::Left, Side::Right]) {
        let product = dense(Level3::TrmmInPlace(side, Uplo::Lower, Diag::NonUnit), dtype, 1024);
        let (_, source) = named_source(&product, &h100, Request::default());
        let log = compiler.compile(&source, 90).unwrap().log;
        assert!(log.contains(" 0 bytes spill stores"), "{product}: {log}");
    }
}
