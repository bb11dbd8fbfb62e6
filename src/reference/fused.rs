//! An interpreter that runs a fused program on one item.

use faer::{Mat, MatRef};

use super::lapack::{self, first_failure, is_invertible, is_positive};
use super::scaled;
use crate::problem::fused::{Factors, Function, Graph, Node, Operation, Term};
use crate::problem::lapack::{Op, Solver};
use crate::{DType, Side, Uplo, c64};

/// Evaluates the graph, and returns a value for each node. Only the results and the status are kept: other values are
/// dropped after their last use. An LU stores its pivots in an extra column.
pub(crate) fn evaluate(
    graph: &Graph,
    operands: &[MatRef<'_, c64>],
    scalars: &[c64],
) -> Vec<Mat<c64>> {
    let mut values: Vec<Mat<c64>> = Vec::with_capacity(graph.nodes.len());
    let last = graph.last_uses();
    for (index, &Node { operation, shape: [rows, cols] }) in graph.nodes.iter().enumerate() {
        let of = |term: Term| {
            let ([rows, cols], stored) = (graph.shape(term), values[term.node].as_ref());
            let oriented = if term.is_transposed { stored.transpose() } else { stored };
            let element =
                |i, j| if term.is_conjugated { oriented[(i, j)].conj() } else { oriented[(i, j)] };
            Mat::from_fn(rows, cols, element)
        };
        let none = || Mat::zeros(0, 0);
        let solved = |solver, a, b, list| {
            let mut all: [Mat<c64>; 4] = [a, b, none(), list];
            lapack::apply(solver, DType::C64, c64::ONE, all.each_mut().map(Mat::as_mut));
            all
        };
        let value = match operation {
            Operation::Operand(slot) => operands[slot].cloned(),
            Operation::Scalar(slot) => Mat::full(1, 1, scalars[slot]),
            Operation::Constant(bits) => {
                let [re, im] = bits.map(f64::from_bits);
                Mat::full(1, 1, c64::new(re, im))
            }
            Operation::Map(function, terms) => {
                let arguments = terms.map(of);
                Mat::from_fn(rows, cols, |i, j| mapped(function, [i, j], rows, &arguments, graph))
            }
            Operation::Product { factors: [x, y], alpha, beta, addend } => {
                let signed = |matrix: Mat<c64>, sign| if sign < 0 { -matrix } else { matrix };
                let product = signed(of(x) * of(y), alpha);
                if beta == 0 { product } else { product + signed(of(addend), beta) }
            }
            Operation::Gram(x) => of(x) * of(x).adjoint(),
            Operation::Cholesky(a) => {
                let [factor, ..] = solved(Solver::Potrf(Uplo::Lower), of(a), none(), none());
                factor
            }
            Operation::Lu(a) => {
                let [lu, .., pivots] = solved(Solver::Getrf, of(a), none(), Mat::zeros(rows, 1));
                faer::concat![[lu, pivots]]
            }
            Operation::Solve { factors, a, b } => {
                let (solver, pivots) = match factors {
                    Factors::Triangle(uplo, diag) => (Solver::Trsm(Side::Left, uplo, diag), none()),
                    Factors::Cholesky => (Solver::Potrs(Uplo::Lower), none()),
                    Factors::Lu => {
                        (Solver::Getrs(Op::Plain), values[a.node].subcols(rows, 1).cloned())
                    }
                };
                let [_, solution, ..] = solved(solver, of(a), of(b), pivots);
                solution
            }
        };
        // Complex arithmetic on an infinity yields an imaginary part, which a real program must discard.
        let kept = |z: &c64| if graph.dtype.is_complex() { *z } else { z.re.into() };
        values.push(Mat::from_fn(rows, value.ncols(), |i, j| kept(&value[(i, j)])));
        let done = operation.inputs().into_iter().filter(|&input| last[input] == index);
        done.for_each(|input| values[input] = Mat::new());
    }
    values
}

fn mapped(
    function: Function,
    [i, j]: [usize; 2],
    rows: usize,
    arguments @ [x, ..]: &[Mat<c64>; 3],
    graph: &Graph,
) -> c64 {
    let truth = |is_true: bool| f64::from(u8::from(is_true)).into();
    let failure = |is_usable: fn(c64) -> bool| {
        f64::from(first_failure(x.as_ref(), |_, pivot| is_usable(pivot))).into()
    };
    // An axis of length one is broadcast.
    let [a, b, c] = arguments.each_ref().map(|m| m[(i % m.nrows(), j % m.ncols())]);
    let is_real = !graph.dtype.is_complex();
    match function {
        Function::Copy => a,
        Function::Add => a + b,
        Function::Subtract => a - b,
        Function::Multiply if a == c64::ZERO => b * 0.0,
        Function::Multiply => scaled(a, b),
        Function::Divide if b.im == 0.0 => a / b.re,
        Function::Divide => a.fdiv(b),
        Function::Negate => -a,
        Function::Modulus => a.norm().into(),
        Function::RealPart => a.re.into(),
        Function::Root if is_real => a.re.sqrt().into(),
        Function::Root => a.sqrt(),
        Function::Exp => a.exp(),
        Function::Log if is_real => a.re.ln().into(),
        Function::Log => a.ln(),
        Function::Greater => truth(a.re > b.re),
        Function::IsFinite => truth(a.is_finite()),
        Function::Select if a == c64::ZERO => c,
        Function::Select => b,
        Function::Identity => truth(i == j),
        Function::Reshape => x[((i + j * rows) % x.nrows(), (i + j * rows) / x.nrows())],
        Function::Mirror if i == j => a.re.into(),
        Function::Mirror if i < j => x[(j, i)].conj(),
        Function::Lower if i < j => c64::ZERO,
        Function::Mirror | Function::Lower => a,
        Function::NotPositive => failure(is_positive),
        Function::NotInvertible => failure(is_invertible),
    }
}
