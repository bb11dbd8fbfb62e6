//! A fused program as a dataflow graph of operations on each item's matrices. Every path is generated from it.
//!
//! A solver's status is an ordinary 1×1 node, so `select` can discard a failure together with the value it belongs to.

mod draft;
mod failures;
mod optimise;

pub(crate) use draft::{Draft, Traced};

use crate::{DType, Diag, Uplo};

/// What a program does with one of its named matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Input,
    /// One matrix for all items.
    Shared,
    /// Read, and then written.
    State,
    Output,
}

impl Role {
    pub(crate) fn is_written(self) -> bool {
        matches!(self, Self::State | Self::Output)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Shared => "shared",
            Self::State => "state",
            Self::Output => "output",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Operand {
    pub(crate) name: String,
    pub(crate) role: Role,
    pub(crate) shape: [usize; 2],
    /// The value that is written to it. In a finished graph, that is a computed node, neither transposed nor conjugated.
    pub(crate) result: Option<Term>,
}

/// A node, perhaps transposed or conjugated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Term {
    pub(crate) node: usize,
    pub(crate) is_transposed: bool,
    pub(crate) is_conjugated: bool,
}

impl Term {
    pub(crate) fn of(node: usize) -> Self {
        Self { node, ..Self::default() }
    }

    pub(crate) fn t(self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self }
    }

    pub(crate) fn is_plain(self) -> bool {
        self == Self::of(self.node)
    }
}

/// The values are the codes of `team/map.h`, which says what each does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Function {
    Copy,
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    Modulus,
    RealPart,
    Root,
    Exp,
    Log,
    Greater,
    IsFinite,
    Select,
    Identity,
    Reshape,
    Mirror,
    Lower,
    NotPositive,
    NotInvertible,
}

/// The form in which a solve is given its matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Factors {
    Triangle(Uplo, Diag),
    Cholesky,
    Lu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operation {
    /// These two hold an index into the graph's operands or scalars.
    Operand(usize),
    Scalar(usize),
    /// The bits of the real and imaginary parts, in double precision.
    Constant([u64; 2]),
    /// A function with fewer than three arguments repeats the last one.
    Map(Function, [Term; 3]),
    /// α·X·Y + β·Z, where α is ±1, and β is ±1 or zero.
    Product {
        factors: [Term; 2],
        alpha: i8,
        beta: i8,
        addend: Term,
    },
    /// The lower triangle of X·Xᴴ.
    Gram(Term),
    Cholesky(Term),
    /// The node holds the pivots as well as the factors.
    Lu(Term),
    Solve {
        factors: Factors,
        a: Term,
        b: Term,
    },
}

impl Operation {
    pub(crate) fn terms_mut(&mut self) -> Vec<&mut Term> {
        match self {
            Self::Operand(_) | Self::Scalar(_) | Self::Constant(_) => Vec::new(),
            Self::Map(_, terms) => terms.iter_mut().collect(),
            Self::Product { factors, addend, .. } => factors.iter_mut().chain([addend]).collect(),
            Self::Gram(x) | Self::Cholesky(x) | Self::Lu(x) => vec![x],
            Self::Solve { a, b, .. } => vec![a, b],
        }
    }

    /// The nodes that it reads, each once.
    pub(crate) fn inputs(mut self) -> Vec<usize> {
        itertools::Itertools::unique(self.terms_mut().into_iter().map(|term| term.node)).collect()
    }

    /// Whether it is a leaf of the graph, rather than being computed.
    pub(crate) fn is_given(self) -> bool {
        matches!(self, Self::Operand(_) | Self::Scalar(_) | Self::Constant(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub(crate) operation: Operation,
    pub(crate) shape: [usize; 2],
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Graph {
    pub(crate) dtype: DType,
    pub(crate) operands: Vec<Operand>,
    pub(crate) scalars: Vec<String>,
    /// In topological order.
    pub(crate) nodes: Vec<Node>,
    /// The node with each item's status.
    pub(crate) status: usize,
}

impl Graph {
    pub(crate) fn shape(&self, term: Term) -> [usize; 2] {
        let [rows, cols] = self.nodes[term.node].shape;
        if term.is_transposed { [cols, rows] } else { [rows, cols] }
    }

    /// The index of each written operand, with the node that is written to it.
    pub(crate) fn results(&self) -> impl Iterator<Item = (usize, usize)> {
        let results = self.operands.iter().enumerate();
        results.filter_map(|(slot, operand)| Some((slot, operand.result?.node)))
    }

    /// The nodes that are needed after the last step: the results and the status.
    fn roots(&self) -> impl Iterator<Item = usize> {
        self.results().map(|(_, node)| node).chain([self.status])
    }

    /// For each node, the index of the last node that reads it. For a root, that is the number of nodes.
    pub(crate) fn last_uses(&self) -> Vec<usize> {
        let mut last = Vec::from_iter(0..self.nodes.len());
        for (index, node) in self.nodes.iter().enumerate() {
            node.operation.inputs().into_iter().for_each(|input| last[input] = index);
        }
        self.roots().for_each(|node| last[node] = self.nodes.len());
        last
    }

    /// The number of nodes that are computed.
    pub(crate) fn steps(&self) -> usize {
        self.nodes.iter().filter(|node| !node.operation.is_given()).count()
    }
}
