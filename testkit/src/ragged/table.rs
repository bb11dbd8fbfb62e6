//! The table of cases for ragged batches.
//!
//! A GPU compiles a kernel for each class of sizes, so the brief table keeps to one class. The others
//! have work for every class.

use fastrand::Rng;
use manymat::{Backend, DType, Device, DeviceKind, Diag, Side, Uplo, c64};

use super::{BY_SIZE_CLASS, Case, Layout, Products, Solves, Work};
use crate::solvers::table::{types, with_options};
use crate::solvers::{self, Kind};
use crate::table::{Depth, SCALARS, options};
use crate::{Contents, Route, Routine};

/// Sides on the edges of the classes of sizes, and beyond the last class.
const SIDES: [usize; 12] = [0, 1, 3, 4, 5, 8, 13, 16, 17, 25, 32, 37];
const BRIEF_SIDES: [usize; 3] = [5, 7, 8];
/// The tolerances for uniformly random factors, and for diagonally dominant systems.
const PRODUCT_TOLERANCE: f64 = 20.0;
const SOLVER_TOLERANCE: f64 = 30.0;

/// All cases for `device`.
pub fn all(device: &Device, depth: Depth) -> Vec<(Case, Route)> {
    let tables = [products, indexed_products, solvers_on_every_kind];
    let mut cases = Vec::from_iter(tables.into_iter().flat_map(|table| table(device, depth)));
    if depth > Depth::Brief {
        cases.extend(zero_scalars(device, depth));
        cases.extend(empty_updates(device, depth));
        cases.extend(long_sums(device, depth));
        cases.extend(solvers_on_dominant_matrices(device, depth));
    }
    cases
}

/// Runs `cases` for each combination of a type and a route, and passes it that combination's index too.
fn in_each_setting(
    device: &Device,
    depth: Depth,
    mut cases: impl FnMut(usize, DType, &mut Rng) -> Vec<(Work, Option<f64>)>,
) -> Vec<(Case, Route)> {
    let is_gpu = device.info().kind == DeviceKind::Gpu;
    let best = if is_gpu { BY_SIZE_CLASS } else { Route::OneLine };
    let double = if device.supports(DType::C64) { DType::C64 } else { DType::C32 };
    let mut settings = vec![(DType::C32, Route::GENERIC)];
    match depth {
        Depth::Brief => settings.extend(is_gpu.then_some((DType::C32, best))),
        // The host compiles nothing, so it can afford every type.
        Depth::Everyday if device.info().backend == Backend::Host => {
            settings =
                types(device, 0, Depth::Full).into_iter().map(|dtype| (dtype, best)).collect();
        }
        Depth::Everyday => {
            settings.push((DType::F32, best));
            settings.extend(is_gpu.then_some((double, best)));
        }
        Depth::Full => {
            let with_routes = |dtype| [(dtype, Route::GENERIC), (dtype, best)];
            settings = types(device, 0, depth).into_iter().flat_map(with_routes).collect();
        }
    }
    let (rng, mut all) = (&mut Rng::with_seed(6), Vec::new());
    for (setting, (dtype, route)) in settings.into_iter().enumerate() {
        for (index, (work, tolerance)) in cases(setting, dtype, rng).into_iter().enumerate() {
            // The first case conjugates both factors, and the next ones each factor alone and neither.
            let conjugated = [0, 1, 2, 3].map(|slot| index >> slot & 1 == 0);
            let layout = Layout { conjugated, ..Layout::random(rng) };
            all.push((Case { work, layout, tolerance }, route));
        }
    }
    all
}

fn call(routine: Routine, dtype: DType, rng: &mut Rng) -> crate::Case {
    let (alpha, beta) = (c64::new(0.75, -0.5), c64::new(-1.25, 0.25));
    crate::Case { alpha, beta, seed: rng.u64(..), ..crate::Case::new(routine, dtype, [0; 3], 1) }
}

/// The level-3 routines.
pub fn products(device: &Device, depth: Depth) -> Vec<(Case, Route)> {
    use Routine::*;
    let (sides, mut variants): (&[usize], _) = (&SIDES, Vec::new());
    let sides = if depth == Depth::Brief { &BRIEF_SIDES } else { sides };
    if depth == Depth::Full {
        for routine in Products::ROUTINES {
            variants.extend(options(routine).into_iter().map(|options| (routine, options)));
        }
    } else {
        let (left_lower, right_upper) = ((Side::Left, Uplo::Lower), (Side::Right, Uplo::Upper));
        let usual = [
            (Gemm, left_lower),
            (Hemm, (Side::Left, Uplo::Upper)),
            (Symm, (Side::Right, Uplo::Lower)),
            (Trmm, right_upper),
            (Syrk, right_upper),
            (Herk, left_lower),
            (Syr2k, left_lower),
            (Her2k, right_upper),
        ];
        variants
            .extend(usual.map(|(routine, (side, uplo))| (routine, (side, uplo, Diag::NonUnit))));
        variants.push((Trmm, (Side::Left, Uplo::Lower, Diag::Unit)));
    }
    in_each_setting(device, depth, |_, dtype, rng| {
        let case = |&(routine, (side, uplo, diag))| {
            // Each side is the longest of one item, so that every class has work.
            let item = |longest: usize| {
                let mut item = [longest, rng.usize(..=longest), rng.usize(..=longest)];
                rng.shuffle(&mut item);
                item.map(|index| sides[index])
            };
            let sizes = Vec::from_iter((0..sides.len()).map(item));
            let call = crate::Case { side, uplo, diag, ..call(routine, dtype, rng) };
            (Work::Products(Products::new(call, &sizes, [false; 2])), Some(PRODUCT_TOLERANCE))
        };
        variants.iter().map(case).collect()
    })
}

