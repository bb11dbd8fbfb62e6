//! Level-3 Fortran BLAS over manymat, for Netlib's testers to preload. It is for tests only: it checks
//! no argument, and any error ends the process.
//!
//! Calls are one-line calls, unless `MANYMAT_NETLIB_PATH` names a path to force on those that it takes.
//! The path of each call is appended to the file `MANYMAT_NETLIB_LOG`.

// These are BLAS's signatures, and their one condition is BLAS's: valid arguments.
#![allow(clippy::missing_safety_doc, clippy::too_many_arguments, missing_docs)]

use std::fmt::Display;
use std::io::Write;
use std::sync::LazyLock;

use manymat::blas::{Trsm, trsm};
use manymat::{
    Any, Buffer, Device, Diag, Error, Float, Order, Path, Queue, Result, Side, Uplo, View, ViewMut,
    c32, c64,
};
use manymat_suite::{Case, Route, Routine};

static QUEUE: LazyLock<Queue> = LazyLock::new(|| Device::best().unwrap().queue().unwrap());
static FORCED: LazyLock<Option<Path>> = LazyLock::new(|| {
    let name = std::env::var("MANYMAT_NETLIB_PATH").ok()?;
    Some(*Path::ALL.iter().find(|path| path.to_string() == name).expect("the name of a path"))
});
static LOG: LazyLock<std::fs::File> = LazyLock::new(|| {
    let path = std::env::var("MANYMAT_NETLIB_LOG").expect("MANYMAT_NETLIB_LOG");
    std::fs::File::options().append(true).create(true).open(path).unwrap()
});

/// A Fortran matrix argument, to be used as `shape` after applying `transpose`.
#[derive(Clone, Copy)]
struct Matrix<T> {
    start: *const T,
    leading: i32,
    transpose: u8,
    shape: [i32; 2],
}

impl<T: Float> Matrix<T> {
    fn stored_shape(&self) -> [usize; 2] {
        let [rows, cols] = self.shape.map(|len| len as usize);
        if self.transpose == b'N' { [rows, cols] } else { [cols, rows] }
    }

    /// All that BLAS may touch, gaps between columns included.
    fn len(&self) -> usize {
        let [rows, cols] = self.stored_shape();
        if rows * cols == 0 { 0 } else { (cols - 1) * self.leading as usize + rows }
    }

    unsafe fn upload(&self) -> Result<Buffer<T>> {
        // SAFETY: the caller's matrix has this extent.
        Buffer::from_slice(&QUEUE, unsafe { std::slice::from_raw_parts(self.start, self.len()) })
    }

    fn view<'a>(&self, buffer: &'a Buffer<T>) -> Result<View<'a, Any>> {
        let stored =
            View::from_parts(buffer, 0, self.stored_shape(), [1, self.leading as isize])?.erase();
        Ok(match self.transpose {
            b'N' => stored,
            b'T' => stored.t(),
            _ => stored.adjoint(),
        })
    }
}

fn matrix<T>(start: *const T, leading: &i32, transpose: u8, rows: &i32, cols: &i32) -> Matrix<T> {
    Matrix {
        start,
        leading: *leading,
        transpose: transpose.to_ascii_uppercase(),
        shape: [*rows, *cols],
    }
}

fn case<T: Float>(routine: Routine, [side, uplo, diag]: [u8; 3], alpha: c64, beta: c64) -> Case {
    Case {
        side: if side.eq_ignore_ascii_case(&b'L') { Side::Left } else { Side::Right },
        uplo: if uplo.eq_ignore_ascii_case(&b'L') { Uplo::Lower } else { Uplo::Upper },
        diag: if diag.eq_ignore_ascii_case(&b'U') { Diag::Unit } else { Diag::NonUnit },
        alpha,
        beta,
        ..Case::new(routine, T::DTYPE, [0; 3], 1)
    }
}

