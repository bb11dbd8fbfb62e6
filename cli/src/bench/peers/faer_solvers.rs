//! faer's factorisations of real, square matrices, looped over the batch. They work in place where ours do,
//! and allocate nothing.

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
use manymat::{DType, Float, Queue};
use manymat_testkit::solvers::{Case, Solver};

use super::host::{ScratchPool, SolverArrays};
use crate::bench::solvers::Operands;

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

fn time_as<T: Float + RealField>(queue: &Queue, operands: &mut Operands<'_>) -> Result<f64> {
    let mut arrays = SolverArrays::<T>::new(queue, operands)?;
    let (case, lens) = (arrays.case.clone(), arrays.lens);
    let pool = ScratchPool::new(|| Ok(Scratch::new(case.sizes)))?;
    let seconds = arrays.time(1, |[a, b, c, list]| {
        let items = (a.chunks_mut(lens[0]).zip(b.chunks_mut(lens[1])))
            .zip(c.chunks_mut(lens[2]).zip(list.chunks_mut(lens[3])));
        pool.with(|scratch| {
            items.for_each(|((a, b), (c, list))| scratch.run(&case, [a, b, c, list]));
        });
    });
    convert_to_lapack(&case, &mut arrays.results[3]);
    arrays.verify(queue, operands).map(|()| seconds)
}

/// Converts faer's permutation to LAPACK's row interchanges, and its Householder factors to tau, their reciprocals.
fn convert_to_lapack<T: Float>(case: &Case, list: &mut [T]) {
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
