//! The cost model that ranks the candidate kernels of a fused program.

use super::allocation::Mapping;
use super::choose::Fusion;
use crate::DType;
use crate::plan::Hardware;
use crate::plan::hardware::{Footprint, MMA_LANES};
use crate::plan::search::{bottleneck, weights};
use crate::plan::team::{GroupShape, MicroTile};
use crate::problem::fused::{Factors, Graph, Node, Operand, Operation, Role};

weights! {
    /// The cost model of fused kernels, fitted on an H100.
    pub(super) struct Weights {
        /// The instructions to address, load and store one element in memory.
        per_element: 6.0,
        /// The instructions to set up a product of matrices in memory.
        per_product: 150.0,
        /// The instructions of one step of a factorisation or solve, besides its updates.
        per_step: 30.0,
        /// The cycles that a team waits for its operands.
        start_latency: 5000.0,
        /// The cycles from one of a team's instructions to the next.
        instruction_latency: 4.0,
        /// The same for the work that runs on tensor cores.
        mma_latency: 2.0,
        /// The cycles that a team waits at a barrier.
        barrier_latency: 40.0,
        /// The resident subgroups per scheduler beyond which no more latency is hidden.
        useful_subgroups: 8.0,
    }
}

/// What the busiest work-item does in the whole program.
#[derive(Clone, Copy, Default)]
pub(super) struct Work {
    pub(super) instructions: f64,
    /// The cycles that those instructions and the barriers take if nothing else competes with them.
    latency: f64,
}

impl Mapping {
    /// Whether products may run on tensor cores. In `f32`, the conversions to and from `f64` would cancel the gain.
    pub(super) fn allows_mma(self, dtype: DType, device: &Hardware) -> bool {
        dtype == DType::F64 && self.team_size >= MMA_LANES && device.has_fast_tensor_cores(dtype)
    }

    /// The cheapest micro-tile for a product of matrices in memory, with a result of this `shape` and a k of `depth`.
    pub(super) fn micro_tile(
        self,
        (shape, depth): ([usize; 2], usize),
        dtype: DType,
        device: &Hardware,
    ) -> MicroTile {
        let plain = MicroTile::of(shape, self.team_size, dtype, device.kind);
        let for_mma = || MicroTile::for_mma(shape, depth, self.team_size / MMA_LANES);
        let mma = self.allows_mma(dtype, device).then(for_mma);
        mma.filter(|tile| tile.cost < plain.cost).unwrap_or(plain)
    }
}

impl Work {
    pub(super) fn of(
        graph: &Graph,
        mapping: Mapping,
        device: &Hardware,
        weights: &Weights,
    ) -> Self {
        let per_multiply_add = if graph.dtype.is_complex() { 4.0 } else { 1.0 };
        let each = |elements: usize| match mapping.in_registers {
            true => elements as f64 * per_multiply_add,
            false => {
                elements.div_ceil(mapping.team_size) as f64
                    * (weights.per_element + per_multiply_add)
            }
        };
        let mut work = Self::default();
        for &Node { operation, shape: shape @ [rows, cols] } in &graph.nodes {
            let (ordinary, mma, barriers) = match operation {
                // The steps that use a shared operand pay for reading it.
                Operation::Operand(slot) if graph.operands[slot].role == Role::Shared => continue,
                Operation::Product { factors: [x, _], .. } | Operation::Gram(x)
                    if mapping.in_registers =>
                {
                    (each(rows * cols * (graph.shape(x)[1] + 1)), 0.0, 1.0)
                }
                Operation::Product { factors: [x, _], .. } | Operation::Gram(x) => {
                    let depth = graph.shape(x)[1];
                    let tile = mapping.micro_tile((shape, depth), graph.dtype, device);
                    let (fixed, terms) =
                        (weights.per_product + each(rows * cols), (depth * tile.cost) as f64);
                    if tile.uses_mma { (fixed, terms, 1.0) } else { (fixed + terms, 0.0, 1.0) }
                }
                Operation::Cholesky(_) | Operation::Lu(_) | Operation::Solve { .. } => {
                    let has_two_triangles = matches!(
                        operation,
                        Operation::Solve { factors: Factors::Cholesky | Factors::Lu, .. }
                    );
                    let steps = (rows << usize::from(has_two_triangles)) as f64;
                    (steps * (weights.per_step + each(rows * cols / 2)), 0.0, 2.0 * steps)
                }
                _ => (each(rows * cols), 0.0, 1.0),
            };
            work.instructions += ordinary + mma;
            work.latency += weights.instruction_latency * ordinary
                + weights.mma_latency * mma
                + weights.barrier_latency * barriers;
        }
        work
    }
}

impl Fusion {
    /// The estimated cycles of a multiprocessor per item.
    pub(super) fn cost(&self, graph: &Graph, device: &Hardware, weights: &Weights) -> f64 {
        let Work { instructions, latency } = Work::of(graph, self.mapping, device, weights);
        let GroupShape { team_size, teams } = self.group_shape;
        let moved = graph.operands.iter().map(|&Operand { role, shape: [rows, cols], .. }| {
            rows * cols * (usize::from(role != Role::Shared) + usize::from(role == Role::State))
        });
        let memory =
            (moved.sum::<usize>() * graph.dtype.size()) as f64 / device.arch.memory_bytes_per_cycle;
        let issue = instructions * team_size as f64 / device.issue_width() as f64;
        let local_bytes = self.group_shape.local_bytes(self.needs, device);
        let group_size = self.group_shape.group_size();
        let groups = device.occupancy(Footprint { group_size, registers: 0, local_bytes });
        let useful = weights.useful_subgroups * device.issue_width() as f64 / team_size as f64;
        let resident = useful.min((groups * teams).max(1) as f64);
        bottleneck([memory, issue, (weights.start_latency + latency) / resident, 0.0])
    }
}
