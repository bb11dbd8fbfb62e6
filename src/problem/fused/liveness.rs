//! How long each node of a finished graph needs its storage.

use itertools::Itertools;

use super::{Graph, Operation};

impl Graph {
    /// The nodes whose storage `operation` reads or writes, besides its own.
    pub(crate) fn storage_of(&self, operation: Operation) -> Vec<usize> {
        let terms = if operation.is_view() { Vec::new() } else { operation.terms() };
        terms.into_iter().map(|term| self.locate(term).node).unique().collect()
    }

    /// For each node, the index of the last instruction that needs its storage. For a result and the status, that is the
    /// number of nodes. A loop needs what it reads from outside until its end.
    pub(crate) fn last_uses(&self) -> Vec<usize> {
        let mut last = Vec::from_iter(0..self.nodes.len());
        // The `Begin` of each loop around the current node, and the earlier nodes that the loop has read.
        let mut loops = Vec::<(usize, Vec<usize>)>::new();
        for (index, node) in self.nodes.iter().enumerate() {
            let mut read = self.storage_of(node.operation);
            match node.operation {
                Operation::Begin { .. } => loops.push((index, Vec::new())),
                Operation::End(_) => {
                    read.extend(loops.pop().into_iter().flat_map(|(_, read)| read))
                }
                _ => {}
            }
            read.iter().for_each(|&input| last[input] = index);
            if let Some((begin, outside)) = loops.last_mut() {
                outside.extend(read.into_iter().filter(|input| input < begin));
            }
        }
        for root in self.results().map(|(_, node)| node).chain([self.status]) {
            last[root] = self.nodes.len();
        }
        last
    }

    /// The node whose storage node `index` can take over and update in place, given the `last_uses`.
    pub(crate) fn overwritten(&self, index: usize, last_uses: &[usize]) -> Option<usize> {
        let node = self.nodes[index];
        let term = node.operation.overwritable()?;
        let readers =
            node.operation.terms().into_iter().filter(|&it| self.locate(it).node == term.node);
        // A factorisation has its input as its only term, and the others must not read it in any other way.
        let is_free = term.is_plain()
            && last_uses[term.node] == index
            && self.nodes[term.node].shape == node.shape
            && readers.count() == 1;
        is_free.then_some(term.node)
    }
}
