//! Activity analysis: which nodes lie on a differentiable path from the arguments to the results.

use std::collections::{BTreeSet, HashMap};

use crate::problem::fused::{Draft, Function, Operation, Tag, Term};

pub(super) type Nodes = BTreeSet<usize>;

/// The terms whose tangents the tangent of `node` depends on, in the order in which its rules take them.
///
/// The tangent of a factorisation is that of the matrix that it factors, since that is what a solve's rule needs.
pub(super) fn differentiated(draft: &Draft, node: usize) -> Vec<Term> {
    use Function::*;
    match (draft.tag(node), draft.graph.nodes[node].operation) {
        (Some(Tag::Constant), _) => Vec::new(),
        (Some(Tag::LeastSquares { a, b, .. }), _) => vec![a, b],
        (Some(Tag::Function(_, a)), _) => vec![a],
        (Some(Tag::Stack { value, .. }), _) => vec![value],
        (Some(Tag::Next(next)), Operation::Variable(initial)) => vec![initial, next],
        (_, Operation::Map(function, [x, y, z])) => match function {
            Flag | Equal | IsFinite | Greater | GreaterEqual | Floor => Vec::new(),
            Identity | NotPositive | NotInvertible => Vec::new(),
            Select => vec![y, z],
            Add | Subtract | Multiply | Divide | FromParts | Minimum | Maximum | Power | Atan2 => {
                vec![x, y]
            }
            _ => vec![x],
        },
        (_, Operation::Product { factors, .. }) => factors.into(),
        (_, Operation::Solve { pivots, b, .. }) => vec![pivots, b],
        (_, Operation::Part { pivots, .. }) => vec![pivots],
        (_, operation) => operation.terms(),
    }
}

/// The `sources`, which come before node `first`, and the nodes from there on that lie between them and the `roots`.
pub(super) fn active_nodes(draft: &Draft, sources: &Nodes, roots: &[Term], first: usize) -> Nodes {
    let inputs =
        |node| Vec::from_iter(differentiated(draft, node).into_iter().map(|term| term.node));
    let mut readers = HashMap::<usize, Vec<usize>>::new();
    for node in draft.reachable(roots, first, inputs) {
        inputs(node).into_iter().for_each(|input| readers.entry(input).or_default().push(node));
    }
    let (mut active, mut pending) = (sources.clone(), Vec::from_iter(sources.iter().copied()));
    while let Some(node) = pending.pop() {
        pending.extend(
            readers.remove(&node).into_iter().flatten().filter(|&reader| active.insert(reader)),
        );
    }
    active
}
