//! An interpreter that takes a block of items through a fused program node by node, while it stays in the cache.

mod frame;
mod layout;
mod mesh;
mod solvers;
mod tensor;

use std::sync::Arc;

use manymat_cpu::Mapping;

use self::frame::Frame;
use self::layout::Layout;
pub(crate) use self::mesh::assemble;
use super::blocks::{L1_BLOCK_BYTES, L2_BLOCK_BYTES};
use super::{Blocking, Cost};
use crate::problem::fused::{Arrays, Form, Graph, Operation};
use crate::{Result, c64};

/// Each lane gets its own item if no matrix has more elements than this.
const MAX_LANE_ELEMENTS: usize = 32 * 32;
/// A sequence is not in the cache all at once, so only this fraction of it counts towards the size of a block.
const SEQUENCE_DISCOUNT: usize = 16;
/// The number of steps that a loop with a condition is expected to take, at most.
const USUAL_STEPS: usize = 16;

/// A graph, with the place of each node in scratch memory.
pub(crate) struct Program {
    graph: Arc<Graph>,
    layout: Layout,
}

/// What one item of `graph` takes.
pub(crate) fn cost(graph: &Graph) -> Cost {
    let (sequences, repeats) = (graph.sequences(), graph.repeats(USUAL_STEPS));
    let (mut terms, mut largest) = (0usize, 0);
    for (index, node) in graph.nodes.iter().enumerate() {
        let (len, times) = (node.shape.elements(), repeats[index]);
        let depth = match node.operation {
            Operation::Product { factors, labels, .. } => graph.depth(factors, labels),
            Operation::Gram(x) => graph.shape(x).cols(),
            Operation::Cholesky(_) | Operation::Lu(_) | Operation::Solve { .. } => {
                node.shape.rows()
            }
            Operation::Decompose { a, .. } => {
                16 * graph.shape(a).elements() * graph.shape(a).cols()
            }
            operation if operation.is_view() => continue,
            _ => 1,
        };
        terms = terms.saturating_add(len.saturating_mul(depth + 2).saturating_mul(times));
        if !sequences.is_long(index) {
            largest = largest.max(node.shape.rows() * node.shape.cols());
        }
    }
    let mapping =
        if largest <= MAX_LANE_ELEMENTS { Mapping::MatrixPerLane } else { Mapping::RowPerLane };
    let weight = |node| if sequences.is_long(node) { SEQUENCE_DISCOUNT } else { 1 };
    let buffers = Layout::new(graph, &[], None).buffers;
    let elements =
        buffers.iter().filter(|it| !it.is_shared).map(|it| it.len / weight(it.first_node)).sum();
    Cost { elements, terms, mapping, block_bytes: [L2_BLOCK_BYTES, L1_BLOCK_BYTES] }
}

impl Program {
    pub(crate) fn new(graph: Arc<Graph>, forms: &[Form], blocking: Blocking) -> Self {
        Self { layout: Layout::new(&graph, forms, Some(blocking.format)), graph }
    }

    /// Runs it on its `operands`, in the graph's order.
    pub(crate) fn run(
        &self,
        blocking: Blocking,
        scalars: &[c64],
        operands: &[Arrays<'_>],
        status: &Arrays<'_>,
    ) -> Result<()> {
        blocking.run(&[status.items], |block, run| {
            let mut frame = Frame::new(self, block, run, scalars, operands)?;
            frame.run()?;
            let results = self.graph.results().map(|(slot, node)| (&operands[slot], node));
            results
                .chain([(status, self.graph.status)])
                .try_for_each(|(arrays, node)| frame.node(node).store(run, arrays))
        })
    }
}
