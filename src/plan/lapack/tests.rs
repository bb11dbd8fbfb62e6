//! Solvers on made-up devices, and their kernels against NVRTC.

use std::collections::HashSet;

use itertools::iproduct;
use manymat_device::Source;

use super::choose::{Algorithm, algorithms};
use super::logged::Logged;
use super::lower::Lowering;
use super::problem::Problem;
use super::task::Task;
use crate::lapack::Status;
use crate::plan::made_up::{
    amd, announce, compile_with_nvrtc, cpu, h100, intel, nvidia, phone, real_queues, sources_of,
};
use crate::plan::schedule::{Load, Schedule};
use crate::plan::{Family, Hardware, Path, Policy, Request};
use crate::problem::call::{Call, Operand};
use crate::problem::formula::Formula;
use crate::problem::lapack::{Op, Sign, Solver, Symmetry};
use crate::problem::ops::Scalar;
use crate::{Batch, DType, DeviceKind, Diag, Order, Queue, Side, Uplo};

const SOLVERS: [Solver; 29] = [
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
    Solver::LogDeterminant,
    Solver::QrInto,
    Solver::GelsdInto,
    Solver::Geev,
    Solver::Trsyl(Op::Plain, Op::Adjoint, Sign::Minus),
    Solver::Sqrtm,
    Solver::Geqp3,
    Solver::Sytrf(Uplo::Upper, Symmetry::Hermitian),
    Solver::Gtsv,
    Solver::Formula(Formula::Expm),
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
    let paths = [3, 32, 300].map(|n| path(Solver::Gesvd, n, &nvidia(90)));
    assert_eq!(paths, [Path::Item, Path::Composed, Path::Blocked]);
    assert_eq!([16, 100].map(|n| path(Solver::Getrf, n, &cpu())), [Path::Item, Path::Blocked]);
}

#[test]
fn spectra_stay_in_registers_for_as_long_as_they_fit() {
    let first_kernel = |solver, dtype, n| {
        sources(&dense(solver, dtype, n), &nvidia(90), Policy::Auto)[0].entry.replace("lapack_", "")
    };
    let kernels =
        [1, 2, 8, 12, 128, 129].map(|n| first_kernel(Solver::Heev(Uplo::Lower), DType::F64, n));
    assert_eq!(
        kernels,
        ["eigen", "tiny_spectrum", "tiny_spectrum", "condense", "condense", "auxiliary"]
    );
    let kernels = [4, 8, 64, 128].map(|n| first_kernel(Solver::Gesvd, DType::C64, n));
    assert_eq!(kernels, ["tiny_spectrum", "condense", "condense", "band"]);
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
    assert_eq!(all.collect::<HashSet<_>>().len(), 3);
}

/// The schedule of `problem` on an H100, after its nested schedules.
fn schedules(problem: &dyn Family, policy: Policy) -> Vec<Schedule> {
    let (device, request) = (h100(), Request { policy, ..Request::default() });
    let outer = problem.choose(&device, request).unwrap().schedule().unwrap();
    outer.nested(&device).unwrap().into_iter().chain([outer]).collect()
}

fn distinct_kernels(problems: impl IntoIterator<Item = Problem>, policy: Policy) -> usize {
    let all = problems.into_iter().flat_map(|problem| schedules(&problem, policy));
    let sources = all.flat_map(|schedule| Vec::from_iter(schedule.sources().cloned()));
    sources.collect::<HashSet<_>>().len()
}

#[test]
fn large_problems_share_a_few_kernels_between_their_sizes() {
    for solver in [Solver::Potrf(Uplo::Lower), Solver::Gesv, Solver::InvertInto, Solver::Geqrf] {
        let of_order = |n| dense(solver, DType::F32, n).with_count(4);
        let first = distinct_kernels([of_order(1000)], Policy::Auto);
        let all =
            distinct_kernels((161..1000).step_by(43).chain([1000]).map(of_order), Policy::Auto);
        assert!(first <= 16 && all <= first + 8, "{solver:?}: {first} and then {all}");
    }
}

#[test]
fn only_short_calls_of_unusual_sizes_take_a_size_class() {
    let suits = |(n, count)| dense(Solver::Gesv, DType::F32, n).suits_size_class(count, &h100());
    let calls = [(13, 4000), (51, 4000), (13, 4_000_000), (7, 4000), (24, 4000)];
    assert_eq!(calls.map(suits), [true, true, false, false, false]);
    assert!(!dense(Solver::Gesv, DType::F32, 13).suits_size_class(4000, &cpu()));

    let with_one_column = |n| Problem::dense(Solver::Gesv, DType::F32, [n; 2], [n, 1]);
    assert!(distinct_kernels((13..52).step_by(2).map(with_one_column), Policy::SizeClass) <= 6);
}

