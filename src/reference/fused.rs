//! An interpreter that runs a fused program on one item.

use faer::Mat;

use super::lapack::{self, first_failure, is_invertible, is_positive};
use super::scaled;
use crate::problem::fused::{
    AXES, Factors, Function, Graph, LABELS, Node, Operation, Reduction, STATUS_PART, Shape, Term,
    from_bits,
};
use crate::problem::lapack::{LIST, Op, Solver};
use crate::{DType, Side, Uplo, c64};

/// What the interpreter reads of an item.
pub(crate) trait Item {
    fn scalar(&self, slot: usize) -> c64;
    fn element(&self, slot: usize, index: [usize; AXES]) -> c64;
}

/// The elements of an array, in row-major order.
pub(crate) type Values = Vec<c64>;

fn flat(shape: Shape, index: [usize; AXES]) -> usize {
    // An axis of length one is broadcast.
    index.into_iter().zip(shape.0).fold(0, |before, (at, len)| before * len + at % len)
}

struct Interpreter<'a> {
    graph: &'a Graph,
    values: Vec<Values>,
    /// The pivots of each LU, and the steps that each loop has taken.
    pivots: Vec<Mat<c64>>,
    steps: Vec<usize>,
}

/// Evaluates the graph, and returns a value for each node. Only the results and the status are kept: other values are
/// dropped after their last use.
pub(crate) fn evaluate(graph: &Graph, last_uses: &[usize], item: &dyn Item) -> Vec<Values> {
    let len = graph.nodes.len();
    let mut this = Interpreter {
        graph,
        values: vec![Vec::new(); len],
        pivots: vec![Mat::new(); len],
        steps: vec![0; len],
    };
    let mut next = 0;
    while let Some(&node) = graph.nodes.get(next) {
        let index = next;
        next += 1;
        match node.operation {
            Operation::Begin { .. } => this.steps[index] = 0,
            Operation::End(begin) if this.takes_another_step(begin) => next = begin + 1,
            Operation::End(_) => {}
            Operation::Assign { to, from } => this.assign(to, from),
            Operation::Decompose { solver, a, pivots, parts } => {
                this.decompose(solver, a, pivots, parts)
            }
            _ => this.values[index] = this.compute(index, node, item),
        }
        let done =
            graph.storage_of(node.operation).into_iter().filter(|&input| last_uses[input] == index);
        done.filter(|_| !node.operation.is_instruction())
            .for_each(|input| this.values[input] = Vec::new());
    }
    this.values
}

