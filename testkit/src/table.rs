//! The cases that a device is checked on.
//!
//! Compiles are the cost. So all combinations of options run on the generic kernel, and each other path
//! gets a seeded selection of problems, each of which runs with several counts and scalars.

mod blocks;
mod tensor;

use fastrand::Rng;
use manymat::{DType, Device, Diag, Path, Policy, Side, Uplo, c64};

use crate::Arrangement::{ColMajor, Interleaved, RowMajor};
use crate::{Case, FLOATS, Route, Routine, Storage};

/// How much to check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Few and small cases, for simulators and sanitizers.
    Brief,
    /// The everyday suite.
    Everyday,
    /// Every routine in every type on every path, several times over.
    Full,
}

/// Cases that mostly share a kernel.
#[derive(Clone, Debug)]
pub struct Group {
    /// How they are called.
    pub route: Route,
    /// The cases.
    pub cases: Vec<Case>,
}

/// The paths that compile a kernel for the problem.
pub const SPECIALIZED: [Path; 6] = [
    Path::Item,
    Path::Packed,
    Path::Subgroup,
    Path::RegisterTiled,
    Path::AlignedLarge,
    Path::Tensor,
];

/// Each with the width that it asks for.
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

/// All groups for `device`.
pub fn all(device: &Device, depth: Depth) -> Vec<Group> {
    let paths = SPECIALIZED.into_iter().flat_map(|path| on_path(device, path, depth));
    generic(device, depth)
        .into_iter()
        .chain(housekeeping(device, depth))
        .chain(paths)
        .chain(split(device, depth))
        .collect()
}

/// Inputs and outputs: each type, then the mixed ones.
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

/// Dense half of the time; otherwise with any gaps, offset, directions and sharing.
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

/// Whole 16-byte packets in every type, given sizes that are multiples of eight.
pub(crate) fn aligned_storage(rng: &mut Rng) -> Storage {
    let gaps = [0, pick(rng, &[0, 8]), pick(rng, &[0, 16])];
    let (arrangement, reversed) = (pick(rng, &[ColMajor, RowMajor]), pick(rng, &[0, 0, 2, 4]));
    Storage { arrangement, gaps, offset: pick(rng, &[0, 8]), reversed, ..any_storage(rng) }
}

/// One-line calls on the generic kernel: every option, type, transpose and conjugation.
pub fn generic(device: &Device, depth: Depth) -> Vec<Group> {
    let (rng, mut groups) = (&mut Rng::with_seed(1), Vec::new());
    let sizes: &[usize] =
        if depth == Depth::Brief { &[0, 1, 5, 17] } else { &[0, 1, 2, 3, 7, 8, 9, 16, 17, 33] };
    for [input, output] in types(device) {
        for routine in Routine::PRODUCTS {
            let mut cases = Vec::new();
            // Five bits: each operand's order, and each input's conjugation.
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
            groups.push(Group { route: Route::GENERIC, cases });
        }
    }
    groups
}

/// Fills, copies and reductions.
pub fn housekeeping(device: &Device, depth: Depth) -> Vec<Group> {
    let (rng, mut groups, types) = (&mut Rng::with_seed(2), Vec::new(), types(device));
    for (turn, routine) in Routine::HOUSEKEEPING.into_iter().enumerate() {
        for [input, output] in rotating(&types, turn, depth, 2) {
            // Long enough for a reduction to take two launches, then short and strided.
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
            groups.push(Group { route: Route::OneLine, cases });
        }
        if matches!(routine, Routine::Copy | Routine::Axpby | Routine::Dot) {
            let mut case = Case::new(routine, DType::C32, [3, 5, 1], 7);
            case.storages[0].conjugate = true;
            groups.push(Group { route: Route::OneLine, cases: vec![case] });
        }
    }
    groups
}

/// All of `types` for a full check. Otherwise a few, which shift with each turn.
fn rotating(types: &[[DType; 2]], turn: usize, depth: Depth, everyday: usize) -> Vec<[DType; 2]> {
    let taken = match depth {
        Depth::Brief => 1,
        Depth::Everyday => everyday,
        Depth::Full => types.len(),
    };
    types.iter().cycle().skip(turn * taken).take(taken).copied().collect()
}

