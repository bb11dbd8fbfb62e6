//! An interpreter that takes a block of items through a fused program node by node, while it stays in the cache.

use std::sync::Arc;

use manymat_cpu::elementwise::{copy, fill, keep_triangle, mirror, set_identity};
use manymat_cpu::lapack::status::{Rule, Status};
use manymat_cpu::lapack::{self, Triangular};
use manymat_cpu::{
    Block, Function as Elementwise, Mapping, Matrix, Triangle, check_interrupt, map, multiply,
    multiply_lower,
};

use super::blocks::{L1_BLOCK_BYTES, L2_BLOCK_BYTES, Run};
use super::{Blocking, Cost};
use crate::problem::fused::{Factors, Function, Graph, Node, Operation, Term};
use crate::problem::matrices::Matrices;
use crate::{Diag, Result, c64};

/// Each lane gets its own item if no node has more elements than this.
const MAX_LANE_ELEMENTS: usize = 32 * 32;

/// A graph, with the nodes whose storage can be reused after each step.
pub(crate) struct Program {
    graph: Arc<Graph>,
    released: Vec<Vec<usize>>,
}

/// A node's matrix. An LU also has its pivots.
#[derive(Clone, Copy)]
struct Value<'a> {
    matrix: Matrix<'a>,
    pivots: Option<Matrix<'a>>,
}

impl<'a> Value<'a> {
    fn pivots(self) -> Matrix<'a> {
        self.pivots.expect("an LU is given space for its pivots")
    }
}

impl Program {
    pub(crate) fn new(graph: Arc<Graph>) -> Self {
        let mut released = vec![Vec::new(); graph.nodes.len() + 1];
        for (node, last) in graph.last_uses().into_iter().enumerate() {
            released[last].push(node);
        }
        Self { graph, released }
    }

    pub(crate) fn cost(&self) -> Cost {
        let len =
            |node: usize| self.graph.nodes[node].shape.into_iter().fold(1, usize::saturating_mul);
        let (mut live, mut elements, mut terms, mut largest) = (0usize, 0, 0usize, 0);
        for (index, node) in self.graph.nodes.iter().enumerate() {
            live = live.saturating_add(len(index));
            (elements, largest) = (elements.max(live), largest.max(len(index)));
            live = self.released[index]
                .iter()
                .fold(live, |live, &node| live.saturating_sub(len(node)));
            let depth = match node.operation {
                Operation::Product { factors: [x, _], .. } | Operation::Gram(x) => {
                    self.graph.shape(x)[1]
                }
                Operation::Cholesky(_) | Operation::Lu(_) | Operation::Solve { .. } => {
                    node.shape[0]
                }
                _ => 1,
            };
            terms = terms.saturating_add(len(index).saturating_mul(depth + 2));
        }
        let mapping =
            if largest <= MAX_LANE_ELEMENTS { Mapping::MatrixPerLane } else { Mapping::RowPerLane };
        Cost { elements, terms, mapping, block_bytes: [L2_BLOCK_BYTES, L1_BLOCK_BYTES] }
    }

    /// Runs it on its `operands`, in the graph's order.
    pub(crate) fn run(
        &self,
        blocking: Blocking,
        scalars: &[c64],
        operands: &[Matrices<'_>],
        status: &Matrices<'_>,
    ) -> Result<()> {
        blocking.run(&status.batch, |block, run| {
            let values = self.evaluate(block, run, scalars, operands)?;
            for (slot, node) in self.graph.results() {
                block.store(values[node].matrix, run.of(&operands[slot]))?;
            }
            block.store(values[self.graph.status].matrix, run.of(status))
        })
    }

    /// An operand may still be in the caller's memory, or be stored only once for all items.
    fn owns_storage(&self, node: usize) -> bool {
        !matches!(self.graph.nodes[node].operation, Operation::Operand(_))
    }

    /// Only the values of the results and the status are still valid afterwards.
    fn evaluate<'a>(
        &self,
        block: &'a Block,
        run: &Run,
        scalars: &[c64],
        operands: &[Matrices<'a>],
    ) -> manymat_cpu::Result<Vec<Value<'a>>> {
        let nodes = &self.graph.nodes;
        let (mut values, mut spare) =
            (Vec::<Value<'a>>::with_capacity(nodes.len()), Vec::<Value<'a>>::new());
        for (&Node { operation, shape }, released) in nodes.iter().zip(&self.released) {
            check_interrupt()?;
            let donor = overwritten(operation).filter(|node| {
                released.contains(node) && self.owns_storage(*node) && nodes[*node].shape == shape
            });
            let value = if let Operation::Operand(slot) = operation {
                Value { matrix: block.read(run.of(&operands[slot]))?, pivots: None }
            } else {
                let fits = |value: &Value<'_>| value.matrix.shape() == shape;
                let mut value = match (donor, spare.iter().rposition(fits)) {
                    (Some(node), _) => values[node],
                    (None, Some(at)) => spare.swap_remove(at),
                    (None, None) => Value { matrix: block.matrix(shape)?, pivots: None },
                };
                if matches!(operation, Operation::Lu(_)) && value.pivots.is_none() {
                    value.pivots = Some(block.real_matrix([shape[0], 1])?);
                }
                compute(operation, value, &values, scalars)?;
                value
            };
            values.push(value);
            let is_spare = |&&node: &&usize| Some(node) != donor && self.owns_storage(node);
            spare.extend(released.iter().filter(is_spare).map(|&node| values[node]));
        }
        Ok(values)
    }
}