#[test]
fn few_tall_matrices_keep_the_device_busy_but_few_small_ones_cannot() {
    let busy_share = |shape| {
        let problem = Problem::dense(Solver::QrInto, DType::F32, shape, shape).with_count(4);
        let all = schedules(&problem, Policy::Auto).into_iter();
        let loads = Vec::from_iter(all.flat_map(|schedule| schedule.loads));
        Load::busy_share(&loads, 4, h100().limits.compute_units).unwrap()
    };
    let [tall, small] = [[1_000_000, 16], [16, 16]].map(busy_share);
    assert!(tall > 0.5 && small < 0.05, "{tall} and {small}");
}

#[test]
#[ignore = "needs NVRTC on the library path"]
fn nvrtc_compiles_every_solver() {
    compile_with_nvrtc(|device| {
        let sizes = [(3, Policy::Auto), (12, Policy::Auto), (40, Policy::Generic)];
        let with_vectors = [Solver::Heev(Uplo::Upper), Solver::Gesvd];
        let without = [Solver::HeevValues(Uplo::Lower), Solver::GesvdValues];
        let banded = iproduct!(
            with_vectors.into_iter().chain(without),
            [(128, Policy::Auto), (130, Policy::Auto)]
        );
        let problems = iproduct!(SOLVERS, sizes).chain(banded).zip(TYPES.into_iter().cycle());
        let named = problems.flat_map(|((solver, (n, policy)), dtype)| {
            let problem = dense(solver, dtype, n);
            // A formula that has a loop has no generic kernels.
            let policy = if matches!(solver, Solver::Formula(_)) { Policy::Auto } else { policy };
            sources(&problem, device, policy)
                .into_iter()
                .map(move |source| (problem.to_string(), source))
        });
        named.collect()
    });
}

/// Runs `problem` on one matrix `a` of order `n`, with logs of `log_len` entries. It returns the left vectors, the right
/// vectors if there are any, and the values.
fn run_logged(queue: &Queue, problem: &Problem, a: &[f32], log_len: usize) -> [Vec<f32>; 3] {
    let (task, device) = (Task::of(problem), queue.device().hardware());
    let mut schedule = Schedule::default();
    let logged = Logged::candidates(&task, device)[0];
    Lowering::new(device, &mut schedule, 1).logged(task, Logged { log_len, ..logged });
    let executable = schedule.compile(queue).unwrap();

    let buffers =
        [(); 4].map(|()| Batch::from_slice(queue, [1, a.len(), 1], Order::ColMajor, a).unwrap());
    let status = Status::new(queue, 1).unwrap();
    let operands = buffers.iter().map(|batch| Operand::of_view("matrix", &batch.view().erase()));
    let operands = Vec::from_iter(operands.chain([status.operand()]));
    let call = Call { operands: &operands, scalars: &[Scalar::complex(1.0.into())], batch: &[1] };
    let run = |workspace: Option<&_>| executable.run(queue, call, workspace);
    queue.with_workspace_of(executable.workspace_bytes(1), run).unwrap();
    status.check(queue).unwrap();
    [1, 2, 3].map(|slot| buffers[slot].to_vec(queue, Order::ColMajor).unwrap())
}

// No known matrix fills a log of the usual length, so this shortens it.
#[test]
fn an_iteration_is_resumed_after_its_log_has_filled() {
    const N: usize = 12;
    let is_gpu = |queue: &Queue| queue.device().info().kind != DeviceKind::Cpu;
    let queues = Vec::from_iter(real_queues().into_iter().filter(is_gpu));
    if queues.is_empty() {
        announce("NOT TESTED: only GPUs and their simulators log rotations");
    }
    let symmetric = |at: usize| (((at / N + 1) * (at % N + 1)) as f32).powf(1.5).sin();
    let a = Vec::from_iter((0..N * N).map(symmetric));
    for (queue, solver, log_len) in
        iproduct!(&queues, [Solver::Heev(Uplo::Lower), Solver::Gesvd], [96, 144])
    {
        let [u, v, values] = run_logged(queue, &dense(solver, DType::F32, N), &a, log_len);
        let (v, direction) = if solver == Solver::Gesvd { (&v, -1.0) } else { (&u, 1.0) };
        assert!(values[..N].is_sorted_by_key(|value| direction * value), "{solver:?}: {values:?}");
        for (i, j) in iproduct!(0..N, 0..N) {
            let found: f32 = (0..N).map(|k| u[i + k * N] * values[k] * v[j + k * N]).sum();
            assert!((found - a[i + j * N]).abs() < 2e-5, "{solver:?}: {found} at {i}, {j}");
        }
    }
}
