//! Compares every group routine with its batched reference. One kernel holds them all, and an argument selects
//! which to run.

use fastrand::Rng;
use manymat::Order::{ColMajor, RowMajor};
use manymat::Side::{Left, Right};
use manymat::Uplo::{Lower, Upper};
use manymat::group::{Arg, Routine, Routines};
use manymat::lapack::Op;
use manymat::{
    Any, Batch, DType, Diag, Field, Float, Queue, Result, View, ViewMut, blas, c32, c64, lapack,
    reference,
};
use manymat_testkit::rounded;

use super::kernel_queues;
use crate::common::{is_gpu, reference};
use crate::matrices::{assert_near, dominant, uploaded};

/// The order of every operand. Routines work on blocks of them. `COUNT` leaves a group partly empty.
const ORDER: usize = 12;
const COUNT: usize = 3;
const M: usize = 9;
const N: usize = 5;
const K: usize = 8;

/// A case's operands on the host.
struct HostOperands<'a> {
    queue: &'a Queue,
    alpha: c64,
    beta: c64,
    a: &'a Batch<Any>,
    b: &'a Batch<Any>,
    c: &'a mut Batch<Any>,
    pivots: &'a mut Batch<i32>,
}

fn of<T>(batch: &Batch<T>, rows: usize, cols: usize) -> View<'_, T> {
    batch.view().submatrix(..rows, ..cols).unwrap()
}

fn into<T>(batch: &mut Batch<T>, rows: usize, cols: usize) -> ViewMut<'_, T> {
    batch.view_mut().submatrix(..rows, ..cols).unwrap()
}

