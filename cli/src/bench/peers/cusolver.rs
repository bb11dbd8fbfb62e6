//! cuSOLVER's batched Cholesky, eigenvalues and singular values, and its Q, which it forms one at a time.

use std::ffi::c_int;
use std::ptr;

use anyhow::Result;
use manymat::{Buffer, Queue};
use manymat_testkit::solvers::Solver;

use super::Peer;
use super::nvidia::{
    Items, LOWER, Pointer, Session, address, call, data_type, fastest, time_calls,
};
use crate::bench::solvers;

/// The largest matrices of `gesvdjBatched`.
const LARGEST_JACOBI_SVD: usize = 32;
/// `CUSOLVER_EIG_MODE_VECTOR`
const WITH_VECTORS: c_int = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Cholesky,
    FormQ,
    JacobiEigen,
    TridiagonalEigen,
    JacobiSvd,
    /// By way of the normal equations.
    ApproximateSvd,
}

pub struct Cusolver {
    session: Session,
    /// The default settings of the two Jacobi methods, and of the 64-bit interface.
    settings: [Pointer; 3],
}

impl Cusolver {
    pub fn load(queue: &Queue) -> Result<Self> {
        let files = [
            "libcusolver.so.12",
            "libcusolver.so.11",
            "libcusolver.so",
            "cusolver64_12.dll",
            "cusolver64_11.dll",
        ];
        let session = Session::open(
            queue,
            "cuSOLVER",
            &files,
            ["cusolverDnCreate", "cusolverDnSetStream", "cusolverDnDestroy"],
        )?;
        let mut settings: [Pointer; 3] = [ptr::null_mut(); 3];
        for (kind, setting) in ["SyevjInfo", "GesvdjInfo", "Params"].into_iter().zip(&mut settings)
        {
            // SAFETY: that is each function's type.
            unsafe {
                call!(session.library, format!("cusolverDnCreate{kind}"), ptr::from_mut(setting))
            }?;
        }
        Ok(Self { session, settings })
    }

