//! The table of cases for the products and the housekeeping routines.
//!
//! Compiling dominates the time. So all combinations of options run on the generic kernel, and each other
//! path gets a seeded selection of problems, each of which runs with several counts and scalars.

mod host;
mod large_items;
mod tensor;

use fastrand::Rng;
pub(crate) use host::MAPPINGS;
pub use host::on_host;
use manymat::{Backend, DType, Device, Diag, Path, Policy, Side, Uplo, c64};

use crate::Arrangement::{ColMajor, Interleaved, RowMajor};
use crate::{Case, FLOATS, Route, Routine, Storage};

/// How much to check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// A few small cases, for simulators and sanitizers.
    Brief,
    /// The default of `manymat check`.
    Everyday,
    /// Every routine in every type on every path, several times over.
    Full,
}

/// Cases that are called the same way, and mostly share a kernel.
#[derive(Clone, Debug)]
pub struct CaseSet {
    /// How they are called.
    pub route: Route,
    /// The cases.
    pub cases: Vec<Case>,
}

/// The paths that compile a kernel specialised for the problem.
pub const SPECIALIZED: [Path; 6] = [
    Path::Item,
    Path::Packed,
    Path::Subgroup,
    Path::RegisterTiled,
    Path::AlignedLarge,
    Path::Tensor,
];

/// Each subgroup width, with the policy that requests it.
pub(crate) const SUBGROUP_POLICIES: [(usize, Policy); 3] =
    [(16, Policy::Subgroup16), (32, Policy::Subgroup32), (64, Policy::Subgroup64)];

pub(crate) const SCALARS: [[c64; 2]; 6] = [
    [c64::new(0.7, -0.9), c64::new(1.3, -1.1)],
    [c64::ONE, c64::ZERO],
    [c64::ZERO, c64::new(-0.5, 0.25)],
    [c64::new(-2.0, 0.5), c64::ONE],
    [c64::ZERO, c64::ZERO],
    [c64::ZERO, c64::ONE],
];

/// All cases for `device`.
pub fn all(device: &Device, depth: Depth) -> Vec<CaseSet> {
    let paths = SPECIALIZED.into_iter().flat_map(|path| on_path(device, path, depth));
    generic(device, depth)
        .into_iter()
        .chain(housekeeping(device, depth))
        .chain(paths)
        .chain(size_classes(device, depth))
        .chain(split(device, depth))
        .chain(on_host(device, depth))
        .collect()
}

/// The pairs of input and output type that the device supports, with the mixed pairs last.
pub(crate) fn types(device: &Device) -> Vec<[DType; 2]> {
    let mixed = [[DType::F16, DType::F32], [DType::F32, DType::BF16]];
    FLOATS
        .map(|dtype| [dtype; 2])
        .into_iter()
        .chain(mixed)
        .filter(|[input, _]| device.supports(*input))
        .collect()
}

/// Every side, triangle and diagonal that `routine` has.
pub(crate) fn options(routine: Routine) -> Vec<(Side, Uplo, Diag)> {
    let some = |has: bool| 1 + usize::from(has);
    let sides = &[Side::Left, Side::Right][..some(routine.has_side())];
    let uplos = &[Uplo::Lower, Uplo::Upper][..some(routine.has_side() || routine.is_rank_update())];
    let diags = &[Diag::NonUnit, Diag::Unit][..some(routine.has_diag())];
    let with_diags = |side, uplo| diags.iter().map(move |&diag| (side, uplo, diag));
    sides
        .iter()
        .flat_map(|&side| uplos.iter().flat_map(move |&uplo| with_diags(side, uplo)))
        .collect()
}

pub(crate) fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// A random layout. Half of them are dense, and the others have gaps, an offset and negative strides.
pub(crate) fn any_storage(rng: &mut Rng) -> Storage {
    let arrangement = pick(rng, &[ColMajor, ColMajor, RowMajor, RowMajor, Interleaved]);
    let dense = Storage {
        conjugate: rng.bool(),
        shared: pick(rng, &[0, 0, 0, 1, 3]),
        ..Storage::dense(arrangement)
    };
    if rng.bool() {
        return dense;
    }
    let gaps = [pick(rng, &[0, 0, 0, 1]), pick(rng, &[0, 1, 3, 8]), pick(rng, &[0, 0, 5, 8])];
    Storage {
        gaps,
        offset: pick(rng, &[0, 1, 2, 8]),
        reversed: pick(rng, &[0, 0, 0, 1, 2, 4, 7]),
        ..dense
    }
}

