//! Cases for the tensor path: each kind of copy and of matrix instruction, at the edges of the tiles.

use fastrand::Rng;
use manymat::{DType, Device, Path, Policy, Precision, Result, Side};

use super::{
    CaseSet, Depth, SCALARS, aligned_storage, any_storage, options, pick, rotating, types,
};
use crate::Arrangement::{ColMajor, RowMajor};
use crate::{Case, Route, Routine, Storage};

/// More results than the resident groups of one multiprocessor hold in their accumulators.
const RESULTS_PER_MULTIPROCESSOR: usize = 40_000;
/// Only sums this long get persistent groups.
const LONG_SUM: usize = 520;
const FOLDED_BATCH: &str = "batch folded into N";

/// A layout whose rows or columns are contiguous, but start at any alignment.
fn unaligned_storage(rng: &mut Rng) -> Storage {
    let storage = any_storage(rng);
    Storage {
        arrangement: pick(rng, &[ColMajor, RowMajor]),
        gaps: [0, storage.gaps[1], storage.gaps[2]],
        reversed: storage.reversed & !1,
        ..storage
    }
}

/// An aligned layout with only positive strides, as TMA requires.
fn regular_storage(rng: &mut Rng) -> Storage {
    Storage { reversed: 0, ..aligned_storage(rng) }
}

pub(super) fn cases(device: &Device, depth: Depth) -> Vec<CaseSet> {
    if !device.info().limits.has_tensor_cores() {
        return Vec::new();
    }
    let (rng, mut sets, types) = (&mut Rng::with_seed(10), Vec::new(), types(device));
    let halves = [[DType::F16; 2], [DType::BF16; 2], [DType::BF16, DType::F32]];
    let repeats = if depth == Depth::Full { 2 } else { 1 };
    let routines = Routine::PRODUCTS.into_iter().cycle().take(repeats * Routine::PRODUCTS.len());
    for (position, routine) in routines.enumerate() {
        for types in rotating(&types, position, depth, 4) {
            let (storage, copies) = match pick(rng, &[0, 1, 1, 2, 3, 4, 4]) {
                0 if types[0].size() > 2 => (any_storage as fn(&mut _) -> _, "mma.sync"),
                0 | 1 => (unaligned_storage as _, "mma.sync"),
                2 => (unaligned_storage as _, "mma.sync with misaligned lines"),
                3 => (aligned_storage as _, "mma.sync"),
                _ => (regular_storage as _, "mma.sync with TMA"),
            };
            let sizes: &[usize] = match depth {
                Depth::Brief => &[7, 17, 40, 66],
                _ if copies.ends_with("TMA") => &[24, 40, 64, 72, 136],
                _ => &[1, 7, 8, 16, 17, 33, 48, 63, 64, 100, 128, 129, 136, 257],
            };
            let precision = pick(rng, &[Precision::Full, Precision::Full, Precision::Tf32]);
            let problem = Case { precision, ..problem(rng, routine, types, sizes, storage) };
            sets.push(on_implementation(rng, device, depth, problem, copies));
        }
        for types in rotating(&halves, position, depth, 2) {
            let sizes: &[usize] =
                if depth == Depth::Brief { &[72, 136] } else { &[48, 64, 72, 128, 200, 264] };
            let (storage, instructions): (fn(&mut _) -> _, _) = if rng.bool() {
                (regular_storage, "wgmma with TMA")
            } else {
                (aligned_storage, "wgmma")
            };
            let mut problem = problem(rng, routine, types, sizes, storage);
            if rng.bool() && depth != Depth::Brief {
                let long =
                    if routine.has_side() { usize::from(problem.side == Side::Right) } else { 2 };
                problem.sizes[long] = LONG_SUM;
            }
            sets.push(on_implementation(rng, device, depth, problem, instructions));
        }
    }
    let shared = [
        (Routine::Gemm, [33, 9, 20]),
        (Routine::Gemv, [36, 1, 33]),
        (Routine::Hemm, [24, 5, 0]),
        (Routine::Trmm, [40, 7, 0]),
    ];
    for (position, (routine, sizes)) in shared.into_iter().enumerate() {
        for [input, output] in rotating(&types, position, depth, 2) {
            let mut problem = Case { output, ..Case::new(routine, input, sizes, 0) };
            problem.storages[0].shared = 1;
            sets.push(on_implementation(rng, device, depth, problem, FOLDED_BATCH));
        }
    }
    // Conjugates are applied by algebra, which differs on and off the diagonal and with the order of a factor.
    for (arrangement, routine) in
        [ColMajor, RowMajor].into_iter().zip([Routine::Her2k, Routine::Herk])
    {
        let mut problem = Case::new(routine, DType::C32, [136, 136, 9], 0);
        problem.storages[0] = Storage { conjugate: true, ..Storage::dense(arrangement) };
        sets.push(on_implementation(rng, device, depth, problem, "mma.sync"));
    }
    // A small B that a very large batch shares is loaded through L1, by separate code. These cover whole
    // tiles, partial tiles and unaligned columns.
    let shared_b = [
        (DType::F16, [64, 64, 64], "wgmma"),
        (DType::C64, [24, 20, 21], "mma.sync"),
        (DType::BF16, [33, 17, 45], "mma.sync"),
    ];
    for (dtype, sizes, kind) in shared_b {
        let mut problem =
            Case { planned_for: Some(0), ..Case::new(Routine::Gemm, dtype, sizes, 0) };
        problem.storages[1].shared = u8::MAX;
        sets.push(on_implementation(rng, device, depth, problem, kind));
    }
    sets
}

