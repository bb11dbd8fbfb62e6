//! A program as one-line calls, with its intermediates in global memory.

use crate::lapack::Op;
use crate::plan::fused::{Call, Mapper};
use crate::problem::fused::{Factors, Function, Graph, Node, Operation, Role, Term};
use crate::{Any, Batch, Buffer, DType, Order, Queue, Result, Side, Uplo, View, blas, c64, lapack};

/// Items take turns rather than have more temporaries than this.
const MAX_TEMPORARY_BYTES: usize = 256 << 20;

/// A node's matrices, and those pivots that go with them.
struct Temporary {
    matrices: Batch<Any>,
    pivots: Option<Batch<i32>>,
}

/// Some of a call's items on their way through the graph.
struct Turn<'a> {
    queue: &'a Queue,
    graph: &'a Graph,
    mapper: &'a Mapper,
    views: Vec<View<'a, Any>>,
    scalars: &'a [c64],
    /// For each node that is no operand, while it is needed.
    temporaries: Vec<Option<Temporary>>,
}

pub(super) fn run(
    queue: &Queue,
    graph: &Graph,
    mapper: &Mapper,
    call: &Call<'_>,
    status: &Buffer<i32>,
) -> Result<()> {
    let at_once = (MAX_TEMPORARY_BYTES / (graph.peak_len() * graph.dtype.size())).max(1);
    for first in (0..call.count).step_by(at_once) {
        let len = at_once.min(call.count - first);
        let views = graph.operands.iter().zip(&call.views).map(|(operand, view)| {
            let all = view.reshape([view.count(), view.rows(), view.cols()], Order::ColMajor)?;
            let is_common = operand.role == Role::Shared || view.count() < call.count;
            if is_common { Ok(all) } else { all.items(first..first + len) }
        });
        let (views, scalars) = (views.collect::<Result<_>>()?, &call.scalars);
        let turn = Turn { queue, graph, mapper, views, scalars, temporaries: Vec::new() };
        turn.run(View::from_parts(status, first, [len, 1, 1], [1, 0, 0])?.erase())?;
    }
    Ok(())
}

impl Turn<'_> {
    fn run(mut self, status: View<'_, Any>) -> Result<()> {
        let (graph, last) = (self.graph, self.graph.last_uses());
        for (index, node) in graph.nodes.iter().enumerate() {
            self.temporaries.push(self.make(*node)?);
            let done = node.operation.inputs().into_iter().filter(|&input| last[input] == index);
            done.for_each(|input| self.temporaries[input] = None);
        }
        let results = graph.results().map(|(slot, node)| (self.views[slot], node));
        results.chain([(status, graph.status)]).try_for_each(|(to, node)| {
            let from = self.view(Term::of(node));
            self.mapper.launch(self.queue, Function::Copy, [to, from, from, from])
        })
    }

    fn view(&self, term: Term) -> View<'_, Any> {
        let whole = match (self.graph.nodes[term.node].operation, &self.temporaries[term.node]) {
            (_, Some(temporary)) => temporary.matrices.view(),
            (Operation::Operand(slot), None) => self.views[slot],
            _ => unreachable!("a temporary is kept until its last use"),
        };
        let turned = if term.is_transposed { whole.t() } else { whole };
        if term.is_conjugated { turned.conj() } else { turned }
    }

    fn make(&self, Node { operation, shape: [rows, cols] }: Node) -> Result<Option<Temporary>> {
        if matches!(operation, Operation::Operand(_)) {
            return Ok(None);
        }
        // What all items have in common is made once.
        let counts = operation.inputs().into_iter().map(|input| self.view(Term::of(input)).count());
        let (queue, count) = (self.queue, counts.max().unwrap_or(1));
        let mut own =
            Batch::allocate(queue, self.graph.dtype, &[count, rows, cols], Order::ColMajor)?;
        let (mut pivots, one) = (None, c64::ONE);
        match operation {
            Operation::Operand(_) => {}
            Operation::Scalar(slot) => blas::fill(queue, self.scalars[slot], &mut own)?,
            Operation::Constant(bits) => {
                let [re, im] = bits.map(f64::from_bits);
                let im = if self.graph.dtype.is_complex() { im } else { 0.0 };
                blas::fill(queue, c64::new(re, im), &mut own)?;
            }
            Operation::Map(function, terms) => {
                let [x, y, z] = terms.map(|term| self.view(term));
                self.mapper.launch(queue, function, [own.view(), x, y, z])?;
            }
            Operation::Product { factors: [x, y], alpha, beta, addend } => {
                if beta != 0 {
                    blas::copy(queue, self.view(addend), &mut own)?;
                }
                let [alpha, beta] = [alpha, beta].map(|sign| f64::from(sign).into());
                blas::gemm(queue, alpha, self.view(x), self.view(y), beta, &mut own)?;
            }
            Operation::Gram(x) => blas::herk(queue, Uplo::Lower, 1.0, self.view(x), 0.0, &mut own)?,
            // The graph has its own nodes for the status.
            Operation::Cholesky(a) => {
                blas::copy(queue, self.view(a), &mut own)?;
                drop(lapack::potrf(queue, Uplo::Lower, &mut own)?);
            }
            Operation::Lu(a) => {
                blas::copy(queue, self.view(a), &mut own)?;
                let list = Batch::allocate(queue, DType::I32, &[count, rows, 1], Order::ColMajor)?;
                drop(lapack::getrf(queue, &mut own, pivots.insert(list))?);
            }
            Operation::Solve { factors, a, b } => {
                blas::copy(queue, self.view(b), &mut own)?;
                let given = self.temporaries[a.node].as_ref().and_then(|it| it.pivots.as_ref());
                let a = self.view(a);
                match (factors, given) {
                    (Factors::Triangle(uplo, diag), _) => {
                        blas::trsm(queue, Side::Left, uplo, diag, one, a, &mut own)?;
                    }
                    (_, Some(pivots)) => lapack::getrs(queue, Op::Plain, a, pivots, &mut own)?,
                    (_, None) => lapack::potrs(queue, Uplo::Lower, a, &mut own)?,
                }
            }
        }
        Ok(Some(Temporary { matrices: own, pivots }))
    }
}
