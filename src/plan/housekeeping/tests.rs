//! The housekeeping kernels on made-up devices, and against NVRTC.

use std::collections::HashSet;

use manymat_device::Source;

use super::{Reduction, Update, Utility};
use crate::plan::made_up::{compile_with_nvrtc, nvidia, sources_of};
use crate::plan::{Policy, Request};
use crate::problem::blas;
use crate::{Any, Buffer, DType, Device, Over, View};

const TYPES: [DType; 6] = [DType::F32, DType::F64, DType::C32, DType::C64, DType::F16, DType::BF16];

/// Gives `make` a view of three n×n matrices with `gap` elements between their columns.
fn with_view<R>(dtype: DType, n: usize, gap: usize, make: impl FnOnce(View<'_, Any>) -> R) -> R {
    let (queue, pitch) = (Device::open("host").unwrap().queue().unwrap(), n + gap);
    let buffer = Buffer::zeros_of(&queue, dtype, 3 * n * pitch).unwrap();
    make(
        View::from_parts(&buffer, 0, [3, n, n], [n * pitch, 1, pitch].map(|it| it as isize))
            .unwrap(),
    )
}

fn update(kind: blas::Update, dtype: DType, n: usize, gap: usize) -> Update {
    with_view(dtype, n, gap, |view| {
        Update::new(kind, [&view; 2], &View::broadcast(["x"; 2], [&view; 2], 1).unwrap())
    })
}

#[test]
fn small_updates_share_a_kernel_for_each_number_of_axes() {
    let request = Request { policy: Policy::Generic, ..Request::default() };
    let problems = itertools::iproduct!(1..20, 0..3)
        .map(|(n, gap)| update(blas::Update::Axpby, DType::F32, n, gap));
    let sources = problems.flat_map(|problem| sources_of(&problem, &nvidia(90), request));
    assert_eq!(sources.collect::<HashSet<_>>().len(), 2);
}

#[test]
#[ignore = "needs NVRTC on the library path"]
fn nvrtc_compiles_the_housekeeping() {
    compile_with_nvrtc(|device| {
        let mut sources = Vec::<Source>::new();
        for dtype in TYPES {
            for (kind, gap) in [(blas::Update::Copy, 1), (blas::Update::Axpby, 0)] {
                sources.extend(sources_of(
                    &update(kind, dtype, 7, gap),
                    device,
                    Request::default(),
                ));
            }
            for kind in [blas::Reduction::Dot, blas::Reduction::Norm] {
                let problem = with_view(dtype, 7, 1, |view| {
                    Reduction::new(
                        kind,
                        Over::Batch,
                        [&view; 3],
                        &View::broadcast(["x"; 3], [&view; 3], 0).unwrap(),
                    )
                });
                sources.extend(sources_of(&problem, device, Request::default()));
            }
        }
        let listed =
            |dtype| Utility::CopyListed { dtype, shape: [2, 2], leading: 2, scatters: false };
        let utilities = [DType::F32, DType::F64, DType::C64]
            .map(listed)
            .into_iter()
            .chain([Utility::AnyFailure]);
        sources.extend(utilities.map(|utility| utility.source(device)));
        sources.into_iter().map(|source| (source.entry.to_string(), source)).collect()
    });
}
