//! The nodes of a graph.

use itertools::Itertools;

use super::{AXES, Function, Shape, View};
use crate::problem::lapack::Solver;
use crate::{Diag, Uplo};

/// A node, perhaps conjugated or with its last two axes swapped.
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

    /// This term with `other` in place of its node.
    pub(crate) fn applied_to(self, other: Self) -> Self {
        Self {
            node: other.node,
            is_transposed: self.is_transposed != other.is_transposed,
            is_conjugated: self.is_conjugated != other.is_conjugated,
        }
    }
}

/// The form in which a solve is given its matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Factors {
    Triangle(Uplo, Diag),
    Cholesky,
    Lu,
}

/// The minimum and the maximum use the real parts, and propagate NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reduction {
    Sum,
    Minimum,
    Maximum,
}

impl Reduction {
    pub(crate) fn function(self) -> Function {
        match self {
            Self::Sum => Function::Add,
            Self::Minimum => Function::Minimum,
            Self::Maximum => Function::Maximum,
        }
    }
}

/// The index that each axis of each factor of a product follows, as in Einstein's notation. The first [`AXES`] indices
/// are the axes of the result, and the others are summed over. An axis of length one is broadcast.
pub(crate) type Labels = [[u8; AXES]; 2];
/// The number of indices.
pub(crate) const LABELS: usize = 2 * AXES;
pub(crate) const MATRIX_PRODUCT: Labels = [[0, 1, 2, 4], [0, 1, 4, 3]];

/// The `slot` of the part that is a decomposition's status. The others are numbered as the solver's operands are, and
/// its input has this number there.
pub(crate) const STATUS_PART: usize = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operation {
    /// These three hold an index into the graph's operands, scalars or tables.
    Operand(usize),
    Scalar(usize),
    Table(usize),
    /// The bits of the real and imaginary parts, in double precision.
    Constant([u64; 2]),
    /// The rows of the shared operand `array` at the item's `indices`. The first three axes are those of the indices.
    Gather {
        array: usize,
        indices: usize,
    },

    /// Some elements of a term, in their own storage.
    View(Term, View),
    /// A view of the position that a loop has reached along `axis`.
    Element {
        of: usize,
        axis: usize,
        sequence: Term,
    },

    /// A function with fewer than three arguments repeats the last one. Axes of length one are broadcast.
    Map(Function, [Term; 3]),
    /// `into`, with the elements of `view` replaced by those of `part`. The view must not repeat an element.
    Place {
        view: View,
        part: Term,
        into: Term,
    },
    /// It reduces the axes that have length one in the result.
    Reduce(Reduction, Term),
    /// α·X·Y + β·Z, where α is ±1, and β is ±1 or zero.
    Product {
        factors: [Term; 2],
        labels: Labels,
        alpha: i8,
        beta: i8,
        addend: Term,
    },
    /// The lower triangle of X·Xᴴ.
    Gram(Term),
    Cholesky(Term),
    /// The node holds the pivots as well as the factors.
    Lu(Term),
    /// For an LU, `pivots` is the factorisation whose pivots go with `a`, and a transposed `a` solves with Aᵀ. Other
    /// solves repeat `a` there.
    Solve {
        factors: Factors,
        a: Term,
        pivots: Term,
        b: Term,
    },
    /// One result of a decomposition in a draft. `pivots` is as for a solve.
    Part {
        solver: Solver,
        a: Term,
        pivots: Term,
        slot: usize,
    },

    /// The position that a loop has reached. A finished graph identifies each loop by the index of its `Begin`.
    Counter(usize),
    /// A value that a loop carries from step to step. It starts as a copy of the term.
    Variable(Term),
    /// Storage that later instructions fill.
    Blank,

    /// This and the rest are instructions without a value, which only a finished graph has.
    ///
    /// The nodes up to the `End` are repeated. The loop may stop early once its `condition` is zero, and further steps
    /// must then change nothing.
    Begin {
        steps: usize,
        is_reversed: bool,
        condition: Option<Term>,
    },
    End(usize),
    Assign {
        to: Term,
        from: Term,
    },
    /// Fills the blank node of each slot that the solver has.
    Decompose {
        solver: Solver,
        a: Term,
        pivots: Term,
        parts: [Option<Term>; 4],
    },
}