/// The node that `operation` copies and then updates, if it can do that in the node's own storage.
fn overwritten(operation: Operation) -> Option<usize> {
    let term = match operation {
        Operation::Product { factors, beta: 1 | -1, addend, .. } => {
            factors.iter().all(|factor| factor.node != addend.node).then_some(addend)?
        }
        Operation::Solve { a, b, .. } if a.node != b.node => b,
        Operation::Cholesky(a)
        | Operation::Lu(a)
        | Operation::Map(Function::Mirror | Function::Lower, [a, ..]) => a,
        _ => return None,
    };
    term.is_plain().then_some(term.node)
}

fn compute(
    operation: Operation,
    value: Value<'_>,
    values: &[Value<'_>],
    scalars: &[c64],
) -> manymat_cpu::Result {
    let (result, _scope) = (value.matrix, value.matrix.block().scope());
    let of = |Term { node, is_transposed, is_conjugated }| {
        let matrix = values[node].matrix.conj_if(is_conjugated);
        if is_transposed { matrix.t() } else { matrix }
    };
    let start_from = |term| copy(result, of(term).broadcast(result.shape()));
    match operation {
        Operation::Operand(_) => {}
        Operation::Scalar(slot) => fill(result, scalars[slot]),
        Operation::Constant([re, im]) => {
            fill(result, c64::new(f64::from_bits(re), f64::from_bits(im)))
        }
        Operation::Map(function, terms) => apply(function, result, terms.map(of))?,
        Operation::Product { factors: [x, y], alpha, beta, addend } => {
            if beta != 0 {
                start_from(addend);
            }
            multiply(result, f64::from(alpha), of(x), of(y), f64::from(beta))?;
        }
        Operation::Gram(x) => multiply_lower(result, c64::ONE, of(x), of(x).adjoint(), c64::ZERO)?,
        Operation::Cholesky(a) => {
            start_from(a);
            lapack::cholesky(result)?;
        }
        Operation::Lu(a) => {
            start_from(a);
            lapack::lu(result, value.pivots())?;
        }
        Operation::Solve { factors, a, b } => {
            start_from(b);
            match factors {
                Factors::Triangle(uplo, diag) => {
                    Triangular::new(of(a), uplo.into()).unit_if(diag == Diag::Unit).solve(result)
                }
                Factors::Cholesky => lapack::solve_cholesky(of(a), result),
                Factors::Lu => lapack::solve_lu(of(a), values[a.node].pivots(), false, result),
            }?;
        }
    }
    Ok(())
}

fn apply(
    function: Function,
    result: Matrix<'_>,
    arguments @ [x, ..]: [Matrix<'_>; 3],
) -> manymat_cpu::Result {
    let elementwise = |function| map(result, function, arguments);
    match function {
        Function::Add => elementwise(Elementwise::Add),
        Function::Subtract => elementwise(Elementwise::Subtract),
        Function::Multiply => elementwise(Elementwise::Multiply),
        Function::Divide => elementwise(Elementwise::Divide),
        Function::Negate => elementwise(Elementwise::Negate),
        Function::Modulus => elementwise(Elementwise::Modulus),
        Function::RealPart => elementwise(Elementwise::RealPart),
        Function::Root => elementwise(Elementwise::Root),
        Function::Exp => elementwise(Elementwise::Exp),
        Function::Log => elementwise(Elementwise::Log),
        Function::Greater => elementwise(Elementwise::Greater),
        Function::IsFinite => elementwise(Elementwise::IsFinite),
        Function::Select => elementwise(Elementwise::Select),
        Function::Copy => copy(result, x.broadcast(result.shape())),
        Function::Identity => set_identity(result),
        Function::Reshape => {
            let column = result.similar([x.rows() * x.cols(), 1])?;
            copy(column.reshaped(x.shape()), x);
            copy(result, column.reshaped(result.shape()));
        }
        Function::Mirror => {
            copy(result, x);
            mirror(result, Triangle::Lower, true);
        }
        Function::Lower => {
            copy(result, x);
            keep_triangle(result, Triangle::Lower);
        }
        Function::NotPositive | Function::NotInvertible => {
            fill(result, 0.0);
            let rule =
                if function == Function::NotPositive { Rule::Positive } else { Rule::Invertible };
            Status(result.re()).check_diagonal(x, rule, None);
        }
    }
    Ok(())
}
