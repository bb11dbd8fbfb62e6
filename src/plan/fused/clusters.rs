//! Elementwise fusion. Consecutive nodes of one shape share a loop over their elements, so the values between them stay in
//! registers and need no barrier.

use super::allocation::{Home, Mapping};
use crate::problem::fused::{Function, Graph, Operation, Shape, Term};

/// A team reduces this many terms or more together, if their result is a single element.
const MIN_SHARED_TERMS: usize = 32;

/// The nodes that one step of a kernel computes.
pub(super) struct Cluster {
    pub(super) nodes: Vec<usize>,
    /// Whether it is a loop over the elements. Any other step has one node.
    pub(super) is_elementwise: bool,
}

impl Cluster {
    pub(super) fn first(&self) -> usize {
        self.nodes[0]
    }

    pub(super) fn last(&self) -> usize {
        self.nodes[self.nodes.len() - 1]
    }
}

/// The terms of `operation`, each with whether it is read only at the position of the element that is computed.
pub(super) fn reads(operation: Operation) -> Vec<(Term, bool)> {
    let is_aligned = |nth: usize| match operation {
        Operation::Map(function, _) => function.is_elementwise() || function == Function::Lower,
        Operation::Variable(_) => true,
        Operation::Place { .. } => nth == 1,
        Operation::Product { beta, .. } => nth == 2 && beta != 0,
        _ => false,
    };
    operation.terms().into_iter().enumerate().map(|(nth, term)| (term, is_aligned(nth))).collect()
}

/// Whether a read of `term` gives each element of a result of this `shape` the same element of the term's node.
pub(super) fn is_same_element(
    graph: &Graph,
    (term, is_aligned): (Term, bool),
    shape: Shape,
) -> bool {
    let node = graph.nodes[term.node];
    is_aligned
        && node.shape == shape
        && !node.operation.is_view()
        && (!term.is_transposed || shape == Shape::SCALAR)
}

impl Mapping {
    /// Whether one work-item computes each element of node `index` by itself.
    fn is_elementwise(self, graph: &Graph, index: usize) -> bool {
        let node = graph.nodes[index];
        match node.operation {
            Operation::Map(..) | Operation::Place { .. } | Operation::Gather { .. } => true,
            Operation::Counter(_) | Operation::Variable(_) => true,
            Operation::Product { .. } | Operation::Gram(_) => self.home == Home::Registers,
            Operation::Reduce(_, x) => {
                self.team_size == 1
                    || node.shape != Shape::SCALAR
                    || graph.shape(x).elements() < MIN_SHARED_TERMS
            }
            _ => false,
        }
    }

    /// The steps of a kernel, in their order. Views and what is given take none.
    pub(super) fn clusters(self, graph: &Graph) -> Vec<Cluster> {
        let mut clusters = Vec::<Cluster>::new();
        for (index, node) in graph.nodes.iter().enumerate() {
            if node.operation.is_given() || node.operation.is_view() {
                continue;
            }
            let is_elementwise = self.is_elementwise(graph, index);
            let can_join = |open: &Cluster| {
                let is_ready = |read @ (term, _): (Term, bool)| {
                    open.nodes.binary_search(&graph.locate(term).node).is_err()
                        || is_same_element(graph, read, node.shape)
                };
                open.is_elementwise
                    && graph.nodes[open.first()].shape == node.shape
                    && reads(node.operation).into_iter().all(is_ready)
            };
            match clusters.last_mut().filter(|open| is_elementwise && can_join(open)) {
                Some(open) => open.nodes.push(index),
                None => clusters.push(Cluster { nodes: vec![index], is_elementwise }),
            }
        }
        clusters
    }
}
