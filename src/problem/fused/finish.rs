//! Making a graph shorter.

use super::{Function, Graph, Operation, Term};

impl Graph {
    /// For each node, how many results and needed nodes read it.
    fn readers(&self) -> Vec<usize> {
        let mut readers = vec![0; self.nodes.len()];
        self.results()
            .map(|(_, node)| node)
            .chain([self.status])
            .for_each(|node| readers[node] += 1);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if readers[index] > 0 {
                node.operation.inputs().into_iter().for_each(|input| readers[input] += 1);
            }
        }
        readers
    }

    /// Without the nodes that no result needs.
    pub(super) fn pruned(mut self) -> Self {
        let (readers, mut places) = (self.readers(), Vec::new());
        for (mut node, readers) in std::mem::take(&mut self.nodes).into_iter().zip(readers) {
            places.push(self.nodes.len());
            node.operation.terms_mut().into_iter().for_each(|term| term.node = places[term.node]);
            self.nodes.extend((readers > 0).then_some(node));
        }
        let results = self.operands.iter_mut().filter_map(|operand| operand.result.as_mut());
        results.for_each(|term| term.node = places[term.node]);
        Self { status: places[self.status], ..self }
    }

    /// A product that is only added to something takes that as its addend, and so needs no storage of its own.
    pub(super) fn with_sums_in_products(mut self) -> Self {
        let readers = self.readers();
        for index in 0..self.nodes.len() {
            let (sign, x, y) = match self.nodes[index].operation {
                Operation::Map(Function::Add, [x, y, _]) => (1, x, y),
                Operation::Map(Function::Subtract, [x, y, _]) => (-1, x, y),
                _ => continue,
            };
            let joined = |product: Term, alpha, addend: Term, beta| {
                let Operation::Product { factors, beta: 0, .. } =
                    self.nodes[product.node].operation
                else {
                    return None;
                };
                let is_free = product.is_plain() && readers[product.node] == 1 && x.node != y.node;
                (is_free && self.shape(x) == self.shape(y)).then_some(Operation::Product {
                    factors,
                    alpha,
                    beta,
                    addend,
                })
            };
            if let Some(operation) = joined(y, sign, x, 1).or_else(|| joined(x, 1, y, sign)) {
                self.nodes[index].operation = operation;
            }
        }
        self
    }
}