impl Operation {
    /// `function` of one, two or three `arguments`.
    pub(crate) fn map(function: Function, arguments: &[Term]) -> Self {
        Self::Map(function, std::array::from_fn(|index| arguments[index.min(arguments.len() - 1)]))
    }

    pub(crate) fn product(factors: [Term; 2], labels: Labels) -> Self {
        Self::Product { factors, labels, alpha: 1, beta: 0, addend: factors[0] }
    }

    pub(crate) fn terms_mut(&mut self) -> Vec<&mut Term> {
        match self {
            Self::Operand(_) | Self::Scalar(_) | Self::Table(_) | Self::Constant(_) => Vec::new(),
            Self::Gather { .. } | Self::Counter(_) | Self::Blank | Self::End(_) => Vec::new(),
            Self::View(x, _) | Self::Element { sequence: x, .. } | Self::Reduce(_, x) => vec![x],
            Self::Gram(x) | Self::Cholesky(x) | Self::Lu(x) | Self::Variable(x) => vec![x],
            Self::Map(_, terms) => terms.iter_mut().collect(),
            Self::Place { part, into, .. } => vec![part, into],
            Self::Product { factors, addend, .. } => factors.iter_mut().chain([addend]).collect(),
            Self::Solve { a, pivots, b, .. } => vec![a, pivots, b],
            Self::Part { a, pivots, .. } => vec![a, pivots],
            Self::Begin { condition, .. } => condition.iter_mut().collect(),
            Self::Assign { to, from } => vec![to, from],
            Self::Decompose { a, pivots, parts, .. } => {
                [a, pivots].into_iter().chain(parts.iter_mut().flatten()).collect()
            }
        }
    }

    pub(crate) fn terms(mut self) -> Vec<Term> {
        self.terms_mut().into_iter().map(|term| *term).collect()
    }

    /// The nodes of its terms, each once.
    pub(crate) fn inputs(self) -> Vec<usize> {
        self.terms().into_iter().map(|term| term.node).unique().collect()
    }

    /// The same operation with `replacement(node)` in place of each node that it reads.
    pub(crate) fn with_inputs(mut self, mut replacement: impl FnMut(usize) -> Term) -> Self {
        for term in self.terms_mut() {
            *term = term.applied_to(replacement(term.node));
        }
        self
    }

    /// Whether it is known before the first step.
    pub(crate) fn is_given(self) -> bool {
        matches!(self, Self::Operand(_) | Self::Scalar(_) | Self::Table(_) | Self::Constant(_))
    }

    pub(crate) fn is_view(self) -> bool {
        matches!(self, Self::View(..) | Self::Element { .. })
    }

    pub(crate) fn is_instruction(self) -> bool {
        matches!(
            self,
            Self::Begin { .. } | Self::End(_) | Self::Assign { .. } | Self::Decompose { .. }
        )
    }

    /// Whether running it takes any work.
    pub(crate) fn is_computed(self) -> bool {
        !self.is_given()
            && !self.is_view()
            && !matches!(self, Self::Blank | Self::Begin { .. } | Self::End(_))
    }

    /// The input that it starts by copying, if it could update that input's storage instead.
    pub(crate) fn overwritable(self) -> Option<Term> {
        match self {
            Self::Cholesky(x) | Self::Variable(x) | Self::Solve { b: x, .. } => Some(x),
            Self::Product { beta: -1 | 1, addend: x, .. } | Self::Place { into: x, .. } => Some(x),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub(crate) operation: Operation,
    pub(crate) shape: Shape,
    /// Whether it is a function in a complex program that works on the real parts of its arguments.
    pub(crate) is_real: bool,
}

impl Node {
    pub(crate) fn new(operation: Operation, shape: Shape) -> Self {
        Self { operation, shape, is_real: false }
    }
}