/// Makes a `call` of `routine` on the device, and copies all of C back, so that the tester sees any stray write.
unsafe fn run_with<T: Float>(
    routine: &dyn Display,
    [a, b, c]: [Matrix<T>; 3],
    call: impl Fn(Route, [View<'_, Any>; 2], ViewMut<'_, Any>) -> Result<()>,
) {
    let run = || -> Result<()> {
        // SAFETY: the caller's matrices are valid.
        let (on_a, on_b, mut on_c) = unsafe { (a.upload()?, b.upload()?, c.upload()?) };
        let inputs = [a.view(&on_a)?, b.view(&on_b)?];
        let mut output =
            ViewMut::from_parts(&mut on_c, 0, c.stored_shape(), [1, c.leading as isize])?.erase();
        let path = match FORCED
            .map(|path| call(Route::on(path), inputs, output.view_mut()).map(|()| path))
        {
            None | Some(Err(Error::NoImplementation { .. })) => {
                call(Route::OneLine, inputs, output).map(|()| Path::Generic)?
            }
            Some(forced) => forced?,
        };
        writeln!(&*LOG, "{routine} {path} {}", QUEUE.device().info().backend).unwrap();
        // SAFETY: the caller's C has this extent, and is writable.
        let results = unsafe { std::slice::from_raw_parts_mut(c.start.cast_mut(), c.len()) };
        View::from_parts(&on_c, 0, [c.len(), 1], [1, 0])?.read(&QUEUE, Order::ColMajor, results)
    };
    run().unwrap();
}

unsafe fn run<T: Float>(case: Case, matrices: [Matrix<T>; 3]) {
    // SAFETY: the caller's matrices are valid.
    unsafe {
        run_with(&case.routine, matrices, |route, inputs, c| case.call(&QUEUE, route, inputs, c))
    }
}

/// trsm, with the options of a `case` of trmm.
unsafe fn solve<T: Float>(Case { side, uplo, diag, alpha, .. }: Case, matrices: [Matrix<T>; 3]) {
    let call = |route, [a, _]: [View<'_, Any>; 2], b: ViewMut<'_, Any>| match route {
        Route::Planned { path: Some(path), .. } => {
            Trsm::new(side, uplo, diag, a, &b).path(path).plan(&QUEUE)?.run(&QUEUE, alpha, a, b)
        }
        _ => trsm(&QUEUE, side, uplo, diag, alpha, a, b),
    };
    // SAFETY: the caller's matrices are valid.
    unsafe { run_with(&"trsm", matrices, call) }
}

macro_rules! gemm {
    ($($name:ident $T:ty),*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            transa: &u8, transb: &u8, m: &i32, n: &i32, k: &i32,
            alpha: &$T, a: *const $T, lda: &i32, b: *const $T, ldb: &i32, beta: &$T, c: *mut $T, ldc: &i32,
        ) {
            let matrices = [matrix(a, lda, *transa, m, k), matrix(b, ldb, *transb, k, n), matrix(c, ldc, b'N', m, n)];
            // SAFETY: the arguments are valid for BLAS.
            unsafe { run(case::<$T>(Routine::Gemm, [0; 3], alpha.to_c64(), beta.to_c64()), matrices) }
        }
    )*};
}
gemm!(sgemm_ f32, dgemm_ f64, cgemm_ c32, zgemm_ c64);

macro_rules! symm {
    ($routine:ident: $($name:ident $T:ty),*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            side: &u8, uplo: &u8, m: &i32, n: &i32,
            alpha: &$T, a: *const $T, lda: &i32, b: *const $T, ldb: &i32, beta: &$T, c: *mut $T, ldc: &i32,
        ) {
            let case = case::<$T>(Routine::$routine, [*side, *uplo, 0], alpha.to_c64(), beta.to_c64());
            let k = if case.side == Side::Left { m } else { n };
            // SAFETY: the arguments are valid for BLAS.
            unsafe { run(case, [matrix(a, lda, b'N', k, k), matrix(b, ldb, b'N', m, n), matrix(c, ldc, b'N', m, n)]) }
        }
    )*};
}
symm!(Symm: ssymm_ f32, dsymm_ f64, csymm_ c32, zsymm_ c64);
symm!(Hemm: chemm_ c32, zhemm_ c64);

macro_rules! triangular {
    ($run:ident: $($name:ident $T:ty),*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            side: &u8, uplo: &u8, transa: &u8, diag: &u8, m: &i32, n: &i32,
            alpha: &$T, a: *const $T, lda: &i32, b: *mut $T, ldb: &i32,
        ) {
            // BLAS names the triangle of A as stored, and manymat that of the view.
            let is_lower = uplo.eq_ignore_ascii_case(&b'L') == transa.eq_ignore_ascii_case(&b'N');
            let options = [*side, if is_lower { b'L' } else { b'U' }, *diag];
            let case = case::<$T>(Routine::Trmm, options, alpha.to_c64(), c64::ZERO);
            let (k, b) = (if case.side == Side::Left { m } else { n }, matrix(b, ldb, b'N', m, n));
            // SAFETY: the arguments are valid for BLAS.
            unsafe { $run(case, [matrix(a, lda, *transa, k, k), b, b]) }
        }
    )*};
}
triangular!(run: strmm_ f32, dtrmm_ f64, ctrmm_ c32, ztrmm_ c64);
triangular!(solve: strsm_ f32, dtrsm_ f64, ctrsm_ c32, ztrsm_ c64);

/// Rank-k updates have A alone, which then stands for B too.
macro_rules! rank_update {
    ($routine:ident: $($name:ident $T:ty, $Alpha:ty, $Beta:ty $(, $b:ident $ldb:ident)?);*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            uplo: &u8, trans: &u8, n: &i32, k: &i32,
            alpha: &$Alpha, a: *const $T, lda: &i32, $($b: *const $T, $ldb: &i32,)? beta: &$Beta, c: *mut $T, ldc: &i32,
        ) {
            let case = case::<$T>(Routine::$routine, [0, *uplo, 0], alpha.to_c64(), beta.to_c64());
            let inputs = [matrix(a, lda, *trans, n, k) $(, matrix($b, $ldb, *trans, n, k))?];
            // SAFETY: the arguments are valid for BLAS.
            unsafe { run(case, [inputs[0], inputs[inputs.len() - 1], matrix(c, ldc, b'N', n, n)]) }
        }
    )*};
}
rank_update!(Syrk: ssyrk_ f32, f32, f32; dsyrk_ f64, f64, f64; csyrk_ c32, c32, c32; zsyrk_ c64, c64, c64);
rank_update!(Herk: cherk_ c32, f32, f32; zherk_ c64, f64, f64);
rank_update!(Syr2k: ssyr2k_ f32, f32, f32, b ldb; dsyr2k_ f64, f64, f64, b ldb);
rank_update!(Syr2k: csyr2k_ c32, c32, c32, b ldb; zsyr2k_ c64, c64, c64, b ldb);
rank_update!(Her2k: cher2k_ c32, c32, f32, b ldb; zher2k_ c64, c64, f64, b ldb);
