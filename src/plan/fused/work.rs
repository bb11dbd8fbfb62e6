//! How a team shares out each product of a program, and about how much each work-item then does.

use super::homes::Manner;
use crate::DType;
use crate::plan::Hardware;
use crate::plan::hardware::{LOCKSTEP, has_fast_cores};
use crate::plan::team::Patch;
use crate::problem::fused::{Factors, Graph, Node, Operation, Role};

/// The instructions for one element in memory, to set up a product there, and for a step of a solver.
const PER_ELEMENT: usize = 6;
const PER_PRODUCT: usize = 150;
const PER_STEP: usize = 30;

#[derive(Clone, Copy, Default)]
pub(super) struct Work {
    pub(super) instructions: usize,
    /// The part of those that stands for tensor cores, whose work is waited for about half as long.
    pub(super) on_cores: usize,
    pub(super) barriers: usize,
}

impl Manner {
    /// Whether products can go to tensor cores. Floats would spend the gain on conversions.
    pub(super) fn has_cores(self, dtype: DType, device: &Hardware) -> bool {
        dtype == DType::F64 && self.team_size >= LOCKSTEP && has_fast_cores(dtype, device)
    }

    /// For a product of this `shape` and `depth` whose matrices are in memory.
    pub(super) fn patch(
        self,
        (shape, depth): ([usize; 2], usize),
        dtype: DType,
        device: &Hardware,
    ) -> Patch {
        let plain = Patch::of(shape, self.team_size, dtype, device.kind);
        let on_cores = || Patch::on_cores(shape, depth, self.team_size / LOCKSTEP);
        let rival = self.has_cores(dtype, device).then(on_cores);
        rival.filter(|patch| patch.cost < plain.cost).unwrap_or(plain)
    }
}

impl Work {
    pub(super) fn of(graph: &Graph, manner: Manner, device: &Hardware) -> Self {
        let per_term = if graph.dtype.is_complex() { 4 } else { 1 };
        let each = |elements: usize| match manner.in_registers {
            true => elements * per_term,
            false => elements.div_ceil(manner.team_size) * (PER_ELEMENT + per_term),
        };
        let mut work = Self::default();
        for &Node { operation, shape: shape @ [rows, cols] } in &graph.nodes {
            let (instructions, barriers) = match operation {
                // Those that use it pay for reading it.
                Operation::Operand(slot) if graph.operands[slot].role == Role::Shared => (0, 0),
                Operation::Product { factors: [x, _], .. } | Operation::Gram(x) => {
                    let depth = graph.shape(x)[1];
                    let terms = if manner.in_registers {
                        depth * each(rows * cols)
                    } else {
                        let patch = manner.patch((shape, depth), graph.dtype, device);
                        work.on_cores += usize::from(patch.is_on_cores) * depth * patch.cost;
                        PER_PRODUCT + depth * patch.cost
                    };
                    (terms + each(rows * cols), 1)
                }
                Operation::Cholesky(_) | Operation::Lu(_) | Operation::Solve { .. } => {
                    let is_double = matches!(
                        operation,
                        Operation::Solve { factors: Factors::Cholesky | Factors::Lu, .. }
                    );
                    let steps = rows << usize::from(is_double);
                    (steps * (PER_STEP + each(rows * cols / 2)), 2 * steps)
                }
                _ => (each(rows * cols), 1),
            };
            work.instructions += instructions;
            work.barriers += barriers;
        }
        work
    }
}
