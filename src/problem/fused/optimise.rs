//! The optimisation passes that run on a finished graph.

use super::{Function, Graph, Operation, Term};

impl Graph {
    /// For each node, the number of results and live nodes that read it.
    fn readers(&self) -> Vec<usize> {
        let mut readers = vec![0; self.nodes.len()];
        self.roots().for_each(|node| readers[node] += 1);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if readers[index] > 0 {
                node.operation.inputs().into_iter().for_each(|input| readers[input] += 1);
            }
        }
        readers
    }

    /// Dead code elimination: removes the nodes that no result depends on.
    pub(super) fn pruned(mut self) -> Self {
        let (readers, mut new_index) = (self.readers(), Vec::new());
        for (mut node, readers) in std::mem::take(&mut self.nodes).into_iter().zip(readers) {
            new_index.push(self.nodes.len());
            for term in node.operation.terms_mut() {
                term.node = new_index[term.node];
            }
            self.nodes.extend((readers > 0).then_some(node));
        }
        let results = self.operands.iter_mut().filter_map(|operand| operand.result.as_mut());
        results.for_each(|term| term.node = new_index[term.node]);
        Self { status: new_index[self.status], ..self }
    }

    /// Folds an addition into a product that has no other use, so that the product needs no storage of its own.
    pub(super) fn with_sums_in_products(mut self) -> Self {
        let readers = self.readers();
        for index in 0..self.nodes.len() {
            let (sign, x, y) = match self.nodes[index].operation {
                Operation::Map(Function::Add, [x, y, _]) => (1, x, y),
                Operation::Map(Function::Subtract, [x, y, _]) => (-1, x, y),
                _ => continue,
            };
            let folded = |product: Term, alpha, addend: Term, beta| {
                let operation = self.nodes[product.node].operation;
                let Operation::Product { factors, beta: 0, .. } = operation else { return None };
                let is_free = product.is_plain() && readers[product.node] == 1 && x.node != y.node;
                let with_addend = Operation::Product { factors, alpha, beta, addend };
                (is_free && self.shape(x) == self.shape(y)).then_some(with_addend)
            };
            if let Some(operation) = folded(y, sign, x, 1).or_else(|| folded(x, 1, y, sign)) {
                self.nodes[index].operation = operation;
            }
        }
        self
    }
}
