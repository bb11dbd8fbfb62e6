//! The steps that call a team's routine: products, factorisations, solves and decompositions.

use std::array::from_fn;

use super::Writer;
use crate::plan::fused::allocation::{Storage, stored_shape};
use crate::plan::fused::cost::factors_of;
use crate::problem::fused::{Contraction, Factors, Labels, Operation, STATUS_PART, Term};
use crate::problem::lapack::{B, C, LIST, Solver};
use crate::view::{Axes, Axis};
use crate::{Diag, Uplo};

/// The index along each of `axes` of position `nth`.
fn positions(nth: &str, axes: &Axes<4>) -> Vec<(String, [isize; 4])> {
    let position =
        |at: usize| format!("((u32)({nth}) / {} % {})", Axis::count(&axes[..at]), axes[at].len);
    (0..axes.len()).map(|at| (position(at), axes[at].strides)).collect()
}

impl Writer<'_> {
    pub(super) fn routine(&mut self, index: usize) {
        let (operation, own) = (self.graph.nodes[index].operation, Term::of(index));
        if let Some((factors, labels)) = factors_of(operation) {
            return self.product(index, factors, labels);
        }
        // Factorisations and solves work in place, so they copy their input unless they have taken over its tile.
        if let Operation::Cholesky(x) | Operation::Lu(x) | Operation::Solve { b: x, .. } = operation
        {
            let storage = self.allocation.nodes[index];
            if !matches!(storage, Storage::Local(_)) || self.allocation.nodes[x.node] != storage {
                self.copy(self.access(own), x);
            }
        }
        let call = match operation {
            Operation::Cholesky(_) => format!("factor_cholesky(member, {});", self.matrix(own)),
            Operation::Lu(_) => format!("lu_step(member, {});", self.factors(own)),
            Operation::Solve { factors, a, pivots, .. } => {
                self.solve(factors, a, pivots, &self.matrix(own))
            }
            Operation::Decompose { solver, a, pivots, parts } => {
                self.decompose(index, solver, [a, pivots], parts)
            }
            _ => return,
        };
        self.line(call);
    }

    /// The factors of an LU, which its pivots follow.
    fn factors(&self, lu: Term) -> String {
        self.stored_matrix(lu.node, self.graph.nodes[lu.node].shape)
    }

    fn solve(&self, factors: Factors, a: Term, pivots: Term, b: &str) -> String {
        match factors {
            Factors::Triangle(uplo, diag) => {
                let (is_lower, is_unit) = (uplo == Uplo::Lower, diag == Diag::Unit);
                format!(
                    "solve_triangle(member, {}, {is_lower}, {is_unit}, ONE, {b});",
                    self.matrix(a)
                )
            }
            Factors::Cholesky => format!("solve_cholesky(member, {}, {b});", self.matrix(a)),
            Factors::Lu => {
                let (is_transposed, list) = (pivots.is_transposed, self.factors(pivots));
                let a = self.matrix(if is_transposed { a.t() } else { a });
                format!("solve_lu(member, {a}, pivots_after({list}), {is_transposed}, {b});")
            }
        }
    }

    fn decompose(
        &self,
        index: usize,
        solver: Solver,
        [a, pivots]: [Term; 2],
        parts: [Option<Term>; 4],
    ) -> String {
        let (a, empty) = (self.matrix(a), format!("sized({}, 0, 0)", self.matrix(a)));
        let part = |slot: usize| parts[slot].map_or(empty.clone(), |part| self.matrix(part));
        let [status, b, c, values] = [STATUS_PART, B, C, LIST].map(part);
        let work = || self.stored_matrix(index, stored_shape(self.graph, self.graph.nodes[index]));
        match solver {
            Solver::Det | Solver::LogDet => format!(
                "determinant_step(member, {a}, pivots_after({}), {b}, {c});",
                self.factors(pivots)
            ),
            Solver::QrInto => {
                let is_used = parts[B].is_some_and(|q| self.allocation.last_uses[q.node] > index);
                format!(
                    "explicit_qr(member, {a}, {}, {c}, {});",
                    if is_used { &b } else { &empty },
                    work()
                )
            }
            Solver::Sqrtm => format!(
                "status_step(member, {status}, square_root_driver(member, {a}, {b}, {}));",
                work()
            ),
            Solver::Heev(_) | Solver::HeevValues(_) => {
                format!(
                    "status_step(member, {status}, eigen_driver(member, {a}, {values}, {b}, {}));",
                    work()
                )
            }
            _ => format!(
                "status_step(member, {status}, svd_driver(member, {a}, {values}, {b}, {c}, {}));",
                work()
            ),
        }
    }

    /// The members share the micro-tiles of all the matrices of the result.
    fn product(&mut self, index: usize, factors @ [x, y]: [Term; 2], labels: Labels) {
        let (graph, own) = (self.graph, Term::of(index));
        let (alpha, beta, addend) = match graph.nodes[index].operation {
            Operation::Product { alpha, beta: beta @ (-1 | 1), addend, .. } => {
                (alpha, beta, addend)
            }
            _ => (1, 0, own),
        };
        let accesses = [x, y, own, addend].map(|term| self.access(term));
        let nest = Contraction::new(
            graph.index_lengths(factors, labels),
            labels,
            from_fn(|it| accesses[it].strided.strides),
        );
        let tile = self.fusion.mapping.micro_tile(&nest, graph.dtype, self.device);
        let ([down, across], [rows, cols]) = (tile.shape, [nest.rows.len, nest.cols.len]);
        if let Operation::Gram(_) = graph.nodes[index].operation {
            let [x, y, result] = [x, y, own].map(|term| self.matrix(term));
            return self.line(format!(
                "product_step(member, {down}, {across}, {}, {x}, {y}, gram_epilogue({result}));",
                tile.uses_mma
            ));
        }
        let tiles = rows.div_ceil(down) * cols.div_ceil(across);
        let shifts =
            [positions(&format!("nth / {tiles}"), &nest.outer), positions("k", &nest.summed)]
                .concat();
        let [x, y, result, addend] = from_fn(|it| {
            let own = Vec::from_iter(
                shifts.iter().map(|(position, strides)| (position.clone(), strides[it])),
            );
            accesses[it].matrix(nest.matrix(it), &own)
        });
        let epilogue = format!("sum_epilogue({alpha}, {beta}, {addend}, {result})");
        if shifts.is_empty() {
            return self.line(format!(
                "product_step(member, {down}, {across}, {}, {x}, {y}, {epilogue});",
                tile.uses_mma
            ));
        }
        let (all, sums, depth) =
            (tiles * Axis::count(&nest.outer), Axis::count(&nest.summed), nest.depth.len);
        self.line(format!(
            "for (int nth = member->lane; nth < {all}; nth += TEAM_SIZE) {{\n\
             const MicroTile tile = micro_tile_at((u32)nth % {tiles}, 0, 0, {rows}, {cols}, {down}, {across});\n\
             ZERO_ACCUMULATORS(acc);\n\
             for (int k = 0; k < {sums}; ++k) accumulate(acc, tile, general({x}), general({y}), {depth});\n\
             store_accumulators(acc, tile, {epilogue});\n\
             }} team_barrier();"
        ));
    }
}
