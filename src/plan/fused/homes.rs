//! Where each node of a program lives in its kernel. Local memory is reused once a value has been read.

use crate::plan::team::Room;
use crate::problem::fused::{Factors, Graph, Node, Operation, Role};

/// How a kernel shares out a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Manner {
    pub(super) team_size: usize,
    /// Whether a team's one work-item has the intermediates in registers, in straight code.
    pub(super) in_registers: bool,
    /// Whether each item's operands pass through local memory.
    pub(super) is_staged: bool,
}

pub(super) struct Homes {
    /// For each node that is in local memory.
    pub(super) rooms: Vec<Option<Room>>,
    /// For each operand whose result must be copied to local memory to be sent from there.
    pub(super) exits: Vec<Option<Room>>,
    /// The numbers of local memory for each team, and the most that are in registers at once.
    pub(super) team_len: usize,
    pub(super) most_private: usize,
}

/// The rooms that are taken, each with the last node that needs it.
#[derive(Default)]
struct Arena {
    taken: Vec<(Room, usize)>,
    len: usize,
}

impl Arena {
    /// The first gap for a room of `shape` that is needed from node `first` to `last`.
    fn take(
        &mut self,
        graph: &Graph,
        manner: Manner,
        shape: [usize; 2],
        [first, last]: [usize; 2],
    ) -> Room {
        self.taken.retain(|&(_, until)| until >= first);
        self.taken.sort_by_key(|(room, _)| room.at);
        let fresh = Room::new(shape, graph.dtype, manner.team_size);
        let room = self.taken.iter().fold(fresh, |room, (other, _)| match room.end() <= other.at {
            true => room,
            false => room.from(room.at.max(other.end()), graph.dtype),
        });
        self.taken.push((room, last));
        self.len = self.len.max(room.end());
        room
    }
}

impl Homes {
    pub(super) fn new(graph: &Graph, manner: Manner) -> Self {
        let (last, end) = (graph.last_uses(), graph.nodes.len());
        let (mut arena, mut rooms) = (Arena::default(), vec![None; end]);
        // Operands all arrive before the first step.
        for (index, node) in graph.nodes.iter().enumerate() {
            let Operation::Operand(slot) = node.operation else { continue };
            if manner.is_staged && graph.operands[slot].role != Role::Shared {
                rooms[index] = Some(arena.take(graph, manner, node.shape, [0, last[index]]));
            }
        }

        let (mut private, mut most_private) = (Vec::<(usize, usize)>::new(), 0);
        for (index, &Node { operation, shape: [rows, cols] }) in graph.nodes.iter().enumerate() {
            // Pivots pick rows at run time, which registers do not allow.
            let is_pivoted = matches!(
                operation,
                Operation::Lu(_) | Operation::Solve { factors: Factors::Lu, .. }
            );
            let overwritten = overwritten(operation).filter(|&input| last[input] == index);
            if operation.is_given() {
                continue;
            } else if manner.in_registers && !is_pivoted {
                private.retain(|&(node, _)| last[node] >= index && Some(node) != overwritten);
                private.push((index, rows * cols));
                most_private = most_private.max(private.iter().map(|(_, len)| len).sum());
            } else if let Some(room) = overwritten.and_then(|input| rooms[input]) {
                arena.taken.push((room, last[index]));
                rooms[index] = Some(room);
            } else {
                let shape = [rows, cols + usize::from(matches!(operation, Operation::Lu(_)))];
                rooms[index] = Some(arena.take(graph, manner, shape, [index, last[index]]));
            }
        }

        let mut exits = vec![None; graph.operands.len()];
        for (slot, node) in
            graph.results().filter(|&(_, node)| manner.is_staged && rooms[node].is_none())
        {
            exits[slot] = Some(arena.take(graph, manner, graph.nodes[node].shape, [end; 2]));
        }
        Self { rooms, exits, team_len: arena.len, most_private }
    }
}

/// The node that `operation` can work on in place, if no later one reads that.
fn overwritten(operation: Operation) -> Option<usize> {
    let (term, others) = match operation {
        Operation::Cholesky(a) => (a, vec![]),
        Operation::Solve { a, b, .. } => (b, vec![a]),
        Operation::Product { factors, beta: -1 | 1, addend, .. } => (addend, factors.to_vec()),
        _ => return None,
    };
    (term.is_plain() && others.iter().all(|other| other.node != term.node)).then_some(term.node)
}
