//! Making a case's call.

use manymat::blas::{Trsm, trsm};
use manymat::lapack::*;
use manymat::{Any, Buffer, Implementation, Path, Queue, Result};

use super::{Case, Solver};
use crate::Route;

/// Gives `$use!` the routine's function, its description, its options, its scalar, its operands and any status.
macro_rules! with_solver {
    ($case:expr, $a:ident, $b:ident, $c:ident, $list:ident, $use:ident) => {{
        let Case { side, uplo, diag, op, .. } = *$case;
        #[allow(unused_variables)]
        let (alpha, rcond) = ($case.alpha(), None::<f64>);
        match $case.solver {
            Solver::Trsm => $use!(trsm, Trsm, (side, uplo, diag), (alpha), (view $a, view_mut $b)),
            Solver::Potrf => $use!(potrf, Potrf, (uplo), (), (view_mut $a), status),
            Solver::Potrs => $use!(potrs, Potrs, (uplo), (), (view $a, view_mut $b)),
            Solver::Posv => $use!(posv, Posv, (uplo), (), (view_mut $a, view_mut $b), status),
            Solver::Getrf => $use!(getrf, Getrf, (), (), (view_mut $a, view_mut $list typed), status),
            Solver::Getrs => $use!(getrs, Getrs, (op), (), (view $a, view $list typed, view_mut $b)),
            Solver::Gesv => $use!(gesv, Gesv, (), (), (view_mut $a, view_mut $list typed, view_mut $b), status),
            Solver::Invert => $use!(invert, Invert, (), (), (view_mut $a), status),
            Solver::Det => $use!(det, Det, (), (), (view $a, view $list typed, view_mut $b)),
            Solver::LogDet => $use!(log_det, LogDet, (), (), (view $a, view $list typed, view_mut $b, view_mut $c)),
            Solver::Geqrf => $use!(geqrf, Geqrf, (), (), (view_mut $a, view_mut $list), status),
            Solver::Orgqr => $use!(orgqr, Orgqr, (), (), (view $a, view $list, view_mut $b)),
            Solver::Ormqr => $use!(ormqr, Ormqr, (side, op), (), (view $a, view $list, view_mut $b)),
            Solver::Gels => $use!(gels, Gels, (), (), (view_mut $a, view_mut $b), status),
            Solver::Gelsd => $use!(gelsd, Gelsd, (), (rcond), (view_mut $a, view_mut $b, view_mut $list typed), status),
            Solver::Heev => $use!(heev, Heev, (uplo), (), (view $a, view_mut $list, view_mut $b), status),
            Solver::HeevValues => $use!(heev_values, HeevValues, (uplo), (), (view $a, view_mut $list), status),
            Solver::Gesvd => $use!(gesvd, Gesvd, (), (), (view $a, view_mut $list, view_mut $b, view_mut $c), status),
            Solver::GesvdValues => $use!(gesvd_values, GesvdValues, (), (), (view $a, view_mut $list), status),
            Solver::PotrfInto => $use!(potrf_into, PotrfInto, (uplo), (), (view $a, view_mut $c), status),
            Solver::GetrfInto => $use!(getrf_into, GetrfInto, (), (), (view $a, view_mut $c, view_mut $list typed), status),
            Solver::GeqrfInto => $use!(geqrf_into, GeqrfInto, (), (), (view $a, view_mut $c, view_mut $list), status),
            Solver::InvertInto => $use!(invert_into, InvertInto, (), (), (view $a, view_mut $c), status),
            Solver::SolveInto => $use!(solve_into, SolveInto, (), (), (view $a, view $b, view_mut $c), status),
        }
    }};
}

/// The description of a call, held to `$route`.
macro_rules! described {
    ($route:expr, $Name:ident, ($($option:ident),*), ($($operand:ident $($typed:ident)?),*)) => {{
        let description = $Name::<Any>::new($($option,)* $($operand.0.view($operand.1)?$(.$typed()?)?),*);
        match $route {
            Route::OneLine => description,
            Route::Planned { policy, path, index } => {
                path.into_iter().fold(description.policy(policy).implementation(index), $Name::path)
            }
        }
    }};
}

impl Case {
    /// Enqueues the call on operands in these buffers.
    pub fn call(
        &self,
        queue: &Queue,
        route: Route,
        buffers: &mut [Buffer<Any>; 4],
    ) -> Result<Option<Status>> {
        let (placements, mut buffers) = (self.placements(), buffers.iter_mut());
        let [a, b, c, list] =
            placements.each_ref().map(|placement| (placement, buffers.next().expect("four")));
        macro_rules! call {
            ($function:ident, $Name:ident, ($($option:ident),*), ($($alpha:ident)?),
             ($($view:ident $operand:ident $($typed:ident)?),*) $(, $status:ident)?) => {
                if route == Route::OneLine {
                    $(let $status =)? $function::<Any>(
                        queue, $($option,)* $($alpha,)? $($operand.0.$view($operand.1)?$(.$typed()?)?),*
                    )?;
                    None$(.or(Some($status)))?
                } else {
                    let plan = described!(route, $Name, ($($option),*), ($($operand $($typed)?),*)).plan(queue)?;
                    $(let mut $status = Status::new(queue, self.count())?;)?
                    plan.run(queue, $($alpha,)? $($operand.0.$view($operand.1)?$(.$typed()?)?,)* $(&mut $status)?)?;
                    None$(.or(Some($status)))?
                }
            };
        }
        Ok(with_solver!(self, a, b, c, list, call))
    }

    /// The implementations on `path`, or on all. The buffers are only described.
    pub fn list(
        &self,
        queue: &Queue,
        path: Option<Path>,
        buffers: &[Buffer<Any>; 4],
    ) -> Result<Vec<Implementation>> {
        let (placements, route) = (self.placements(), path.map_or(Route::BEST, Route::on));
        let [a, b, c, list] = std::array::from_fn(|slot| (&placements[slot], &buffers[slot]));
        macro_rules! list {
            ($function:ident, $Name:ident, $options:tt, $alpha:tt,
             ($($view:ident $operand:ident $($typed:ident)?),*) $(, $status:ident)?) => {
                described!(route, $Name, $options, ($($operand $($typed)?),*)).implementations(queue)
            };
        }
        with_solver!(self, a, b, c, list, list)
    }

    /// Compiles what `route` takes when it is specialised. The buffers are only described.
    pub fn compile(
        &self,
        queue: &Queue,
        route: Route,
        buffers: &[Buffer<Any>; 4],
    ) -> Result<Implementation> {
        let placements = self.placements();
        let [a, b, c, list] = std::array::from_fn(|slot| (&placements[slot], &buffers[slot]));
        macro_rules! compile {
            ($function:ident, $Name:ident, $options:tt, $alpha:tt,
             ($($view:ident $operand:ident $($typed:ident)?),*) $(, $status:ident)?) => {
                described!(route, $Name, $options, ($($operand $($typed)?),*)).plan(queue)?.implementation().clone()
            };
        }
        Ok(with_solver!(self, a, b, c, list, compile))
    }

    /// Buffers of zeros for the operands.
    pub fn allocate(&self, queue: &Queue) -> Result<[Buffer<Any>; 4]> {
        let (placements, uses) = (self.placements(), self.uses());
        let [a, b, c, list] = [0, 1, 2, 3]
            .map(|slot| Buffer::zeros_of(queue, uses[slot].dtype, placements[slot].len));
        Ok([a?, b?, c?, list?])
    }
}