/// A random layout that is aligned to 16-byte packets in every type, if the sizes are multiples of eight.
pub(crate) fn aligned_storage(rng: &mut Rng) -> Storage {
    let gaps = [0, pick(rng, &[0, 8]), pick(rng, &[0, 16])];
    let (arrangement, reversed) = (pick(rng, &[ColMajor, RowMajor]), pick(rng, &[0, 0, 2, 4]));
    Storage { arrangement, gaps, offset: pick(rng, &[0, 8]), reversed, ..any_storage(rng) }
}

/// Every combination of options, types, transposition and conjugation, on the generic kernel.
pub fn generic(device: &Device, depth: Depth) -> Vec<CaseSet> {
    let (rng, mut sets) = (&mut Rng::with_seed(1), Vec::new());
    let sizes: &[usize] =
        if depth == Depth::Brief { &[0, 1, 5, 17] } else { &[0, 1, 2, 3, 7, 8, 9, 16, 17, 33] };
    for [input, output] in types(device) {
        for routine in Routine::PRODUCTS {
            let mut cases = Vec::new();
            // `form` has three bits for the operands' orders, and two for the inputs' conjugation.
            for ((side, uplo, diag), form) in
                options(routine).into_iter().flat_map(|o| (0..32).map(move |form| (o, form)))
            {
                let storages = [0, 1, 2].map(|operand| Storage {
                    arrangement: if form >> operand & 1 == 0 { ColMajor } else { RowMajor },
                    conjugate: form >> (3 + operand) & 1 == 1,
                    ..any_storage(rng)
                });
                let [alpha, beta] = SCALARS[pick(rng, &[0, 0, 0, 1, 1, 2, 3, 4, 5])];
                let batch =
                    pick::<&[usize]>(rng, &[&[3], &[3], &[1], &[2, 3], &[2, 1, 2, 2], &[], &[0]])
                        .to_vec();
                let plain = Case::new(routine, input, [(); 3].map(|()| pick(rng, sizes)), 0);
                cases.push(Case {
                    output,
                    side,
                    uplo,
                    diag,
                    batch,
                    storages,
                    alpha,
                    beta,
                    ..plain
                });
            }
            if depth == Depth::Brief {
                cases = rng.choose_multiple(cases, 4);
            }
            sets.push(CaseSet { route: Route::GENERIC, cases });
        }
    }
    sets
}

/// Fills, copies and reductions.
pub fn housekeeping(device: &Device, depth: Depth) -> Vec<CaseSet> {
    let (rng, mut sets, types) = (&mut Rng::with_seed(2), Vec::new(), types(device));
    for (position, routine) in Routine::HOUSEKEEPING.into_iter().enumerate() {
        for [input, output] in rotating(&types, position, depth, 2) {
            // The first case is long enough for a reduction to take two launches. The others are short and strided.
            let long = if depth == Depth::Brief { 33_000 } else { 70_001 };
            let mut cases = vec![Case { output, ..Case::new(routine, input, [long, 1, 1], 2) }];
            let (storages, sizes) =
                ([(); 3].map(|()| any_storage(rng)), [rng.usize(2..9), rng.usize(2..40), 1]);
            for (batch, [alpha, beta]) in
                [vec![70], vec![2, 3], vec![5], vec![0], vec![9]].into_iter().zip(SCALARS)
            {
                cases.push(Case {
                    output,
                    batch,
                    storages,
                    alpha,
                    beta,
                    ..Case::new(routine, input, sizes, 0)
                });
            }
            cases.push(Case { output, ..Case::new(routine, input, [0, 3, 1], 2) });
            sets.push(CaseSet { route: Route::OneLine, cases });
        }
        if matches!(routine, Routine::Copy | Routine::Axpby | Routine::Dot) {
            let mut case = Case::new(routine, DType::C32, [3, 5, 1], 7);
            case.storages[0].conjugate = true;
            sets.push(CaseSet { route: Route::OneLine, cases: vec![case] });
        }
    }
    sets
}

/// All of `types` at full depth. Otherwise there are a few, and successive indices cycle through them.
fn rotating(
    types: &[[DType; 2]],
    position: usize,
    depth: Depth,
    everyday: usize,
) -> Vec<[DType; 2]> {
    let taken = match depth {
        Depth::Brief => 1,
        Depth::Everyday => everyday,
        Depth::Full => types.len(),
    };
    types.iter().cycle().skip(position * taken).take(taken).copied().collect()
}

