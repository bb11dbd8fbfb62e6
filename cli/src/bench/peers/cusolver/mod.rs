//! cuSOLVER as a peer: its batched Cholesky factorisation, eigensolvers and SVDs, and its orgqr, which is not batched.

mod api;

use std::cell::RefCell;
use std::ffi::c_int;
use std::ptr;

use anyhow::Result;
use manymat::{Buffer, Queue};
use manymat_testkit::solvers::Solver;

use self::api::EigMode::Vectors;
use self::api::{Api, GesvdjInfo, Handle, Params, SyevjInfo};
use super::Peer;
use super::library::{Scalar, open};
use super::nvidia::FillMode::Lower;
use super::nvidia::{Batch, DataType, address, enter_context, fastest, time_calls};
use crate::bench::for_field;
use crate::bench::solvers::Operands;

/// The largest order that `gesvdjBatched` takes.
const MAX_GESVDJ_ORDER: usize = 32;

#[derive(Clone, Copy)]
enum Method {
    Potrf,
    Potrs,
    PotrfThenPotrs,
    Orgqr,
    /// Jacobi's eigenvalue method.
    Syevj,
    /// Eigenvalues by reduction to tridiagonal form.
    Syev,
    /// The one-sided Jacobi SVD.
    Gesvdj,
    /// An approximate SVD, from the eigenvectors of AᴴA.
    Gesvda,
}

/// Enqueues a routine. It owns the routine's workspace.
type Call<'a> = Box<dyn Fn() -> Result<()> + 'a>;

pub struct Cusolver {
    api: Api,
    handle: Handle,
    /// These three hold cuSOLVER's default settings.
    params: Params,
    syevj: SyevjInfo,
    gesvdj: GesvdjInfo,
    queue: Queue,
}

impl Peer for Cusolver {
    fn name(&self) -> &'static str {
        "cusolver"
    }

    fn time_solver(&self, queue: &Queue, operands: &mut Operands<'_>) -> Result<Option<f64>> {
        let (sample, [m, n, nrhs]) = (&operands.cell.sample, operands.cell.sample.sizes);
        let methods: &[Method] = match sample.solver {
            _ if m != n || !operands.cell.is_column_major() => &[],
            Solver::Potrf => &[Method::Potrf],
            Solver::Potrs if nrhs == 1 => &[Method::Potrs],
            Solver::Posv if nrhs == 1 => &[Method::PotrfThenPotrs],
            Solver::Orgqr if nrhs == n => &[Method::Orgqr],
            Solver::Heev => &[Method::Syevj, Method::Syev],
            Solver::Gesvd if n <= MAX_GESVDJ_ORDER => &[Method::Gesvdj, Method::Gesvda],
            Solver::Gesvd => &[Method::Gesvda],
            _ => &[],
        };
        fastest(methods.iter().map(|&method| {
            operands.at_best_rate(|operands, repeats| {
                for_field!(sample.dtype, time_method(self, queue, operands, repeats, method))
            })
        }))
    }
}

fn time_method<T: Scalar>(
    cusolver: &Cusolver,
    queue: &Queue,
    operands: &mut Operands<'_>,
    repeats: usize,
    method: Method,
) -> Result<f64> {
    let batch = &Batch::<T>::new(queue, operands, repeats)?;
    let call: Call<'_> = match method {
        Method::Potrf => Box::new(|| cusolver.potrf(batch)),
        Method::Potrs => Box::new(|| cusolver.potrs(batch)),
        Method::PotrfThenPotrs => {
            Box::new(|| cusolver.potrf(batch).and_then(|()| cusolver.potrs(batch)))
        }
        Method::Orgqr => cusolver.orgqr(batch)?,
        Method::Syevj => cusolver.syevj(batch)?,
        Method::Syev => cusolver.syev(batch)?,
        Method::Gesvdj => cusolver.gesvdj(batch)?,
        Method::Gesvda => cusolver.gesvda(batch)?,
    };
    let works_in_b = matches!(method, Method::Orgqr | Method::Syevj | Method::Syev);
    let seconds = time_calls(queue, operands, repeats, works_in_b, call)?;
    operands.verify_peer(queue, repeats).map(|()| seconds)
}

impl Cusolver {
    pub fn load(queue: &Queue) -> Result<Self> {
        let stream = enter_context(queue, "cuSOLVER")?;
        let (api, mut handle) = (Api(open(api::FILES)?), Handle::NULL);
        let (mut params, mut syevj, mut gesvdj) = (Params::NULL, SyevjInfo::NULL, GesvdjInfo::NULL);
        // SAFETY: the stream is alive, and its context is current.
        unsafe {
            api.create(&mut handle)?;
            api.set_stream(handle, stream)?;
            api.create_params(&mut params)?;
            api.create_syevj_info(&mut syevj)?;
            api.create_gesvdj_info(&mut gesvdj)?;
        }
        Ok(Self { api, handle, params, syevj, gesvdj, queue: queue.clone() })
    }

    /// Allocates a workspace of as many elements as `query` reports.
    fn workspace<T: Scalar>(
        &self,
        query: impl FnOnce(&mut c_int) -> Result<()>,
    ) -> Result<(Buffer<T>, c_int)> {
        let mut len = 0;
        query(&mut len)?;
        Ok((Buffer::zeros(&self.queue, len.try_into()?)?, len))
    }

    fn potrf<T: Scalar>(&self, batch: &Batch<T>) -> Result<()> {
        let Batch { sizes: [_, n, _], count, pointer_arrays: [a, ..], infos, .. } = *batch;
        // SAFETY: the batch's pointers lead to live buffers of these sizes.
        unsafe { self.api.potrf(self.handle, Lower, n, a, n, infos, count) }
    }

