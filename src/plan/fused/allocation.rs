//! Assigns each node of a fused program to registers or to local memory, which is reused after the node's last use.

use crate::plan::team::SharedTile;
use crate::problem::fused::{Factors, Graph, Node, Operation, Role};

/// How a kernel maps a program onto its work-items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mapping {
    pub(super) team_size: usize,
    /// Whether intermediates stay in the registers of a team of one, in fully unrolled code.
    pub(super) in_registers: bool,
    /// Whether each item's operands pass through local memory.
    pub(super) is_staged: bool,
}

pub(super) struct Allocation {
    /// The shared tile of each node that is in local memory.
    pub(super) tiles: Vec<Option<SharedTile>>,
    /// For each operand whose result is not in local memory already, the tile through which it is staged out.
    pub(super) outputs: Vec<Option<SharedTile>>,
    /// The number of elements of local memory that each team needs.
    pub(super) team_len: usize,
    /// The most elements that are live in registers at once.
    pub(super) peak_private: usize,
}

/// A first-fit allocator of a team's local memory. It holds each live tile with the last node that uses it.
#[derive(Default)]
struct Arena {
    live: Vec<(SharedTile, usize)>,
    len: usize,
}

impl Arena {
    /// Allocates a tile of `shape` that is live from node `first` to node `last`.
    fn allocate(
        &mut self,
        graph: &Graph,
        mapping: Mapping,
        shape: [usize; 2],
        [first, last]: [usize; 2],
    ) -> SharedTile {
        self.live.retain(|&(_, until)| until >= first);
        self.live.sort_by_key(|(tile, _)| tile.at);
        let fresh = SharedTile::new(shape, graph.dtype, mapping.team_size);
        let tile = self.live.iter().fold(fresh, |tile, (other, _)| match tile.end() <= other.at {
            true => tile,
            false => tile.from(tile.at.max(other.end()), graph.dtype),
        });
        self.live.push((tile, last));
        self.len = self.len.max(tile.end());
        tile
    }
}

impl Allocation {
    pub(super) fn new(graph: &Graph, mapping: Mapping) -> Self {
        let (last, end) = (graph.last_uses(), graph.nodes.len());
        let (mut arena, mut tiles) = (Arena::default(), vec![None; end]);
        // All operands are staged in before the first step.
        for (index, node) in graph.nodes.iter().enumerate() {
            let Operation::Operand(slot) = node.operation else { continue };
            if mapping.is_staged && graph.operands[slot].role != Role::Shared {
                tiles[index] = Some(arena.allocate(graph, mapping, node.shape, [0, last[index]]));
            }
        }

        let (mut private, mut peak_private) = (Vec::<(usize, usize)>::new(), 0);
        for (index, &Node { operation, shape: [rows, cols] }) in graph.nodes.iter().enumerate() {
            // Pivoting indexes rows at run time, which is not possible in registers.
            let is_pivoted = matches!(
                operation,
                Operation::Lu(_) | Operation::Solve { factors: Factors::Lu, .. }
            );
            let overwritten = overwritten(operation).filter(|&input| last[input] == index);
            if operation.is_given() {
                continue;
            } else if mapping.in_registers && !is_pivoted {
                private.retain(|&(node, _)| last[node] >= index && Some(node) != overwritten);
                private.push((index, rows * cols));
                peak_private = peak_private.max(private.iter().map(|(_, len)| len).sum());
            } else if let Some(tile) = overwritten.and_then(|input| tiles[input]) {
                arena.live.push((tile, last[index]));
                tiles[index] = Some(tile);
            } else {
                let shape = [rows, cols + usize::from(matches!(operation, Operation::Lu(_)))];
                tiles[index] = Some(arena.allocate(graph, mapping, shape, [index, last[index]]));
            }
        }

        let mut outputs = vec![None; graph.operands.len()];
        for (slot, node) in
            graph.results().filter(|&(_, node)| mapping.is_staged && tiles[node].is_none())
        {
            outputs[slot] = Some(arena.allocate(graph, mapping, graph.nodes[node].shape, [end; 2]));
        }
        Self { tiles, outputs, team_len: arena.len, peak_private }
    }
}

/// The input that `operation` can overwrite with its result, provided that no later node reads it.
fn overwritten(operation: Operation) -> Option<usize> {
    let (term, others) = match operation {
        Operation::Cholesky(a) => (a, vec![]),
        Operation::Solve { a, b, .. } => (b, vec![a]),
        Operation::Product { factors, beta: -1 | 1, addend, .. } => (addend, factors.to_vec()),
        _ => return None,
    };
    (term.is_plain() && others.iter().all(|other| other.node != term.node)).then_some(term.node)
}