/// Problems forced onto `path`, with sizes at the edges of its tiles. There are none if the device lacks it.
pub fn on_path(device: &Device, path: Path, depth: Depth) -> Vec<CaseSet> {
    if device.info().backend == Backend::Host {
        return Vec::new();
    }
    if path == Path::Tensor {
        return tensor::cases(device, depth);
    }
    let widths = &device.info().limits.subgroup_widths;
    if path == Path::Subgroup && widths.is_empty() {
        return Vec::new();
    }
    let policies = SUBGROUP_POLICIES
        .into_iter()
        .filter(|(width, _)| path == Path::Subgroup && widths.contains(width));
    let policies: Vec<_> = policies.map(|(_, policy)| policy).chain([Policy::Auto]).collect();
    let sizes: &[usize] = match (path, depth) {
        (Path::AlignedLarge, Depth::Brief) => &[8, 40, 72],
        (Path::AlignedLarge, _) => &[8, 24, 64, 72, 128, 136, 264],
        (Path::RegisterTiled, Depth::Brief) => &[3, 33, 65],
        (Path::RegisterTiled, _) => &[1, 7, 31, 64, 65, 127, 129, 257],
        (Path::Item | Path::Subgroup, Depth::Everyday | Depth::Full) => {
            &[1, 2, 3, 4, 5, 8, 13, 16, 20, 33, 67]
        }
        _ => &[1, 2, 3, 4, 5, 6, 8, 9, 12, 16, 17, 23, 24],
    };
    let (rng, mut sets, types) = (&mut Rng::with_seed(3 + path as u64), Vec::new(), types(device));
    // Tiled kernels take the longest to compile.
    let everyday = if matches!(path, Path::RegisterTiled | Path::AlignedLarge) { 2 } else { 4 };
    let repeats = if depth == Depth::Full { 2 } else { 1 };
    for (position, routine) in
        Routine::PRODUCTS.into_iter().cycle().take(repeats * Routine::PRODUCTS.len()).enumerate()
    {
        for [input, output] in rotating(&types, position + path as usize, depth, everyday) {
            let storage = if path == Path::AlignedLarge { aligned_storage } else { any_storage };
            let ((side, uplo, diag), mut storages) =
                (pick(rng, &options(routine)), [(); 3].map(|()| storage(rng)));
            if rng.usize(..4) == 0 {
                storages = storages.map(|storage| {
                    Storage::dense(if rng.usize(..3) == 0 { storage.arrangement } else { ColMajor })
                });
            }
            if (path, routine) == (Path::AlignedLarge, Routine::Gemv) {
                storages[1].arrangement = ColMajor;
            }
            let plain = Case::new(routine, input, [(); 3].map(|()| pick(rng, sizes)), 0);
            // A plan for a small batch gets different tiles from a plan for a large one.
            let planned_for = Some(if sets.len() % 3 == 2 { 2 } else { 0 });
            let problem = Case { output, side, uplo, diag, storages, planned_for, ..plain };
            let route = Route::Planned { policy: pick(rng, &policies), path: Some(path), index: 0 };
            sets.push(CaseSet { route, cases: with_counts(problem, depth, rng.usize(..5) == 0) });
        }
    }
    if path == Path::Item {
        sets.extend(large_items::cases(device, depth));
    }
    if path == Path::Packed {
        sets.extend(shared_factors(device, depth));
    }
    if path == Path::Subgroup {
        sets.push(backward_tiles());
    }
    sets
}

/// A triangular product in which a team sweeps several rows and columns of tiles in reverse order.
fn backward_tiles() -> CaseSet {
    let plain = Case::new(Routine::TrmmInto, DType::F32, [33, 21, 0], 5);
    let mut case = Case { side: Side::Right, uplo: Uplo::Upper, ..plain };
    case.storages[2] = Storage { gaps: [0, 7, 0], reversed: 3, ..Storage::default() };
    CaseSet { route: Route::on(Path::Subgroup), cases: vec![case] }
}

/// Products with a shared factor, on various tilings. There are so many items that each group
/// makes several passes.
fn shared_factors(device: &Device, depth: Depth) -> Vec<CaseSet> {
    let problems = [
        (Routine::Gemm, [5, 3, 6]),
        (Routine::Gemv, [12, 1, 7]),
        (Routine::Hemm, [7, 4, 0]),
        (Routine::Trmm, [8, 5, 0]),
    ];
    let (rng, mut sets, types) = (&mut Rng::with_seed(9), Vec::new(), types(device));
    for (position, (routine, sizes)) in problems.into_iter().enumerate() {
        for [input, output] in rotating(&types, position, depth, 2) {
            let mut case =
                Case { output, beta: SCALARS[0][1], ..Case::new(routine, input, sizes, 2) };
            case.storages[0].shared = 1;
            case.storages[2].arrangement = pick(rng, &[ColMajor, RowMajor]);
            case.batch = vec![device.info().limits.compute_units.min(150) * 1000 + 3];
            let route = Route::Planned {
                policy: Policy::Auto,
                path: Some(Path::Packed),
                index: rng.usize(..12),
            };
            sets.push(CaseSet { route, cases: vec![case] });
        }
    }
    sets
}