impl Interpreter<'_> {
    fn get(&self, term: Term, mut index: [usize; AXES]) -> c64 {
        if term.is_transposed {
            index.swap(2, 3);
        }
        let value = self.values[term.node][flat(self.graph.nodes[term.node].shape, index)];
        if term.is_conjugated { value.conj() } else { value }
    }

    fn matrix(&self, term: Term) -> Mat<c64> {
        let [rows, cols] = self.graph.shape(term).matrix();
        Mat::from_fn(rows, cols, |i, j| self.get(term, [0, 0, i, j]))
    }

    fn position(&self, begin: usize) -> usize {
        match self.graph.nodes[begin].operation {
            Operation::Begin { steps, is_reversed: true, .. } => steps - 1 - self.steps[begin],
            _ => self.steps[begin],
        }
    }

    fn takes_another_step(&mut self, begin: usize) -> bool {
        let Operation::Begin { steps, condition, .. } = self.graph.nodes[begin].operation else {
            return false;
        };
        self.steps[begin] += 1;
        self.steps[begin] < steps && condition.is_none_or(|it| self.get(it, [0; AXES]) != c64::ZERO)
    }

    fn assign(&mut self, to: Term, from: Term) {
        for index in self.graph.shape(from).indices() {
            let (mut node, mut at) = (to.node, index);
            if let Operation::Element { of, axis, sequence } = self.graph.nodes[node].operation {
                (node, at[axis]) = (sequence.node, self.position(of));
            }
            self.values[node][flat(self.graph.nodes[node].shape, at)] = self.get(from, index);
        }
    }

    /// Complex arithmetic on an infinity yields an imaginary part, which a real program must discard.
    fn kept(&self, z: c64) -> c64 {
        if self.graph.dtype.is_complex() { z } else { z.re.into() }
    }

    fn values_of(&self, matrix: &Mat<c64>) -> Values {
        matrix.row_iter().flat_map(|row| row.iter().map(|&z| self.kept(z))).collect()
    }

    fn decompose(&mut self, solver: Solver, a: Term, pivots: Term, parts: [Option<Term>; 4]) {
        let zeros = |[rows, cols]: [usize; 2]| Mat::zeros(rows, cols);
        let mut all = parts
            .map(|part| part.map_or(Mat::new(), |part| zeros(self.graph.shape(part).matrix())));
        all[0] = self.matrix(a);
        if matches!(solver, Solver::Det | Solver::LogDet) {
            all[LIST] = self.pivots[pivots.node].clone();
        }
        // Whether a square root exists depends on the type.
        let dtype = if solver == Solver::Sqrtm { self.graph.dtype } else { DType::C64 };
        let info = lapack::apply(solver, dtype, c64::ONE, all.each_mut().map(Mat::as_mut));
        all[STATUS_PART] = Mat::full(1, 1, f64::from(info).into());
        for (part, matrix) in parts.into_iter().zip(&all) {
            if let Some(part) = part {
                self.values[part.node] = self.values_of(matrix);
            }
        }
    }

    fn compute(
        &mut self,
        index: usize,
        Node { operation, shape, is_real }: Node,
        item: &dyn Item,
    ) -> Values {
        let solved = |solver, a, b, list| {
            let mut all: [Mat<c64>; 4] = [a, b, Mat::new(), list];
            lapack::apply(solver, DType::C64, c64::ONE, all.each_mut().map(Mat::as_mut));
            all
        };
        let each = |element: &dyn Fn([usize; AXES]) -> c64| {
            shape.indices().map(|at| self.kept(element(at))).collect()
        };
        match operation {
            Operation::Operand(slot) => each(&|at| item.element(slot, at)),
            Operation::Scalar(slot) => vec![item.scalar(slot)],
            Operation::Constant(bits) => vec![from_bits(bits)],
            Operation::Table(table) => {
                self.graph.tables[table].iter().copied().map(from_bits).collect()
            }
            Operation::Gather { array, indices } => each(&|[a, b, c, col]| {
                let row = item.element(indices, [0, a, b, c]).re as usize;
                item.element(
                    array,
                    if self.graph.operands[array].rank == 1 {
                        [0, 0, 0, row]
                    } else {
                        [0, 0, row, col]
                    },
                )
            }),
            Operation::View(source, view) => each(&|at| self.get(source, view.source_index(at))),
            Operation::Element { of, axis, sequence } => each(&|mut at| {
                at[axis] = self.position(of);
                self.get(sequence, at)
            }),
            Operation::Counter(of) => vec![(self.position(of) as f64).into()],
            Operation::Variable(initial) => each(&|at| self.get(initial, at)),
            Operation::Map(function, terms) => {
                each(&|at| self.mapped(function, is_real, terms, shape, at))
            }
            Operation::Place { view, part, into } => {
                let mut values: Values = each(&|at| self.get(into, at));
                self.graph
                    .shape(part)
                    .indices()
                    .for_each(|at| values[flat(shape, view.source_index(at))] = self.get(part, at));
                values
            }
            Operation::Reduce(how, x) => {
                let mut totals = vec![None; shape.elements()];
                for at in self.graph.shape(x).indices() {
                    let (total, term) = (&mut totals[flat(shape, at)], self.get(x, at));
                    *total = Some(match (how, *total) {
                        (Reduction::Sum, total) => total.map_or(term, |total| total + term),
                        (_, total) => {
                            of_reals(how.function(), total.unwrap_or(term).re, term.re).into()
                        }
                    });
                }
                totals.into_iter().flatten().collect()
            }
            Operation::Product { factors, labels, alpha, beta, addend } => each(&|at| {
                let summed = Shape::of(&self.graph.index_lengths(factors, labels)[AXES..]);
                let term = |inner: [usize; AXES]| {
                    let all: [usize; LABELS] =
                        std::array::from_fn(|label| [at, inner][label / AXES][label % AXES]);
                    let [x, y] = [0, 1].map(|it| {
                        self.get(factors[it], labels[it].map(|label| all[usize::from(label)]))
                    });
                    self.kept(x * y)
                };
                let product = summed.indices().map(term).sum::<c64>() * f64::from(alpha);
                if beta == 0 { product } else { product + self.get(addend, at) * f64::from(beta) }
            }),
            Operation::Gram(x) => self.values_of(&(self.matrix(x) * self.matrix(x).adjoint())),
            Operation::Cholesky(a) => self.values_of(
                &solved(Solver::Potrf(Uplo::Lower), self.matrix(a), Mat::new(), Mat::new())[0],
            ),
            Operation::Lu(a) => {
                let [factors, .., pivots] =
                    solved(Solver::Getrf, self.matrix(a), Mat::new(), Mat::zeros(shape.rows(), 1));
                self.pivots[index] = pivots;
                self.values_of(&factors)
            }
            Operation::Solve { factors, a, pivots, b } => {
                let (solver, a) = match factors {
                    Factors::Triangle(uplo, diag) => (Solver::Trsm(Side::Left, uplo, diag), a),
                    Factors::Cholesky => (Solver::Potrs(Uplo::Lower), a),
                    Factors::Lu if pivots.is_transposed => (Solver::Getrs(Op::Transpose), a.t()),
                    Factors::Lu => (Solver::Getrs(Op::Plain), a),
                };
                self.values_of(
                    &solved(
                        solver,
                        self.matrix(a),
                        self.matrix(b),
                        self.pivots[pivots.node].clone(),
                    )[1],
                )
            }
            _ => vec![c64::ZERO; shape.elements()],
        }
    }

    fn mapped(
        &self,
        function: Function,
        is_real: bool,
        terms @ [x, ..]: [Term; 3],
        shape: Shape,
        at @ [.., i, j]: [usize; AXES],
    ) -> c64 {
        let failure = |is_usable: fn(c64) -> bool| {
            f64::from(first_failure(self.matrix(x).as_ref(), |_, it| is_usable(it))).into()
        };
        let [a, b, c] = terms.map(|term| self.get(term, at));
        match function {
            Function::Identity => truth(i == j).into(),
            Function::Reshape => {
                let (own, mut position) =
                    (self.graph.shape(x).t(), flat(shape.t(), [at[0], at[1], j, i]));
                let mut index = [0; AXES];
                (0..AXES).rev().for_each(|axis| {
                    (index[axis], position) = (position % own[axis], position / own[axis])
                });
                self.get(x.t(), index)
            }
            Function::Mirror if i == j => a.re.into(),
            Function::Mirror if i < j => self.get(x.t(), at).conj(),
            Function::Lower if i < j => c64::ZERO,
            Function::NotPositive => failure(is_positive),
            Function::NotInvertible => failure(is_invertible),
            Function::Select if a == c64::ZERO => c,
            Function::Select => b,
            _ if is_real || !self.graph.dtype.is_complex() => of_reals(function, a.re, b.re).into(),
            Function::Copy | Function::Mirror | Function::Lower => a,
            Function::Add => a + b,
            Function::Subtract => a - b,
            Function::Multiply if a == c64::ZERO => b * 0.0,
            Function::Multiply => scaled(a, b),
            Function::Divide if b.im == 0.0 => a / b.re,
            Function::Divide => a.fdiv(b),
            Function::Negate => -a,
            Function::Modulus => a.norm().into(),
            Function::ImaginaryPart => a.im.into(),
            Function::FromParts => c64::new(a.re, b.re),
            Function::Root => a.sqrt(),
            Function::Exp if a.im != 0.0 => a.exp(),
            Function::Log => a.ln(),
            Function::Equal => truth(a == b).into(),
            Function::IsFinite => truth(a.is_finite()).into(),
            _ => of_reals(function, a.re, b.re).into(),
        }
    }
}