fn problem(
    rng: &mut Rng,
    routine: Routine,
    [input, output]: [DType; 2],
    sizes: &[usize],
    storage: fn(&mut Rng) -> Storage,
) -> Case {
    let (side, uplo, diag) = pick(rng, &options(routine));
    let mut storages = [(); 3].map(|()| storage(rng));
    if routine != Routine::Trmm && rng.usize(..3) == 0 {
        storages[2] = any_storage(rng);
    }
    if routine == Routine::Gemv {
        storages[1].arrangement = ColMajor;
    }
    let mut sizes = [(); 3].map(|()| pick(rng, sizes));
    // A single 16-bit element is too short for an asynchronous copy.
    sizes[2] = sizes[2].max(2);
    if input.size() == 2 || routine.has_side() {
        sizes = sizes.map(|size| size.max(2));
    }
    Case { output, side, uplo, diag, storages, ..Case::new(routine, input, sizes, 0) }
}

/// `problem` with several scalars, on an implementation whose name mentions `kind` if there is one.
fn on_implementation(
    rng: &mut Rng,
    device: &Device,
    depth: Depth,
    problem: Case,
    kind: &str,
) -> CaseSet {
    let [m, n, k] = problem.product_sizes();
    let persists = kind.starts_with("wgmma") && k >= LONG_SUM && !problem.routine.is_rank_update();
    let many = (RESULTS_PER_MULTIPROCESSOR * device.info().limits.compute_units)
        .div_ceil(m * n.max(64))
        + 2;
    let (count, scalars) = match (persists, depth) {
        _ if kind == FOLDED_BATCH => (37, 4),
        (_, Depth::Brief) => (2, 2),
        (true, _) => (many, 1),
        (false, _) => (3, 5),
    };
    let has_inner_axis = kind != FOLDED_BATCH && rng.usize(..4) == 0;
    let batch = if has_inner_axis { vec![count.div_ceil(2).max(2), 2] } else { vec![count] };
    let problem = Case { batch, ..problem };

    let names = || -> Result<Vec<String>> {
        let queue = device.queue()?.with_precision(problem.precision);
        let listed = problem.describe(&queue)?.map(|it| it.list(&queue, Some(Path::Tensor)));
        Ok(listed.transpose()?.iter().flatten().map(ToString::to_string).collect())
    };
    // If listing fails, the cases will fail too, and report the reason.
    let names = names().unwrap_or_default();
    let suits = |name: &String| match kind {
        FOLDED_BATCH => name.contains(kind),
        _ => name.ends_with(kind) && name.contains("persistent") == persists,
    };
    let suited = Vec::from_iter((0..names.len()).filter(|&index| suits(&names[index])));
    let index = match suited[..] {
        [] => 0,
        [best, ..] if rng.usize(..3) == 0 => best,
        _ => pick(rng, &suited),
    };
    let with_scalars = |[alpha, beta]: [_; 2]| Case { alpha, beta, ..problem.clone() };
    CaseSet {
        route: Route::Planned { policy: Policy::Auto, path: Some(Path::Tensor), index },
        cases: SCALARS.into_iter().take(scalars).map(with_scalars).collect(),
    }
}