/// Exact products with β = 0, where C is NaN, and with α = 0, where A and B are. They share factors.
pub fn zero_scalars(device: &Device, depth: Depth) -> Vec<(Case, Route)> {
    in_each_setting(device, depth, |_, dtype, rng| {
        let case = |([alpha, beta], shared): ([c64; 2], _)| {
            let contents = Contents::SmallIntegers;
            let call = crate::Case { alpha, beta, contents, ..call(Routine::Gemm, dtype, rng) };
            (Work::Products(Products::new(call, &[[2; 3]; 2], shared)), Some(0.0))
        };
        [(SCALARS[1], [true; 2]), ([c64::ZERO, 3.0.into()], [false, true])].map(case).into()
    })
}

/// Hermitian updates with β = 1, in which one item has k = 0. BLAS leaves such a C entirely unchanged,
/// including the imaginary parts of its diagonal.
pub fn empty_updates(device: &Device, depth: Depth) -> Vec<(Case, Route)> {
    in_each_setting(device, depth, |_, dtype, rng| {
        let case = |routine| {
            let call = crate::Case { beta: c64::ONE, ..call(routine, dtype, rng) };
            (Work::Products(Products::new(call, &[[3, 3, 0], [3, 3, 2]], [false; 2])), None)
        };
        [Routine::Herk, Routine::Her2k].map(case).into()
    })
}

/// `gemm_indexed`, with results that have no terms, a few terms, and enough to be summed in parts.
pub fn indexed_products(device: &Device, depth: Depth) -> Vec<(Case, Route)> {
    let sides = if depth == Depth::Brief { [5, 7] } else { [5, 13] };
    let results = [([0, 1], 0), ([1, 0], 3), ([0, 0], 70), ([1, 1], 1)];
    in_each_setting(device, depth, |_, dtype, rng| {
        let products = Products::indexed(call(Routine::Gemm, dtype, rng), &sides, &results, rng);
        vec![(Work::Products(products), Some(PRODUCT_TOLERANCE))]
    })
}

/// A whole batch of outer products, summed exactly into one matrix. It takes three levels of partial sums.
pub fn long_sums(device: &Device, depth: Depth) -> Vec<(Case, Route)> {
    const COUNT: usize = 2100;
    in_each_setting(device, depth, |_, dtype, rng| {
        let (alpha, beta, contents) = (c64::ONE, -c64::ONE, Contents::SmallIntegers);
        let products = Products {
            call: crate::Case { alpha, beta, contents, ..call(Routine::Gemm, dtype, rng) },
            shapes: [vec![[2, 1]; COUNT], vec![[1, 2]; COUNT], vec![[2, 2]]],
            indices: Some((0..COUNT).map(|item| [item, item, 0]).collect()),
        };
        Vec::from_iter((dtype == DType::F32).then_some((Work::Products(products), Some(0.0))))
    })
}

/// The solvers on diagonally dominant matrices, where the results must agree with the reference's.
pub fn solvers_on_dominant_matrices(device: &Device, depth: Depth) -> Vec<(Case, Route)> {
    use Kind::{Dominant, DominantButFailing};
    let kinds = &[Dominant, Dominant, Dominant, DominantButFailing, Dominant];
    solver_cases(device, depth, kinds, Some(SOLVER_TOLERANCE))
}

fn solvers_on_every_kind(device: &Device, depth: Depth) -> Vec<(Case, Route)> {
    solver_cases(device, depth, &Kind::ALL, None)
}

fn solver_cases(
    device: &Device,
    depth: Depth,
    kinds: &'static [Kind],
    tolerance: Option<f64>,
) -> Vec<(Case, Route)> {
    // The right-hand sides are one column, more than a panel of 16, or none.
    let (orders, sides): (&[usize], &[usize]) = match depth {
        Depth::Brief => (&BRIEF_SIDES, &[2, 3]),
        _ => (&SIDES, &[1, 1, 18, 0, 1, 1]),
    };
    let item = |index: usize| [orders[index % orders.len()], sides[index % sides.len()]];
    let sizes = Vec::from_iter((0..orders.len().max(kinds.len())).map(item));
    in_each_setting(device, depth, |setting, dtype, rng| {
        let mut cases = Vec::new();
        for solver in Solves::SOLVERS {
            let (plain, alpha) = (solvers::Case::new(solver, dtype, [0; 3], 1), c64::new(2.0, 1.0));
            // A singular triangle has no specified solution to compare.
            let is_compared = tolerance.is_some() && solver == solvers::Solver::Trsm;
            let kinds = if is_compared { &kinds[..1] } else { kinds };
            let mut calls =
                with_options(&solvers::Case { alpha, kinds, seed: rng.u64(..), ..plain });
            // The first setting is complex, and the last options are those that need conjugation.
            if depth < Depth::Full {
                calls = vec![calls.swap_remove((calls.len() - 1 + setting) % calls.len())];
            }
            let solves = |call| Solves { call, sizes: sizes.clone(), shares_a: false };
            cases.extend(calls.into_iter().map(|call| (Work::Solves(solves(call)), tolerance)));
        }
        cases
    })
}