/// The kernels of the size classes. Each problem runs with two sets of sizes, which mostly share a kernel.
pub fn size_classes(device: &Device, depth: Depth) -> Vec<CaseSet> {
    let (routines, sizes): (&[Routine], &[usize]) = match depth {
        _ if device.info().backend == Backend::Host => return Vec::new(),
        Depth::Brief => (&[Routine::Gemm, Routine::Herk], &[13, 19]),
        _ => (&Routine::PRODUCTS, &[1, 13, 16, 27, 40, 45, 64, 72, 131]),
    };
    let (rng, mut sets, types) = (&mut Rng::with_seed(11), Vec::new(), types(device));
    for (position, &routine) in routines.iter().enumerate() {
        for [input, output] in rotating(&types, position, depth, 2) {
            let storage = if rng.bool() { aligned_storage } else { any_storage };
            let ((side, uplo, diag), storages) =
                (pick(rng, &options(routine)), [(); 3].map(|()| storage(rng)));
            let cases = [(); 2].map(|()| {
                let plain = Case::new(routine, input, [(); 3].map(|()| pick(rng, sizes)), 0);
                with_counts(
                    Case { output, side, uplo, diag, storages, ..plain },
                    Depth::Brief,
                    false,
                )
            });
            let route = Route::SIZE_CLASS;
            sets.push(CaseSet { route, cases: cases.concat() });
        }
    }
    sets
}

/// The split-k path: the shortest sums that it takes, sums with and without a remainder, and sums with enough
/// slices for a team to reduce them. Each plan is made for two items, so a larger batch goes through its
/// workspace in chunks.
pub fn split(device: &Device, depth: Depth) -> Vec<CaseSet> {
    if device.info().backend == Backend::Host {
        return Vec::new();
    }
    let [middling, long, longest] =
        if depth == Depth::Brief { [71, 263, 8219] } else { [1031, 20_011, 20_011] };
    let problems = [
        (Routine::Gemm, [5, 3, 16], Policy::Generic),
        (Routine::Her2k, [7, 7, middling], Policy::Generic),
        (Routine::Gemv, [3, 1, long], Policy::Generic),
        (Routine::Herk, [17, 17, 39], Policy::Generic),
        (Routine::Syr2k, [35, 35, middling], Policy::Auto),
        (Routine::Gemm, [40, 72, middling + 1], Policy::Auto),
        (Routine::Syrk, [3, 3, longest], Policy::Auto),
    ];
    let (rng, mut sets, types) = (&mut Rng::with_seed(10), Vec::new(), types(device));
    for (position, (routine, sizes, policy)) in problems.into_iter().enumerate() {
        // The generic kernels are compiled anyway, so they take all real and complex types.
        let (position, everyday) =
            if policy == Policy::Generic { (2 * position, 4) } else { (position, 1) };
        for [input, output] in rotating(&types, position, depth, everyday) {
            let is_packets = sizes.iter().all(|size: &usize| size.is_multiple_of(8));
            let storages =
                [(); 3].map(|()| if is_packets { aligned_storage(rng) } else { any_storage(rng) });
            let (plain, uplo) =
                (Case::new(routine, input, sizes, 0), pick(rng, &[Uplo::Lower, Uplo::Upper]));
            let problem = Case { output, uplo, storages, planned_for: Some(2), ..plain };
            let index = if policy == Policy::Generic { 0 } else { rng.usize(..4) };
            let route = Route::Planned { policy, path: Some(Path::SplitK), index };
            sets.push(CaseSet { route, cases: with_counts(problem, depth, rng.usize(..3) == 0) });
        }
    }
    sets
}

/// The problem with each pair of scalars, on batches that fill part of one group or span several.
fn with_counts(problem: Case, depth: Depth, has_inner_axis: bool) -> Vec<Case> {
    let [m, n, k] = problem.product_sizes();
    let work = if depth == Depth::Brief { 1 << 13 } else { 1 << 20 };
    let many = (work / (m * n * k + 64)).clamp(2, 1200) | 1;
    let many = if depth == Depth::Brief && m * n * k > work { 2 } else { many };
    // An interleaved batch's strides change with its count, so each count would compile another kernel.
    let is_interleaved = problem.storages.iter().any(|storage| storage.arrangement == Interleaved);
    let counts = if is_interleaved { [many.min(67); 5] } else { [many, many / 2 + 2, 2, 3, 2] };
    let case = |(count, [alpha, beta]): (usize, [c64; 2])| {
        let batch = if has_inner_axis { vec![count.div_ceil(3).max(2), 3] } else { vec![count] };
        Case { batch, alpha, beta, ..problem.clone() }
    };
    counts
        .into_iter()
        .zip(SCALARS)
        .take(if depth == Depth::Brief { 2 } else { 5 })
        .map(case)
        .collect()
}
