//! faer's factorisations of real, square matrices, looped over the batch. Each thread reuses its scratch memory.

use anyhow::Result;
use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::cholesky::llt::factor::cholesky_in_place;
use faer::linalg::lu::partial_pivoting as lu;
use faer::linalg::qr::no_pivoting::factor::{qr_in_place, recommended_block_size};
use faer::linalg::{evd, svd, triangular_solve};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::traits::RealField;
use faer::{Mat, MatMut, Par};
use manymat::{Buffer, DType, Float, Order, Queue, View};
use manymat_testkit::solvers::{Case, Solver};
use rayon::prelude::*;

use super::looped_faer::TASK_ELEMENTS;
use crate::bench::solvers::Operands;
use crate::bench::timing;

pub fn time(queue: &Queue, operands: &mut Operands<'_>) -> Result<Option<f64>> {
    use Solver::*;
    let Case { solver, dtype, sizes: [m, n, _], .. } = operands.cell.sample;
    let has_routine = matches!(solver, Trsm | Potrf | Getrf | Gesv | Invert | Geqrf | Heev | Gesvd);
    match dtype {
        _ if !has_routine || m != n || !operands.cell.is_column_major() => Ok(None),
        DType::F32 => time_as::<f32>(queue, operands).map(Some),
        DType::F64 => time_as::<f64>(queue, operands).map(Some),
        _ => Ok(None),
    }
}

/// Times the solver on copies in host memory. The transfers are not timed.
fn time_as<T: Float + RealField>(queue: &Queue, operands: &mut Operands<'_>) -> Result<f64> {
    let (repeats, case) = (operands.cell.repeats, operands.cell.case(operands.cell.repeats));
    operands.reset(queue, repeats)?;
    // An absent operand gets one element for each item, so that all four split into as many chunks.
    let lens = case.uses().map(|used| (used.shape[0] * used.shape[1]).max(1));
    let mut inputs = lens.map(|len| vec![T::zeroed(); len * case.count()]);
    for slot in (0..4).filter(|&slot| case.uses()[slot].is_read) {
        let all = View::from_parts(&operands.buffers[slot], 0, [inputs[slot].len(), 1], [1, 0])?;
        all.typed()?.read(queue, Order::ColMajor, &mut inputs[slot])?;
    }
    let mut results = inputs.clone();
    let reset = |results: &mut [Vec<T>; 4]| {
        results.iter_mut().zip(&inputs).for_each(|(to, from)| to.copy_from_slice(from))
    };
    let seconds = timing::on_host(&mut results, reset, |[a, b, c, list]| {
        let items = (
            a.par_chunks_mut(lens[0]),
            b.par_chunks_mut(lens[1]),
            c.par_chunks_mut(lens[2]),
            list.par_chunks_mut(lens[3]),
        );
        let items = items.into_par_iter().with_min_len(TASK_ELEMENTS.div_ceil(lens[0]));
        items.for_each_init(
            || Scratch::new(case.sizes),
            |scratch, (a, b, c, list)| scratch.run(&case, [a, b, c, list]),
        );
    });

    convert_to_lapack(&case, &mut results);
    for (slot, used) in case.uses().into_iter().enumerate().filter(|(_, used)| used.is_written) {
        let pivots = || Vec::from_iter(results[slot].iter().map(|pivot| pivot.to_c64().re as i32));
        operands.buffers[slot] = match used.dtype {
            DType::I32 => Buffer::from_slice(queue, &pivots())?.erase(),
            _ => Buffer::from_slice(queue, &results[slot])?.erase(),
        };
    }
    operands.verify_peer(queue, repeats).map(|()| seconds)
}

/// Converts faer's permutation to LAPACK's row interchanges, and its Householder factors to tau, their reciprocals.
fn convert_to_lapack<T: Float>(case: &Case, [_, _, _, list]: &mut [Vec<T>; 4]) {
    let number = |value: f64| T::from_c64(value.into());
    for item in list.chunks_mut(case.sizes[0]) {
        let mut rows: Vec<_> = (0..item.len()).map(|row| number(row as f64)).collect();
        for (k, element) in item.iter_mut().enumerate() {
            match case.solver {
                Solver::Geqrf => *element = number(element.to_c64().re.recip()),
                Solver::Getrf | Solver::Gesv => {
                    let from = rows.iter().position(|row| row == element).unwrap_or(k);
                    rows.swap(k, from);
                    *element = number(from as f64 + 1.0);
                }
                _ => {}
            }
        }
    }
}

struct Scratch<T> {
    memory: MemBuffer,
    permutations: [Vec<usize>; 2],
    square: Mat<T>,
}

impl<T: Float + RealField> Scratch<T> {
    fn new([n, _, nrhs]: [usize; 3]) -> Self {
        // More than any of the routines asks for.
        let memory = MemBuffer::new(StackReq::new::<T>(32 * (n.max(nrhs) + 16).pow(2)));
        Self { memory, permutations: [vec![0; n], vec![0; n]], square: Mat::zeros(n, n) }
    }

    /// faer's errors are ignored, because a failure shows when the results are verified.
    fn run(&mut self, case: &Case, [a, b, c, list]: [&mut [T]; 4]) {
        let ([n, _, nrhs], stack, par) = (case.sizes, MemStack::new(&mut self.memory), Par::Seq);
        let matrix = |values, cols| MatMut::from_column_major_slice_mut(values, n, cols);
        let mut a = matrix(a, n);
        match case.solver {
            Solver::Trsm => {
                triangular_solve::solve_lower_triangular_in_place(a.rb(), matrix(b, nrhs), par)
            }
            Solver::Potrf => {
                _ = cholesky_in_place(a, Default::default(), par, stack, Default::default())
            }
            Solver::Geqrf => {
                let block = recommended_block_size::<T>(n, n);
                qr_in_place(a, self.square.get_mut(..block, ..), par, stack, Default::default());
                (0..n).for_each(|k| list[k] = self.square[(k % block, k)]);
            }
            Solver::Heev => {
                let values = DiagMut::from_slice_mut(list);
                _ = evd::self_adjoint_evd(
                    a.rb(),
                    values,
                    Some(matrix(b, n)),
                    par,
                    stack,
                    Default::default(),
                );
            }
            Solver::Gesvd => {
                let (values, u, v) = (DiagMut::from_slice_mut(list), matrix(b, n), matrix(c, n));
                _ = svd::svd(a.rb(), values, Some(u), Some(v), par, stack, Default::default());
            }
            _ => {
                let [forward, back] = &mut self.permutations;
                let (_, rows) = lu::factor::lu_in_place(
                    a.rb_mut(),
                    forward,
                    back,
                    par,
                    stack,
                    Default::default(),
                );
                if case.solver == Solver::Invert {
                    lu::inverse::inverse(self.square.as_mut(), a.rb(), a.rb(), rows, par, stack);
                    return a.copy_from(&self.square);
                }
                if case.solver == Solver::Gesv {
                    lu::solve::solve_in_place(a.rb(), a.rb(), rows, matrix(b, nrhs), par, stack);
                }
                (0..n).for_each(|k| list[k] = T::from_c64((forward[k] as f64).into()));
            }
        }
    }
}
