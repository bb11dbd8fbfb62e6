//! Seeded random shapes, strides and offsets.

use std::collections::HashSet;

use manymat::{Buffer, DType, Diag, Order, Side, Uplo, View, ViewMut, c64};
use manymat_testkit::{Arrangement, Case, Route, Routine, Storage, trial};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::common::{devices, host};

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

prop_compose! {
    fn storage()(
        arrangement in select(vec![Arrangement::ColMajor, Arrangement::RowMajor, Arrangement::Interleaved]),
        gaps in [0..2usize, 0..4usize, 0..6usize],
        (offset, reversed, shared, conjugate) in (0..9usize, 0..32u8, 0..8u8, any::<bool>()),
    ) -> Storage {
        Storage { arrangement, gaps, offset, reversed, repeated: 0, shared, conjugate }
    }
}

prop_compose! {
    fn product()(
        routine in select(Routine::PRODUCTS.to_vec()),
        dtype in select(vec![DType::F32, DType::C32]),
        side in select(vec![Side::Left, Side::Right]),
        uplo in select(vec![Uplo::Lower, Uplo::Upper]),
        diag in select(vec![Diag::NonUnit, Diag::Unit]),
        sizes in [0..20usize, 0..20usize, 0..20usize],
        batch in prop::collection::vec(1..4usize, 0..=3),
        storages in [storage(), storage(), storage()],
        [alpha, beta] in [(); 2].map(|()| select(vec![c64::ZERO, c64::ONE, c64::new(-0.3, 1.7)])),
    ) -> Case {
        Case { side, uplo, diag, batch, storages, alpha, beta, ..Case::new(routine, dtype, sizes, 0) }
    }
}

/// The buffer position of each element, in row-major order.
fn positions(offset: usize, shape: [usize; 3], strides: [isize; 3]) -> Vec<isize> {
    let position = |index: usize| {
        let indices =
            [index / (shape[1] * shape[2]), index / shape[2] % shape[1], index % shape[2]];
        offset as isize
            + indices
                .iter()
                .zip(strides)
                .map(|(&index, stride)| index as isize * stride)
                .sum::<isize>()
    };
    (0..shape.iter().product()).map(position).collect()
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn any_product_matches_the_reference(case in product()) {
        for device in devices() {
            let outcome = trial(&device.queue().unwrap(), &case, Route::OneLine);
            prop_assert!(outcome.is_ok(), "{outcome:?} on {device}");
        }
    }
}

proptest! {
    #![proptest_config(config(3000))]

    #[test]
    fn a_view_is_accepted_only_within_its_buffer_and_an_output_only_without_overlap(
        offset in 0..40usize,
        shape in [0..4usize, 0..4usize, 0..4usize],
        strides in [-13..14isize, -5..6isize, -5..6isize],
    ) {
        let (queue, positions) = (host(), positions(offset, shape, strides));
        let mut buffer = Buffer::from_slice(&queue, &(0..40).map(|at| at as f32).collect::<Vec<_>>()).unwrap();
        let read = View::from_parts(&buffer, offset, shape, strides).and_then(|view| view.to_vec(&queue, Order::RowMajor));
        let is_inside = positions.iter().all(|position| (0..40).contains(position));
        prop_assert_eq!(read.ok(), is_inside.then(|| positions.iter().map(|&position| position as f32).collect()));
        if ViewMut::from_parts(&mut buffer, offset, shape, strides).is_ok() {
            prop_assert!(is_inside && positions.iter().collect::<HashSet<_>>().len() == positions.len());
        }
    }

    #[test]
    fn extreme_offsets_shapes_and_strides_never_panic(
        offset in select(vec![0, 1, usize::MAX]),
        shape in [(); 3].map(|()| select(vec![0, 1, 2, 1 << 31, usize::MAX])),
        strides in [(); 3].map(|()| select(vec![0, 1, -1, isize::MAX, isize::MIN, 1 << 31])),
    ) {
        let buffer = Buffer::<f32>::zeros(&host(), 4).unwrap();
        if let Ok(view) = View::from_parts(&buffer, offset, shape, strides) {
            let derived = [Ok(view.t()), Ok(view.diagonal()), view.items(1..), view.submatrix(1.., 1..), view.reshape(shape, Order::ColMajor)];
            for view in derived.into_iter().flatten() {
                prop_assert!(view.layout().space() <= 4);
            }
        }
    }
}
