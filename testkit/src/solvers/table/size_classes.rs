//! Cases for the kernels that take their sizes as arguments: whole problems of a size class, and the blocks of large ones.

use fastrand::Rng;
use manymat::{Backend, Device, DeviceKind, Path};

use super::{sizes_about, types, with_options, with_random_layout};
use crate::Route;
use crate::solvers::Case;
use crate::solvers::Solver::{self, *};
use crate::table::{Depth, pick};

/// Cases of `solver` with random options and layouts, in the types of this `index`.
fn drawn(
    device: &Device,
    (index, depth): (usize, Depth),
    (solver, sizes): (Solver, [usize; 3]),
    rng: &mut Rng,
) -> Vec<Case> {
    let of_type = |dtype| {
        let mut options = with_options(&Case::new(solver, dtype, sizes, solver.kinds().len()));
        with_random_layout(options.swap_remove(rng.usize(..options.len())), rng)
    };
    types(device, index, depth).into_iter().map(of_type).collect()
}

/// Each routine with sizes that fall short of their class. Only GPUs have size classes.
pub fn size_classes(device: &Device, depth: Depth) -> Vec<(Case, Route)> {
    let (solvers, orders): (&[Solver], &[usize]) = match depth {
        _ if device.info().kind != DeviceKind::Gpu => return Vec::new(),
        Depth::Brief => (&[Gesv, PotrfInto, Ormqr], &[13]),
        Depth::Everyday => (&Solver::ALL, &[13, 17, 27, 35]),
        Depth::Full => (&Solver::ALL, &[13, 17, 27, 35, 51, 67, 100]),
    };
    let (rng, route) = (&mut Rng::with_seed(3), Route::SIZE_CLASS);
    let cases = solvers
        .iter()
        .filter(|solver| !solver.is_spectral() && !solver.is_formula())
        .enumerate()
        .flat_map(|(index, &solver)| {
            let sizes = sizes_about(pick(rng, orders), rng);
            drawn(device, (index, depth), (solver, sizes), rng)
        });
    cases.map(|case| (case, route)).collect()
}

/// Problems beyond the exact kernels. The square ones have several slices in their copies and several chunks of pivots,
/// and the tall ones have one and two levels of TSQR.
pub fn large(device: &Device, depth: Depth) -> Vec<(Case, Route)> {
    let mut problems = vec![(Invert, [141, 141, 0]), (Posv, [135, 135, 3])];
    if device.info().kind == DeviceKind::Gpu {
        problems.extend([(Getrf, [300, 41, 0]), (Gels, [1100, 7, 2]), (GeqrfInto, [1270, 13, 0])]);
        problems.extend([(Geqrf, [140, 37, 0]), (QrInto, [2300, 11, 0]), (Gesvd, [1030, 18, 0])]);
    }
    // Divide and conquer is the default only above order 128, but it can be asked for at any order.
    if device.info().kind == DeviceKind::Gpu {
        problems.extend([
            (Heev, [37, 37, 0]),
            (Gesvd, [35, 32, 0]),
            (GesvdValues, [9, 11, 0]),
            (HeevValues, [2, 2, 0]),
        ]);
    }
    if depth == Depth::Full && device.info().kind == DeviceKind::Gpu {
        problems.extend([(Getrf, [133, 290, 0]), (Getrf, [1100, 40, 0]), (Getrf, [2100, 35, 0])]);
        problems.extend([(GelsdInto, [150, 70, 2]), (Gelsd, [67, 135, 1]), (Gels, [1100, 19, 1])]);
        problems.extend([(Getrs, [270, 270, 70]), (Trsm, [200, 200, 130]), (Trtri, [150, 150, 0])]);
        problems.extend([(PotrfInto, [290, 290, 0]), (SolveInto, [260, 260, 1])]);
        problems.extend([(Geqrf, [1200, 70, 0]), (Geqrf, [4096, 3, 0]), (Orgqr, [1500, 40, 40])]);
        problems.extend([
            (Heev, [150, 150, 0]),
            (Gesvd, [131, 140, 0]),
            (Ormqr, [2100, 5, 9]),
            (Gelsd, [6, 1300, 1]),
            (GesvdValues, [9, 1400, 0]),
        ]);
    }
    if depth == Depth::Brief || device.info().backend == Backend::Host {
        return Vec::new();
    }
    let rng = &mut Rng::with_seed(4);
    let cases = problems.into_iter().enumerate().flat_map(|(index, problem)| {
        let [m, n, _] = problem.1;
        let path = match problem.0 {
            Posv | SolveInto | Gels | Gelsd | GelsdInto | QrInto => Path::Composed,
            Gesvd | GesvdValues if m.max(n) > 2 * m.min(n) => Path::Composed,
            _ => Path::Blocked,
        };
        drawn(device, (index, depth), problem, rng)
            .into_iter()
            .map(move |case| (case, Route::on(path)))
    });
    cases.collect()
}
