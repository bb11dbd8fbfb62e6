//! Products for the host device, which compiles nothing, and so can afford a new problem for every case.

use fastrand::Rng;
use manymat::{Backend, Device, Path, Policy};

use super::{CaseSet, Depth, SCALARS, any_storage, options, pick, rotating, types};
use crate::{Case, Route, Routine};

/// The routes to the host's two implementations: with a matrix in each SIMD lane, and with a row in each.
pub(crate) const MAPPINGS: [Route; 2] = [
    Route::Planned { policy: Policy::Auto, path: Some(Path::Host), index: 0 },
    Route::Planned { policy: Policy::Auto, path: Some(Path::Host), index: 1 },
];

/// Every routine with both mappings, at sizes on the edges of vectors and micro-tiles. Other devices have none.
pub fn on_host(device: &Device, depth: Depth) -> Vec<CaseSet> {
    if device.info().backend != Backend::Host {
        return Vec::new();
    }
    let (rng, mut sets, types) = (&mut Rng::with_seed(11), Vec::new(), types(device));
    let (small, larger) = ([1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 16, 17], [15, 24, 31, 32, 33, 49, 67]);
    let repeats = [2, 12, 40][depth as usize];
    for (position, routine) in Routine::PRODUCTS.into_iter().enumerate() {
        let mut case = |[input, output]: [_; 2], sizes: Option<[usize; 3]>| {
            let (side, uplo, diag) = pick(rng, &options(routine));
            let choices = if rng.usize(..4) == 0 { &larger[..] } else { &small };
            let sizes = sizes.unwrap_or_else(|| [(); 3].map(|()| pick(rng, choices)));
            let batches: [&[usize]; 3] = [&[19], &[2, 17], &[35]];
            let is_small = sizes.iter().all(|size| small.contains(size));
            let batch = if is_small { pick(rng, &batches).to_vec() } else { vec![2] };
            let (storages, [alpha, beta]) =
                ([(); 3].map(|()| any_storage(rng)), SCALARS[pick(rng, &[0, 0, 1, 3])]);
            Case {
                output,
                side,
                uplo,
                diag,
                batch,
                storages,
                alpha,
                beta,
                ..Case::new(routine, input, sizes, 0)
            }
        };
        for (&pair, route) in types.iter().flat_map(|pair| MAPPINGS.map(|route| (pair, route))) {
            sets.push(CaseSet { route, cases: (0..repeats).map(|_| case(pair, None)).collect() });
        }
        // Many tiny matrices share each vector, in any layout whose strides are small and positive.
        for &pair in types.iter().filter(|_| matches!(routine, Routine::Gemm | Routine::Gemv)) {
            let mut tiny = |index: usize| {
                let sizes = [index % 4 + 1, index / 2 % 5 + 1, index % 3 + 2];
                let mut case = Case { batch: vec![131], ..case(pair, Some(sizes)) };
                case.storages
                    .iter_mut()
                    .for_each(|storage| (storage.reversed, storage.gaps[0]) = (0, 0));
                case
            };
            sets.push(CaseSet {
                route: MAPPINGS[0],
                cases: (0..8 * repeats).map(&mut tiny).collect(),
            });
        }
        // These go to faer, in several tiles of C or several parts of the sums.
        for (index, sizes) in [[203, 131, 70], [9, 790, 75], [5, 3, 8300]].into_iter().enumerate() {
            let is_square = routine.is_rank_update() || routine.has_side();
            if index == 0 || !is_square {
                let pairs = rotating(&types, position + index, depth, 2).into_iter();
                sets.push(CaseSet {
                    route: MAPPINGS[0],
                    cases: pairs.map(|pair| case(pair, Some(sizes))).collect(),
                });
            }
        }
    }
    sets
}
