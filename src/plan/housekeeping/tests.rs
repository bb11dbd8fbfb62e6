//! The housekeeping kernels on made-up devices, and against NVRTC.

use std::collections::HashSet;

use super::{AnyFailure, Reduction, Update};
use crate::plan::made_up::{compile_with_nvrtc, nvidia, sources_of};
use crate::plan::{Policy, Problem, Request};
use crate::problem::blas;
use crate::view::Axis;
use crate::{Any, Buffer, DType, Device, Over, View};

const TYPES: [DType; 6] = [DType::F32, DType::F64, DType::C32, DType::C64, DType::F16, DType::BF16];

/// The problem that `make` gives for `N` views of three n×n matrices with `gap` elements between their columns.
fn on_views<const N: usize, P: Into<Problem>>(
    dtype: DType,
    [n, gap]: [usize; 2],
    make: impl FnOnce([&View<'_, Any>; N], &[Axis<N>]) -> P,
) -> Problem {
    let (queue, pitch) = (Device::open("host").unwrap().queue().unwrap(), n + gap);
    let buffer = Buffer::zeros_of(&queue, dtype, 3 * n * pitch).unwrap();
    let strides = [n * pitch, 1, pitch].map(|stride| stride as isize);
    let view = View::from_parts(&buffer, 0, [3, n, n], strides).unwrap();
    make([&view; N], &View::broadcast(["x"; N], [&view; N], 0).unwrap()).into()
}

fn update(kind: blas::Update, dtype: DType, n: usize, gap: usize) -> Problem {
    on_views(dtype, [n, gap], |views, batch| Update::new(kind, views, batch))
}

fn reduction(kind: blas::Reduction, dtype: DType) -> Problem {
    on_views(dtype, [7, 1], |views, batch| Reduction::new(kind, Over::Batch, views, batch))
}

#[test]
fn small_updates_share_a_kernel_for_each_number_of_axes() {
    let request = Request { policy: Policy::Generic, ..Request::default() };
    let problems = itertools::iproduct!(1..20, 0..3)
        .map(|(n, gap)| update(blas::Update::Axpby, DType::F32, n, gap));
    let sources = problems.flat_map(|problem| sources_of(problem.family(), &nvidia(90), request));
    assert_eq!(sources.collect::<HashSet<_>>().len(), 2);
}

#[test]
#[ignore = "needs NVRTC on the library path"]
fn nvrtc_compiles_the_housekeeping() {
    let mut problems = vec![Problem::from(AnyFailure)];
    for dtype in TYPES {
        problems.push(update(blas::Update::Copy, dtype, 7, 1));
        problems.push(update(blas::Update::Axpby, dtype, 7, 0));
        problems
            .extend([blas::Reduction::Dot, blas::Reduction::Norm].map(|it| reduction(it, dtype)));
    }
    compile_with_nvrtc(|device| {
        let of_problem =
            |problem: &Problem| sources_of(problem.family(), device, Request::default());
        problems.iter().flat_map(of_problem).map(|it| (it.entry.to_string(), it)).collect()
    });
}