    fn potrs<T: Scalar>(&self, batch: &Batch<T>) -> Result<()> {
        let Batch { sizes: [_, n, nrhs], count, pointer_arrays: [a, b, ..], infos, .. } = *batch;
        // SAFETY: the batch's pointers lead to live buffers of these sizes.
        unsafe { self.api.potrs(self.handle, Lower, n, nrhs, a, n, b, n, infos, count) }
    }

    fn orgqr<T: Scalar>(&self, batch: &Batch<T>) -> Result<Call<'_>> {
        let Self { ref api, handle, .. } = *self;
        let Batch { sizes: [_, n, _], count, starts: [_, q, _, tau], infos, .. } = *batch;
        // SAFETY: the query writes only the length.
        let query = |len: &mut _| unsafe { api.orgqr_size(handle, n, n, n, q, n, tau, len) };
        let ((workspace, len), order) = (self.workspace(query)?, n as usize);
        Ok(Box::new(move || {
            // SAFETY: the batch's pointers lead to live buffers of `count` items of these sizes.
            (0..count as usize).try_for_each(|item| unsafe {
                let (q, tau) = (q.add(item * order * order), tau.add(item * order));
                api.orgqr(handle, n, n, n, q, n, tau, address(&workspace), len, infos)
            })
        }))
    }

    fn syevj<T: Scalar>(&self, batch: &Batch<T>) -> Result<Call<'_>> {
        let Self { ref api, handle, syevj: params, .. } = *self;
        let Batch { sizes: [_, n, _], count, starts: [_, a, _, w], infos, .. } = *batch;
        let w = w.cast::<T::Part>();
        // SAFETY: the query writes only the length.
        let (workspace, len) = self.workspace(|len| unsafe {
            api.syevj_size(handle, Vectors, Lower, n, a, n, w, len, params, count)
        })?;
        // SAFETY: the batch's pointers lead to live buffers of these sizes.
        Ok(Box::new(move || unsafe {
            let work = address(&workspace);
            api.syevj(handle, Vectors, Lower, n, a, n, w, work, len, infos, params, count)
        }))
    }

    fn syev<T: Scalar>(&self, batch: &Batch<T>) -> Result<Call<'_>> {
        let Self { ref api, handle, params, .. } = *self;
        let Batch { sizes: [_, n, _], count, starts: [_, a, _, w], infos, .. } = *batch;
        let (n, count, a, w) = (i64::from(n), i64::from(count), a.cast(), w.cast());
        let (dtype, real) = (DataType::of(T::DTYPE)?, DataType::of(T::DTYPE.real())?);
        let (mut bytes, mut host_bytes) = (0, 0);
        // SAFETY: the query writes only the sizes.
        unsafe {
            let (bytes, host_bytes) = (&mut bytes, &mut host_bytes);
            api.syev_size(
                handle, params, Vectors, Lower, n, dtype, a, n, real, w, dtype, bytes, host_bytes,
                count,
            )?;
        }
        let workspace = Buffer::<u8>::zeros(&self.queue, bytes)?;
        let host_workspace = RefCell::new(vec![0; host_bytes]);
        // SAFETY: the batch's pointers lead to live buffers of these sizes.
        Ok(Box::new(move || unsafe {
            let (work, host_work) = (address(&workspace), host_workspace.borrow_mut().as_mut_ptr());
            api.syev(
                handle, params, Vectors, Lower, n, dtype, a, n, real, w, dtype, work, bytes,
                host_work, host_bytes, infos, count,
            )
        }))
    }

    fn gesvdj<T: Scalar>(&self, batch: &Batch<T>) -> Result<Call<'_>> {
        let Self { ref api, handle, gesvdj: params, .. } = *self;
        let Batch { sizes: [m, n, _], count, starts: [a, u, v, s], infos, .. } = *batch;
        let s = s.cast::<T::Part>();
        // SAFETY: the query writes only the length.
        let (workspace, len) = self.workspace(|len| unsafe {
            api.gesvdj_size(handle, Vectors, m, n, a, m, s, u, m, v, n, len, params, count)
        })?;
        // SAFETY: the batch's pointers lead to live buffers of these sizes.
        Ok(Box::new(move || unsafe {
            let work = address(&workspace);
            api.gesvdj(handle, Vectors, m, n, a, m, s, u, m, v, n, work, len, infos, params, count)
        }))
    }

    fn gesvda<T: Scalar>(&self, batch: &Batch<T>) -> Result<Call<'_>> {
        let Self { ref api, handle, .. } = *self;
        let Batch { sizes: [_, n, _], count, starts: [a, u, v, s], infos, .. } = *batch;
        let (s, stride, s_stride) = (s.cast::<T::Part>(), i64::from(n * n), i64::from(n));
        // SAFETY: the query writes only the length.
        let (workspace, len) = self.workspace(|len| unsafe {
            api.gesvda_size(
                handle, Vectors, n, n, n, a, n, stride, s, s_stride, u, n, stride, v, n, stride,
                len, count,
            )
        })?;
        // SAFETY: the batch's pointers lead to live buffers of these sizes, and the residuals are optional.
        Ok(Box::new(move || unsafe {
            let (work, residuals) = (address(&workspace), ptr::null_mut());
            api.gesvda(
                handle, Vectors, n, n, n, a, n, stride, s, s_stride, u, n, stride, v, n, stride,
                work, len, infos, residuals, count,
            )
        }))
    }
}

impl Drop for Cusolver {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        drop(unsafe { self.api.destroy(self.handle) });
    }
}