struct Case {
    routine: Routine,
    /// The arguments of the call in the kernel, after the team.
    arguments: &'static str,
    expected: Box<dyn Fn(HostOperands<'_>) -> Result<()>>,
}

fn case(
    routine: Routine,
    arguments: &'static str,
    expected: impl Fn(HostOperands<'_>) -> Result<()> + 'static,
) -> Case {
    Case { routine, arguments, expected: Box::new(expected) }
}

const PRODUCT: &str = "alpha, a, b, beta, c";

fn products() -> Vec<Case> {
    let mut cases = vec![
        case(Routine::fill(M, N), "alpha, c", |it| {
            blas::fill(it.queue, it.alpha, into(it.c, M, N))
        }),
        case(Routine::copy(M, N), "mm_t(a), c", |it| {
            blas::copy(it.queue, of(it.a, N, M).t(), into(it.c, M, N))
        }),
        case(Routine::scal(M, N), "beta, c", |it| {
            blas::axpby(it.queue, c64::ZERO, of(it.a, M, N), it.beta, into(it.c, M, N))
        }),
        case(Routine::axpy(M, N), "alpha, mm_conj(a), c", |it| {
            blas::axpby(it.queue, it.alpha, of(it.a, M, N).conj(), c64::ONE, into(it.c, M, N))
        }),
        case(Routine::gemm(M, N, K), "alpha, a, mm_conj(mm_t(b)), beta, c", |it| {
            blas::gemm(
                it.queue,
                it.alpha,
                of(it.a, M, K),
                of(it.b, N, K).adjoint(),
                it.beta,
                into(it.c, M, N),
            )
        }),
        case(Routine::gemv(K, M).unstaged(), PRODUCT, |it| {
            blas::gemv(
                it.queue,
                it.alpha,
                of(it.a, K, M),
                of(it.b, M, 1),
                it.beta,
                into(it.c, K, 1),
            )
        }),
        case(Routine::ger(M, N), "alpha, a, b, c", |it| {
            blas::gemm(
                it.queue,
                it.alpha,
                of(it.a, M, 1),
                of(it.b, N, 1).t(),
                c64::ONE,
                into(it.c, M, N),
            )
        }),
        case(Routine::symm(Right, Upper, M, N), PRODUCT, |it| {
            blas::symm(
                it.queue,
                Right,
                Upper,
                it.alpha,
                of(it.a, N, N),
                of(it.b, M, N),
                it.beta,
                into(it.c, M, N),
            )
        }),
        case(Routine::hemv(Lower, K), PRODUCT, |it| {
            blas::hemm(
                it.queue,
                Left,
                Lower,
                it.alpha,
                of(it.a, K, K),
                of(it.b, K, 1),
                it.beta,
                into(it.c, K, 1),
            )
        }),
        case(Routine::syrk(Upper, M, K), "alpha, a, beta, c", |it| {
            blas::syrk(it.queue, Upper, it.alpha, of(it.a, M, K), it.beta, into(it.c, M, M))
        }),
        case(Routine::herk(Lower, N, K), "alpha, a, beta, c", |it| {
            blas::herk(it.queue, Lower, it.alpha.re, of(it.a, N, K), it.beta.re, into(it.c, N, N))
        }),
        case(Routine::syr2k(Lower, N, M), PRODUCT, |it| {
            blas::syr2k(
                it.queue,
                Lower,
                it.alpha,
                of(it.a, N, M),
                of(it.b, N, M),
                it.beta,
                into(it.c, N, N),
            )
        }),
        case(Routine::her2k(Upper, K, N), PRODUCT, |it| {
            blas::her2k(
                it.queue,
                Upper,
                it.alpha,
                of(it.a, K, N),
                of(it.b, K, N),
                it.beta.re,
                into(it.c, K, K),
            )
        }),
    ];
    for (side, uplo, diag, order) in
        [(Left, Lower, Diag::Unit, M), (Right, Lower, Diag::NonUnit, N)]
    {
        let trmm = Routine::trmm(side, uplo, diag, M, N);
        cases.extend([trmm, trmm.unstaged()].map(|routine| {
            case(routine, "alpha, a, c", move |it| {
                blas::trmm(
                    it.queue,
                    side,
                    uplo,
                    diag,
                    it.alpha,
                    of(it.a, order, order),
                    into(it.c, M, N),
                )
            })
        }));
        cases.push(case(Routine::trsm(side, uplo, diag, M, N), "alpha, a, c", move |it| {
            blas::trsm(
                it.queue,
                side,
                uplo,
                diag,
                it.alpha,
                of(it.a, order, order),
                into(it.c, M, N),
            )
        }));
    }
    cases
}

fn solves() -> Vec<Case> {
    let potrs = [Lower, Upper].map(|uplo| {
        case(Routine::potrs(uplo, M, N), "a, c", move |it| {
            lapack::potrs(it.queue, uplo, of(it.a, M, M), into(it.c, M, N))
        })
    });
    let getrs = [Op::Plain, Op::Adjoint].map(|op| {
        case(Routine::getrs(op, M, N), "a, pivots, c", move |it| {
            lapack::getrs(it.queue, op, of(it.a, M, M), of(it.pivots, M, 1), into(it.c, M, N))
        })
    });
    potrs.into_iter().chain(getrs).collect()
}

fn factorisations() -> Vec<Case> {
    let potrf = [Lower, Upper].map(|uplo| {
        case(Routine::potrf(uplo, M), "c", move |it| {
            lapack::potrf(it.queue, uplo, into(it.c, M, M))?.check(it.queue)
        })
    });
    // This block misses the dominant diagonal, so pivoting has to swap rows.
    let getrf = case(Routine::getrf(M, K), "mm_submatrix(c, 0, 2, 12, 10), pivots", |it| {
        let shifted = it.c.view_mut().submatrix(..M, 2..2 + K)?;
        lapack::getrf(it.queue, shifted, into(it.pivots, K, 1))?.check(it.queue)
    });
    potrf.into_iter().chain([getrf]).collect()
}

fn source(cases: &[Case], in_local_memory: bool) -> String {
    let call = |(index, case): (usize, &Case)| {
        format!("if (which == {index}) f{index}(team, {});\n", case.arguments)
    };
    format!(
        "#define IN_LOCAL_MEMORY {}
        MM_KERNEL steered(int which, mm_number alpha, mm_number beta, MM_VIEW(a), MM_VIEW(b), MM_VIEW(c), MM_VIEW(pivots),
                          MM_LAUNCH) {{
            MM_BEGIN(team);
            const mm_matrix pivots = MM_MATRIX(team, pivots), b = MM_MATRIX(team, b);
        #if IN_LOCAL_MEMORY
            const mm_matrix a = own_a(team), c = own_c(team);
            whole(team, MM_MATRIX(team, a), a);
            whole(team, MM_MATRIX(team, c), c);
        #else
            const mm_matrix a = MM_MATRIX(team, a), c = MM_MATRIX(team, c);
        #endif
            {}
            if (IN_LOCAL_MEMORY) whole(team, c, MM_MATRIX(team, c));
        }}",
        u8::from(in_local_memory),
        cases.iter().enumerate().map(call).collect::<String>()
    )
}

fn check<T: Field + Float>(
    queue: &Queue,
    routines: Routines<T>,
    cases: &[Case],
    in_local_memory: bool,
) {
    let own = Routine::local(ORDER, ORDER);
    let routines =
        routines.with("own_a", own).with("own_c", own).with("whole", Routine::copy(ORDER, ORDER));
    let named = cases.iter().enumerate();
    let routines =
        named.fold(routines, |all, (index, case)| all.with(&format!("f{index}"), case.routine));
    let kernel = routines
        .module(queue)
        .unwrap()
        .compile("steered", &source(cases, in_local_memory))
        .unwrap();
    let scalars =
        [c64::new(0.75, -0.5), c64::new(-1.25, 0.25)].map(|scalar| rounded(T::DTYPE, scalar));
    let [alpha, beta] = scalars.map(T::from_c64);

    compare(queue, T::DTYPE, scalars, cases, &|which, given| {
        let scalars = [Arg::scalar(which as i32), Arg::scalar(alpha), Arg::scalar(beta)];
        let views = [
            Arg::view(given.a),
            Arg::view(given.b),
            Arg::view_mut(given.c),
            Arg::view_mut(given.pivots),
        ];
        // SAFETY: these are the kernel's parameters, and no routine is larger than the views.
        unsafe { kernel.launch(queue, COUNT, &Vec::from_iter(scalars.into_iter().chain(views))) }
    });
}

fn compare(
    queue: &Queue,
    dtype: DType,
    [alpha, beta]: [c64; 2],
    cases: &[Case],
    launch: &dyn Fn(usize, HostOperands<'_>) -> Result<()>,
) {
    let mut rng = Rng::with_seed(6);
    for (which, case) in cases.iter().enumerate() {
        // All items share B.
        let [a, b, c] = [COUNT, 1, COUNT]
            .map(|count| Vec::from_iter((0..count).map(|_| dominant(&mut rng, dtype, ORDER))));
        let pivots =
            Vec::from_iter((0..COUNT * M).map(|index| rng.i32((index % M) as i32 + 1..=M as i32)));
        let outcome = |queue: &Queue, run: &dyn Fn(HostOperands<'_>) -> Result<()>| {
            let [a, b, mut c] = [(&a, ColMajor), (&b, RowMajor), (&c, ColMajor)]
                .map(|(it, order)| uploaded(queue, dtype, it, order));
            let mut pivots = Batch::from_slice(queue, [COUNT, M, 1], ColMajor, &pivots).unwrap();
            run(HostOperands { queue, alpha, beta, a: &a, b: &b, c: &mut c, pivots: &mut pivots })
                .unwrap();
            (reference::read::<c64, _>(queue, &c).unwrap(), pivots.to_vec(queue, ColMajor).unwrap())
        };
        let (found, expected) =
            (outcome(queue, &|given| launch(which, given)), outcome(&reference(), &case.expected));
        let what = format!("{:?}", case.routine);
        assert_eq!(found.1, expected.1, "{what}");
        found
            .0
            .iter()
            .zip(&expected.0)
            .for_each(|(found, expected)| assert_near(found, expected, dtype, 30.0, &what));
    }
}

fn all() -> Vec<Case> {
    [products(), solves(), factorisations()].into_iter().flatten().collect()
}

#[test]
fn routines_work_on_global_memory() {
    kernel_queues().iter().for_each(|queue| check(queue, Routines::<c32>::new(), &all(), false));
}

#[test]
fn routines_work_on_local_memory() {
    kernel_queues()
        .iter()
        .for_each(|queue| check(queue, Routines::<f32>::new().team_size(64), &all(), true));
}

#[test]
fn teams_share_an_item() {
    let shared = |case: Case| Case { routine: case.routine.shared(), ..case };
    for queue in kernel_queues() {
        let mut cases: Vec<_> = [products(), solves()].into_iter().flatten().map(shared).collect();
        // A CPU compiles slowly and has only one thread map, so a third of the cases is enough.
        if !is_gpu(queue.device()) {
            cases = cases.into_iter().step_by(3).collect();
        }
        check(&queue, Routines::<f32>::new().team_size(4).teams_per_item(3), &cases, false);
    }
}
