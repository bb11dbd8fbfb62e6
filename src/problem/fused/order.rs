//! The order in which the nodes of a draft are computed.

use std::collections::{BTreeSet, HashMap};

use super::{Draft, Tag, Term};

#[derive(Clone, Debug)]
pub(crate) enum Step {
    Node(usize),
    /// Its `body` includes its variables. Its `results` are final values and stacks.
    Loop {
        of: usize,
        body: Vec<Step>,
        results: Vec<usize>,
    },
}

impl Step {
    pub(crate) fn node(&self) -> Option<usize> {
        if let Self::Node(node) = *self { Some(node) } else { None }
    }
}

impl Draft {
    /// The nodes that `node` needs. For a loop's variable, that includes its next value, so there are cycles.
    pub(crate) fn dependencies(&self, node: usize) -> Vec<usize> {
        let linked = match self.tag(node) {
            Some(Tag::Next(value) | Tag::Stack { value, .. } | Tag::Function(_, value)) => {
                Some(value)
            }
            _ => None,
        };
        let condition = self.source_loop(node).and_then(|of| self.loops[of].condition);
        let mut all = self.graph.nodes[node].operation.inputs();
        all.extend(linked.into_iter().chain(condition).map(|term| term.node));
        all
    }

    /// The nodes that `roots` reach by following `edges`, without those that were begun before node `first`.
    pub(crate) fn reachable(
        &self,
        roots: &[Term],
        first: usize,
        edges: impl Fn(usize) -> Vec<usize>,
    ) -> BTreeSet<usize> {
        let begun = |node| self.source_loop(node).map_or(node, |of| self.loops[of].first);
        let (mut found, mut pending) =
            (BTreeSet::new(), Vec::from_iter(roots.iter().map(|it| it.node)));
        while let Some(node) = pending.pop() {
            if begun(node) >= first && found.insert(node) {
                pending.extend(edges(node));
            }
        }
        found
    }

    /// The steps from node `first` on that compute `roots`. The bodies of open loops count as the top level.
    pub(crate) fn steps(&self, roots: &[Term], first: usize) -> Vec<Step> {
        let (mut members, mut results) = <(HashMap<_, Vec<_>>, HashMap<_, Vec<_>>)>::default();
        for node in self.reachable(roots, first, |node| self.dependencies(node)) {
            let scope = self.facts[node].scope.filter(|&of| !self.loops[of].is_open);
            members.entry(scope).or_default().push(node);
            if let Some(of) = self.source_loop(node) {
                results.entry(of).or_default().push(node);
            }
        }
        self.steps_in(None, &mut members, &mut results)
    }

    /// Each variable in the `body` of a loop, with its next value.
    pub(crate) fn updates(&self, body: &[Step]) -> Vec<(usize, Term)> {
        let update = |node| match self.tag(node)? {
            Tag::Next(next) => Some((node, next)),
            _ => None,
        };
        body.iter().filter_map(Step::node).filter_map(update).collect()
    }

    /// Each loop takes the place of its first result, which comes after everything that its body reads.
    fn steps_in(
        &self,
        scope: Option<usize>,
        members: &mut HashMap<Option<usize>, Vec<usize>>,
        results: &mut HashMap<usize, Vec<usize>>,
    ) -> Vec<Step> {
        let own = members.remove(&scope).unwrap_or_default();
        let step = |node| {
            let Some(of) = self.source_loop(node) else { return Some(Step::Node(node)) };
            let own = results.remove(&of)?;
            Some(Step::Loop { of, results: own, body: self.steps_in(Some(of), members, results) })
        };
        own.into_iter().filter_map(step).collect()
    }
}