    fn time_items(
        &self,
        queue: &Queue,
        operands: &mut solvers::Operands<'_>,
        repeats: usize,
        method: Method,
    ) -> Result<f64> {
        let (case, items) = (operands.cell.case(repeats), Items::new(queue, operands, repeats)?);
        let Items {
            letter,
            sizes: [m, n, sides],
            count,
            starts: [a, b, c, list],
            tables,
            infos,
            ..
        } = items;
        let (library, handle, [eigen, svd, wide]) =
            (&self.session.library, self.session.handle, self.settings);
        let name = |routine: &str| format!("cusolverDn{letter}{routine}");
        let [orgqr, syevj] = if case.dtype.is_complex() {
            ["ungqr", "heevjBatched"]
        } else {
            ["orgqr", "syevjBatched"]
        }
        .map(name);
        let [jacobi, approximate] = ["gesvdjBatched", "gesvdaStridedBatched"].map(name);
        let [number, real] =
            [case.dtype, case.dtype.real()].map(|dtype| data_type(dtype).unwrap_or(0));
        let (order, square, size) = (i64::from(n), i64::from(n * n), case.dtype.size());
        let (mut len, mut bytes, mut host_bytes): (c_int, usize, usize) = (0, 0, 0);
        let sized = |routine: &str| format!("{routine}_bufferSize");
        // SAFETY: these are the functions' types, and they only write the sizes.
        unsafe {
            let (len, bytes, host_bytes) = (&raw mut len, &raw mut bytes, &raw mut host_bytes);
            match method {
                Method::Cholesky => Ok(()),
                Method::FormQ => call!(library, sized(&orgqr), handle, n, n, n, b, n, list, len),
                Method::JacobiEigen => call!(
                    library,
                    sized(&syevj),
                    handle,
                    WITH_VECTORS,
                    LOWER,
                    n,
                    b,
                    n,
                    list,
                    len,
                    eigen,
                    count
                ),
                Method::TridiagonalEigen => call!(
                    library,
                    sized("cusolverDnXsyevBatched"),
                    handle,
                    wide,
                    WITH_VECTORS,
                    LOWER,
                    order,
                    number,
                    b,
                    order,
                    real,
                    list,
                    number,
                    bytes,
                    host_bytes,
                    i64::from(count),
                ),
                Method::JacobiSvd => call!(
                    library,
                    sized(&jacobi),
                    handle,
                    WITH_VECTORS,
                    m,
                    n,
                    a,
                    m,
                    list,
                    b,
                    m,
                    c,
                    n,
                    len,
                    svd,
                    count
                ),
                Method::ApproximateSvd => call!(
                    library,
                    sized(&approximate),
                    handle,
                    WITH_VECTORS,
                    n,
                    n,
                    n,
                    a,
                    n,
                    square,
                    list,
                    order,
                    b,
                    n,
                    square,
                    c,
                    n,
                    square,
                    len,
                    count,
                ),
            }
        }?;
        let workspace = Buffer::<u8>::zeros(queue, bytes.max(usize::try_from(len)? * size))?;
        let mut on_host = vec![0u8; host_bytes];
        let (work, on_host) = (address(&workspace), on_host.as_mut_ptr());

        // SAFETY: these are the functions' types, and all addresses are in live buffers of the handle's context.
        let run = || unsafe {
            match method {
                Method::Cholesky => {
                    if case.solver != Solver::Potrs {
                        call!(
                            library,
                            name("potrfBatched"),
                            handle,
                            LOWER,
                            n,
                            tables[0],
                            n,
                            infos,
                            count
                        )?;
                    }
                    if case.solver != Solver::Potrf {
                        call!(
                            library,
                            name("potrsBatched"),
                            handle,
                            LOWER,
                            n,
                            sides,
                            tables[0],
                            n,
                            tables[1],
                            n,
                            infos,
                            count
                        )?;
                    }
                    Ok(())
                }
                Method::FormQ => (0..case.count()).try_for_each(|item| {
                    let [q, tau] = [(b, square), (list, order)]
                        .map(|(start, len)| start.byte_add(item * len as usize * size));
                    call!(library, orgqr, handle, n, n, n, q, n, tau, work, len, infos)
                }),
                Method::JacobiEigen => call!(
                    library,
                    syevj,
                    handle,
                    WITH_VECTORS,
                    LOWER,
                    n,
                    b,
                    n,
                    list,
                    work,
                    len,
                    infos,
                    eigen,
                    count
                ),
                Method::TridiagonalEigen => call!(
                    library,
                    "cusolverDnXsyevBatched",
                    handle,
                    wide,
                    WITH_VECTORS,
                    LOWER,
                    order,
                    number,
                    b,
                    order,
                    real,
                    list,
                    number,
                    work,
                    bytes,
                    on_host,
                    host_bytes,
                    infos,
                    i64::from(count),
                ),
                Method::JacobiSvd => call!(
                    library,
                    jacobi,
                    handle,
                    WITH_VECTORS,
                    m,
                    n,
                    a,
                    m,
                    list,
                    b,
                    m,
                    c,
                    n,
                    work,
                    len,
                    infos,
                    svd,
                    count
                ),
                Method::ApproximateSvd => call!(
                    library,
                    approximate,
                    handle,
                    WITH_VECTORS,
                    n,
                    n,
                    n,
                    a,
                    n,
                    square,
                    list,
                    order,
                    b,
                    n,
                    square,
                    c,
                    n,
                    square,
                    work,
                    len,
                    infos,
                    ptr::null_mut::<f64>(),
                    count,
                ),
            }
        };
        let seconds = time_calls(
            queue,
            operands,
            repeats,
            matches!(case.solver, Solver::Orgqr | Solver::Heev),
            run,
        )?;
        operands.verify_peer(queue, repeats).map(|()| seconds)
    }
}

impl Peer for Cusolver {
    fn name(&self) -> &'static str {
        "cusolver"
    }

    fn time_solver(
        &self,
        queue: &Queue,
        operands: &mut solvers::Operands<'_>,
    ) -> Result<Option<f64>> {
        let (solver, [m, n, sides]) = (operands.cell.sample.solver, operands.cell.sample.sizes);
        let methods: &[Method] = match solver {
            _ if m != n || !operands.cell.suits_peers() => &[],
            Solver::Potrf => &[Method::Cholesky],
            Solver::Potrs | Solver::Posv if sides == 1 => &[Method::Cholesky],
            Solver::Orgqr if sides == n => &[Method::FormQ],
            Solver::Heev => &[Method::JacobiEigen, Method::TridiagonalEigen],
            Solver::Gesvd if n <= LARGEST_JACOBI_SVD => {
                &[Method::JacobiSvd, Method::ApproximateSvd]
            }
            Solver::Gesvd => &[Method::ApproximateSvd],
            _ => &[],
        };
        let time = |&method: &Method| {
            operands
                .at_best_rate(|operands, repeats| self.time_items(queue, operands, repeats, method))
        };
        fastest(methods.iter().map(time))
    }
}
