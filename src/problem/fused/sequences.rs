//! Which nodes of a finished graph hold sequences, rather than the small arrays of one step.

use std::collections::HashSet;

use super::{Graph, Operation, Shape, Term};

/// A sequence of up to so many steps is stored and computed with like any other array.
const MAX_SHORT_STEPS: usize = 16;

pub(crate) struct Sequences {
    /// The nodes whose storage a loop moves through, reading or writing.
    streamed: HashSet<usize>,
    /// The numbers of steps of the long loops that do so.
    lengths: HashSet<usize>,
    long: HashSet<usize>,
}

impl Graph {
    pub(crate) fn sequences(&self) -> Sequences {
        let (mut streamed, mut lengths, mut long) =
            (HashSet::new(), HashSet::new(), HashSet::new());
        for (index, node) in self.nodes.iter().enumerate() {
            let Operation::Element { sequence, axis, .. } = node.operation else { continue };
            let located = self.locate(Term::of(index));
            let steps = self.shape(sequence)[axis];
            lengths.extend((steps > MAX_SHORT_STEPS).then_some(steps));
            if located.is_streamed() {
                streamed.insert(located.node);
                long.extend((steps > MAX_SHORT_STEPS).then_some(located.node));
            }
        }
        let mut sequences = Sequences { streamed, lengths, long };
        let mut depth = 0;
        for (index, node) in self.nodes.iter().enumerate() {
            match node.operation {
                Operation::Begin { .. } => depth += 1,
                Operation::End(_) => depth -= 1,
                Operation::Operand(_)
                | Operation::Map(..)
                | Operation::Place { .. }
                | Operation::Reduce(..)
                | Operation::Product { .. }
                    if depth == 0 && sequences.has_long_axis(node.shape) =>
                {
                    sequences.long.insert(index);
                }
                _ => {}
            }
        }
        sequences
    }
}

impl Sequences {
    pub(crate) fn is_streamed(&self, node: usize) -> bool {
        self.streamed.contains(&node)
    }

    /// Whether a node has an axis for the steps of a long loop. This is a guess from its shape, and affects only speed.
    pub(crate) fn is_long(&self, node: usize) -> bool {
        self.long.contains(&node)
    }

    pub(crate) fn has_long_axis(&self, shape: Shape) -> bool {
        shape.iter().any(|len| self.lengths.contains(len))
    }
}