/// Problems forced onto `path`, with sizes at the edges of its tiles. None if the device lacks the path.
pub fn on_path(device: &Device, path: Path, depth: Depth) -> Vec<Group> {
    if path == Path::Tensor {
        return tensor::groups(device, depth);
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
    let (rng, mut groups, types) =
        (&mut Rng::with_seed(3 + path as u64), Vec::new(), types(device));
    // Tiled kernels take the longest to compile.
    let everyday = if matches!(path, Path::RegisterTiled | Path::AlignedLarge) { 2 } else { 4 };
    let repeats = if depth == Depth::Full { 2 } else { 1 };
    for (turn, routine) in
        Routine::PRODUCTS.into_iter().cycle().take(repeats * Routine::PRODUCTS.len()).enumerate()
    {
        for [input, output] in rotating(&types, turn + path as usize, depth, everyday) {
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
            // Few items get other tiles than many.
            let planned_for = Some(if groups.len() % 3 == 2 { 2 } else { 0 });
            let problem = Case { output, side, uplo, diag, storages, planned_for, ..plain };
            let route = Route::Planned { policy: pick(rng, &policies), path: Some(path), index: 0 };
            groups.push(Group { route, cases: with_counts(problem, depth, rng.usize(..5) == 0) });
        }
    }
    if path == Path::Item {
        groups.extend(blocks::groups(device, depth));
    }
    if path == Path::Packed {
        groups.extend(shared_factors(device, depth));
    }
    if path == Path::Subgroup {
        groups.push(backward_tiles());
    }
    groups
}

/// A triangle that has a team sweep several rows and columns of tiles from the last. See `from_far_end`.
fn backward_tiles() -> Group {
    let plain = Case::new(Routine::TrmmInto, DType::F32, [33, 21, 0], 5);
    let mut case = Case { side: Side::Right, uplo: Uplo::Upper, ..plain };
    case.storages[2] = Storage { gaps: [0, 7, 0], reversed: 3, ..Storage::default() };
    Group { route: Route::on(Path::Subgroup), cases: vec![case] }
}

/// A shared factor, with so many items that groups make several passes, on various tilings.
fn shared_factors(device: &Device, depth: Depth) -> Vec<Group> {
    let problems = [
        (Routine::Gemm, [5, 3, 6]),
        (Routine::Gemv, [12, 1, 7]),
        (Routine::Hemm, [7, 4, 0]),
        (Routine::Trmm, [8, 5, 0]),
    ];
    let (rng, mut groups, types) = (&mut Rng::with_seed(9), Vec::new(), types(device));
    for (turn, (routine, sizes)) in problems.into_iter().enumerate() {
        for [input, output] in rotating(&types, turn, depth, 2) {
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
            groups.push(Group { route, cases: vec![case] });
        }
    }
    groups
}

/// Sums cut into slices: the shortest, with and without terms left over, and with enough slices for teams to
/// add them. Each plan is made for two items, so larger batches take turns in its workspace.
pub fn split(device: &Device, depth: Depth) -> Vec<Group> {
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
    let (rng, mut groups, types) = (&mut Rng::with_seed(10), Vec::new(), types(device));
    for (turn, (routine, sizes, policy)) in problems.into_iter().enumerate() {
        // The generic kernels cost no further compiles, so they take all real and complex types.
        let (turn, everyday) = if policy == Policy::Generic { (2 * turn, 4) } else { (turn, 1) };
        for [input, output] in rotating(&types, turn, depth, everyday) {
            let is_packets = sizes.iter().all(|size: &usize| size.is_multiple_of(8));
            let storages =
                [(); 3].map(|()| if is_packets { aligned_storage(rng) } else { any_storage(rng) });
            let (plain, uplo) =
                (Case::new(routine, input, sizes, 0), pick(rng, &[Uplo::Lower, Uplo::Upper]));
            let problem = Case { output, uplo, storages, planned_for: Some(2), ..plain };
            let index = if policy == Policy::Generic { 0 } else { rng.usize(..4) };
            let route = Route::Planned { policy, path: Some(Path::SplitK), index };
            groups.push(Group { route, cases: with_counts(problem, depth, rng.usize(..3) == 0) });
        }
    }
    groups
}

/// The problem with each pair of scalars, on batches that end within a group and span several.
fn with_counts(problem: Case, depth: Depth, has_inner_axis: bool) -> Vec<Case> {
    let [m, n, k] = problem.product_sizes();
    let work = if depth == Depth::Brief { 1 << 13 } else { 1 << 20 };
    let many = (work / (m * n * k + 64)).clamp(2, 1200) | 1;
    let many = if depth == Depth::Brief && m * n * k > work { 2 } else { many };
    // An interleaved batch's strides change with its count, and each would be another kernel.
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
