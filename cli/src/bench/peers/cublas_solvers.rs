//! cuBLAS's batched trsm, LU, inverses, QR and least squares.

use std::ffi::c_int;

use anyhow::Result;
use manymat::{Buffer, Queue, c32, c64};
use manymat_testkit::solvers::Solver;

use super::nvidia::{
    Items, LOWER, Pointer, Session, USUAL, address, call, fastest, table, time_calls,
};
use crate::bench::solvers::{Operands, repeat};

/// The largest matrices of `matinvBatched`.
const LARGEST_DIRECT_INVERSE: usize = 32;

pub fn time(session: &Session, queue: &Queue, operands: &mut Operands<'_>) -> Result<Option<f64>> {
    let (solver, [m, n, _]) = (operands.cell.sample.solver, operands.cell.sample.sizes);
    let ways: &[bool] = match solver {
        _ if !operands.cell.suits_peers() => &[],
        Solver::Invert if n <= LARGEST_DIRECT_INVERSE => &[false, true],
        Solver::Trsm | Solver::Getrs | Solver::Gesv | Solver::Invert | Solver::Geqrf => &[false],
        Solver::Getrf if m == n => &[false],
        Solver::Gels if m >= n => &[false],
        _ => &[],
    };
    let time = |&is_direct: &bool| {
        operands.at_best_rate(|operands, repeats| {
            time_items(session, queue, operands, repeats, is_direct)
        })
    };
    fastest(ways.iter().map(time))
}

fn time_items(
    session: &Session,
    queue: &Queue,
    operands: &mut Operands<'_>,
    repeats: usize,
    is_direct: bool,
) -> Result<f64> {
    let (case, items) = (operands.cell.case(repeats), Items::new(queue, operands, repeats)?);
    let Items { letter, sizes: [m, n, sides], count, tables: [a, b, _, taus], infos, .. } = items;
    // An inverse goes to another batch, and needs pivots of its own.
    let inverted = if case.solver == Solver::Invert { case.count() } else { 0 };
    let order = case.sizes[0];
    let inverses = Buffer::zeros_of(queue, case.dtype, inverted * order * order)?;
    let to_inverses =
        table(queue, address(&inverses), order * order * case.dtype.size(), inverted)?;
    let own_pivots = Buffer::<i32>::zeros(queue, inverted * order)?;
    let pivots = if inverted > 0 { address(&own_pivots) } else { items.starts[3] };
    // A real one is the first half of a complex one.
    let ones = (c32::ONE, c64::ONE);
    let one = if "SC".contains(letter) {
        &raw const ones.0 as Pointer
    } else {
        &raw const ones.1 as Pointer
    };

    let (Session { library, handle, .. }, name) =
        (session, |routine| format!("cublas{letter}{routine}Batched"));
    let run = || {
        let (handle, x, mut info): (_, _, c_int) = (*handle, address(&to_inverses), 0);
        let info = &raw mut info;
        // SAFETY: these are the functions' types, and the tables lead to live buffers of the handle's context.
        unsafe {
            if matches!(case.solver, Solver::Getrf | Solver::Gesv | Solver::Invert) && !is_direct {
                call!(library, name("getrf"), handle, n, a, n, pivots, infos, count)?;
            }
            match case.solver {
                Solver::Trsm => call!(
                    library,
                    name("trsm"),
                    handle,
                    USUAL,
                    LOWER,
                    USUAL,
                    USUAL,
                    n,
                    sides,
                    one,
                    a,
                    n,
                    b,
                    n,
                    count
                ),
                Solver::Getrs | Solver::Gesv => call!(
                    library,
                    name("getrs"),
                    handle,
                    USUAL,
                    n,
                    sides,
                    a,
                    n,
                    pivots,
                    b,
                    n,
                    info,
                    count
                ),
                Solver::Invert if is_direct => {
                    call!(library, name("matinv"), handle, n, a, n, x, n, infos, count)
                }
                Solver::Invert => {
                    call!(library, name("getri"), handle, n, a, n, pivots, x, n, infos, count)
                }
                Solver::Geqrf => {
                    call!(library, name("geqrf"), handle, m, n, a, m, taus, info, count)
                }
                Solver::Gels => call!(
                    library,
                    name("gels"),
                    handle,
                    USUAL,
                    m,
                    n,
                    sides,
                    a,
                    m,
                    b,
                    m,
                    info,
                    infos,
                    count
                ),
                _ => Ok(()),
            }
        }
    };
    let seconds = time_calls(queue, operands, repeats, false, run)?;
    repeat(queue, &inverses, 1, inverses.len(), &mut operands.buffers[0])?;
    operands.verify_peer(queue, repeats).map(|()| seconds)
}