fn truth(is_true: bool) -> f64 {
    u8::from(is_true).into()
}

fn of_reals(function: Function, a: f64, b: f64) -> f64 {
    match function {
        Function::Add => a + b,
        Function::Subtract => a - b,
        Function::Multiply => a * b,
        Function::Divide => a / b,
        Function::Negate => -a,
        Function::Modulus => a.abs(),
        Function::ImaginaryPart => 0.0,
        Function::Root => a.sqrt(),
        Function::Exp => a.exp(),
        Function::Log => a.ln(),
        Function::Equal => truth(a == b),
        Function::IsFinite => truth(a.is_finite()),
        Function::Greater => truth(a > b),
        Function::GreaterEqual => truth(a >= b),
        Function::Minimum | Function::Maximum if a.is_nan() || b.is_nan() => f64::NAN,
        Function::Minimum => a.min(b),
        Function::Maximum => a.max(b),
        Function::Floor => a.floor(),
        Function::Power => a.powf(b),
        Function::ExpM1 => a.exp_m1(),
        Function::Log1P => a.ln_1p(),
        Function::Sin => a.sin(),
        Function::Cos => a.cos(),
        Function::Tan => a.tan(),
        Function::Asin => a.asin(),
        Function::Acos => a.acos(),
        Function::Atan => a.atan(),
        Function::Atan2 => a.atan2(b),
        Function::Sinh => a.sinh(),
        Function::Cosh => a.cosh(),
        Function::Tanh => a.tanh(),
        Function::Asinh => a.asinh(),
        Function::Acosh => a.acosh(),
        Function::Atanh => a.atanh(),
        // The rest leave a real number as it is.
        _ => a,
    }
}
