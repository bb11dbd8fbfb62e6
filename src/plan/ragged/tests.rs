//! Ragged kernels on made-up devices, and against NVRTC.

use itertools::iproduct;
use manymat_device::Source;

use super::passes::passes;
use super::{ById, Matrices, Place, product, solve};
use crate::plan::Hardware;
use crate::plan::made_up::{amd, compile_with_nvrtc, cpu, intel, nvidia, phone};
use crate::problem::blas::Level3;
use crate::problem::lapack::{Op, Solver};
use crate::{DType, Diag, Side, Uplo};

const SOLVERS: [Solver; 6] = [
    Solver::Potrf(Uplo::Lower),
    Solver::Getrf,
    Solver::Invert,
    Solver::Trsm(Side::Left, Uplo::Upper, Diag::Unit),
    Solver::Potrs(Uplo::Lower),
    Solver::Getrs(Op::Transpose),
];

fn sources(dtype: DType, device: &Hardware) -> Vec<(String, Source)> {
    let products = product::Class::all(dtype, device).into_iter();
    let classes = [([4, 1], true), ([24, 16], true), ([64, 4], false)];
    let solvers = iproduct!(SOLVERS, classes).map(|(solver, (sizes, stages))| {
        let (source, _) = solve::Class { sizes, stages }.source(solver, dtype, device);
        (format!("{solver:?} {dtype} {sizes:?}"), source)
    });
    products.map(|class| (format!("{class:?}"), class.source(device))).chain(solvers).collect()
}

#[test]
fn every_class_fits_every_device() {
    for (device, dtype) in
        iproduct!([nvidia(90), amd(), intel(), phone(), cpu()], [DType::F32, DType::C64])
    {
        for (name, source) in sources(dtype, &device) {
            assert!(source.local_bytes <= device.limits.local_memory, "{name}");
            assert!(source.group_size <= device.limits.max_group_size, "{name}");
        }
    }
}

#[test]
fn a_long_sum_becomes_a_tree() {
    let places = ById::new(vec![Place { offset: 0, dims: [2, 2], strides: [1, 2] }].into());
    let one = Matrices { places, is_transposed: false, is_conjugated: false };
    let levels = |terms| {
        let (passes, _) =
            passes(Level3::Gemm, &[(); 3].map(|()| one.clone()), &vec![[0; 3]; terms]);
        passes.iter().map(|pass| pass.sums.len()).filter(|&sums| sums > 0).collect::<Vec<_>>()
    };
    assert_eq!(levels(64), [1]);
    assert_eq!(levels(65), [3, 1]);
    assert_eq!(levels(100_000), [3125, 98, 4, 1]);
}

#[test]
#[ignore = "needs NVRTC on the library path"]
fn nvrtc_compiles_ragged_kernels() {
    compile_with_nvrtc(|device| sources(DType::F32, device));
}
