//! Cases for the item path on a CPU, where it also takes products too large for a kernel with exact sizes.

use fastrand::Rng;
use manymat::{Device, DeviceKind, Path, Policy};

use super::{CaseSet, Depth, any_storage, options, pick, rotating, types, with_counts};
use crate::{Case, Route, Routine};

/// The sides end on a tile's edge, just before it, and less than a vector after it.
pub(super) fn cases(device: &Device, depth: Depth) -> Vec<CaseSet> {
    if device.info().kind != DeviceKind::Cpu {
        return Vec::new();
    }
    let problems = [
        (Routine::Gemm, [147, 261, 259]),
        (Routine::Trmm, [131, 67, 0]),
        (Routine::Her2k, [97, 97, 257]),
        (Routine::Hemm, [73, 128, 0]),
        (Routine::Trmm, [34, 259, 0]),
        (Routine::Syrk, [127, 127, 64]),
    ];
    let (rng, mut sets, types) = (&mut Rng::with_seed(11), Vec::new(), types(device));
    let repeats = if depth == Depth::Full { 2 } else { 1 };
    let problems = problems.into_iter().cycle().take(repeats * problems.len());
    for (position, (routine, sizes)) in problems.enumerate() {
        for [input, output] in rotating(&types, position, depth, 1) {
            let (side, uplo, diag) = pick(rng, &options(routine));
            let storages = [(); 3].map(|()| any_storage(rng));
            let problem =
                Case { output, side, uplo, diag, storages, ..Case::new(routine, input, sizes, 0) };
            let route = Route::Planned { policy: Policy::Auto, path: Some(Path::Item), index: 0 };
            sets.push(CaseSet { route, cases: with_counts(problem, depth, false) });
        }
    }
    sets
}
