//! Solvers on made-up devices, and their kernels against NVRTC.

use itertools::iproduct;
use manymat_device::Source;

use super::choose::{Algorithm, algorithms};
use super::problem::Problem;
use super::task::Task;
use crate::plan::made_up::{amd, compile_with_nvrtc, cpu, intel, nvidia, phone, sources_of};
use crate::plan::{Family, Hardware, Path, Policy, Request};
use crate::problem::lapack::{Op, Solver};
use crate::{DType, Diag, Side, Uplo};

const SOLVERS: [Solver; 19] = [
    Solver::Trsm(Side::Right, Uplo::Upper, Diag::NonUnit),
    Solver::Posv(Uplo::Lower),
    Solver::Gesv,
    Solver::Getrs(Op::Adjoint),
    Solver::Invert,
    Solver::Getri,
    Solver::GetrfUnpivoted,
    Solver::LogDet,
    Solver::Geqrf,
    Solver::Orgqr,
    Solver::Gels,
    Solver::Gelsd,
    Solver::Heev(Uplo::Upper),
    Solver::Gesvd,
    Solver::CopyTriangle(Uplo::Lower, Diag::Unit),
    Solver::PotrfInto(Uplo::Upper),
    Solver::GeqrfInto,
    Solver::InvertInto,
    Solver::SolveInto,
];
const TYPES: [DType; 4] = [DType::F32, DType::F64, DType::C32, DType::C64];

/// A problem on dense, column-major matrices of order `n`.
fn dense(solver: Solver, dtype: DType, n: usize) -> Problem {
    Problem::dense(solver, dtype, [n; 2], [n; 2]).with_count(1024)
}

fn sources(problem: &Problem, device: &Hardware, policy: Policy) -> Vec<Source> {
    sources_of(problem, device, Request { policy, ..Request::default() })
}

#[test]
fn every_size_fits_every_device() {
    let devices = [nvidia(90), nvidia(75), amd(), intel(), phone(), cpu()];
    for (index, (device, solver, n)) in iproduct!(&devices, SOLVERS, [0, 1, 7, 33, 130]).enumerate()
    {
        let problem = dense(solver, TYPES[index % TYPES.len()], n);
        let sources = sources(&problem, device, Policy::Auto);
        assert!(!sources.is_empty(), "{problem} on {device}");
        for source in sources {
            assert!(source.group_size <= device.limits.max_group_size, "{problem} on {device}");
            assert!(source.local_bytes <= device.limits.local_memory, "{problem} on {device}");
        }
    }
}

#[test]
fn teams_grow_with_the_matrices_until_blocking_takes_over() {
    let path = |solver, n, device: &Hardware| {
        let problem: &dyn Family = &dense(solver, DType::F64, n);
        problem.choose(device, Request::default()).unwrap().implementation.path()
    };
    let paths = [3, 16, 96, 97].map(|n| path(Solver::Getrf, n, &nvidia(90)));
    assert_eq!(paths, [Path::Item, Path::RegisterTiled, Path::RegisterTiled, Path::Blocked]);
    let paths = [128, 129].map(|n| path(Solver::Invert, n, &nvidia(90)));
    assert_eq!(paths, [Path::RegisterTiled, Path::Blocked]);
    let paths = [3, 32, 48, 96, 300].map(|n| path(Solver::Gesvd, n, &nvidia(90)));
    assert_eq!(paths, [Path::Item, Path::Packed, Path::Composed, Path::Composed, Path::Composed]);
    let paths = [40, 64].map(|n| path(Solver::Heev(Uplo::Lower), n, &nvidia(90)));
    assert_eq!(paths, [Path::Packed, Path::Composed]);
    assert_eq!([16, 100].map(|n| path(Solver::Getrf, n, &cpu())), [Path::Item, Path::Blocked]);
}

#[test]
fn teams_stage_what_they_would_otherwise_copy_or_read_across_its_rows() {
    let is_staged = |task: Task| match algorithms(&task, &nvidia(90))[0] {
        Algorithm::Kernel(teams) => teams.is_staged,
        other => panic!("{other}"),
    };
    let [in_place, out_of_place] =
        [Solver::Getrf, Solver::GetrfInto].map(|solver| Task::of(&dense(solver, DType::F32, 64)));
    let row_major = Task { a: in_place.a.t(), ..in_place };
    assert_eq!([in_place, out_of_place, row_major].map(is_staged), [false, true, true]);
}

#[test]
fn small_calls_share_a_few_kernels() {
    let all = (0..100)
        .flat_map(|n| sources(&dense(Solver::Gesv, DType::F32, n), &nvidia(90), Policy::Generic));
    assert_eq!(all.collect::<std::collections::HashSet<_>>().len(), 3);
}

#[test]
#[ignore = "needs NVRTC on the library path"]
fn nvrtc_compiles_every_solver() {
    compile_with_nvrtc(|device| {
        let sizes = [(3, Policy::Auto), (12, Policy::Auto), (40, Policy::Generic)];
        let with_vectors = [Solver::Heev(Uplo::Upper), Solver::Gesvd];
        let without = [Solver::HeevValues(Uplo::Lower), Solver::GesvdValues];
        let banded = iproduct!(with_vectors.into_iter().chain(without), [(128, Policy::Auto)]);
        let problems = iproduct!(SOLVERS, sizes).chain(banded).zip(TYPES.into_iter().cycle());
        let named = problems.flat_map(|((solver, (n, policy)), dtype)| {
            let problem = dense(solver, dtype, n);
            sources(&problem, device, policy)
                .into_iter()
                .map(move |source| (problem.to_string(), source))
        });
        named.collect()
    });
}
