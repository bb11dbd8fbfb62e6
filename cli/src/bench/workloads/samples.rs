//! Random items for each workload, and their expected results, which faer computes.

use std::ops::RangeInclusive;

use faer::Mat;
use faer::linalg::solvers::{DenseSolveCore, Solve};
use fastrand::Rng;
use manymat::{DType, c64};
use manymat_testkit::{random, rounded};

pub type Matrix = Mat<c64>;

/// The number of items is a prime, so that neighbouring groups get different items. A sample of mixed sizes needs
/// more items, to represent their distribution.
const ITEMS: usize = 61;
const MIXED_ITEMS: usize = 1021;
/// What a Kalman step adds to the diagonals of its two covariances.
pub const NOISE: f64 = 1.0;

pub struct Sample {
    pub operands: Vec<Operand>,
    /// The total over all items, or zero if arithmetic cannot bound the time.
    pub multiply_adds: usize,
}

pub struct Operand {
    pub name: &'static str,
    /// Its contents before the call: one matrix for each item, or one that all items share.
    pub before: Vec<Matrix>,
    /// Its expected contents afterwards, if it is written.
    pub after: Option<Vec<Matrix>>,
    pub is_read: bool,
}

impl Operand {
    fn input(name: &'static str, before: Vec<Matrix>) -> Self {
        Self { name, before, after: None, is_read: true }
    }

    fn state(name: &'static str, before: Vec<Matrix>, after: Vec<Matrix>) -> Self {
        Self { name, before, after: Some(after), is_read: true }
    }

    fn output(name: &'static str, after: Vec<Matrix>) -> Self {
        let before = after.iter().map(|matrix| matrix * f64::NAN).collect();
        Self { name, before, after: Some(after), is_read: false }
    }

    pub fn is_shared(&self) -> bool {
        self.before.len() == 1
    }

    /// How often it is stored in a batch of `samples` copies of the sample.
    pub fn repeats(&self, samples: usize) -> usize {
        if self.is_shared() { 1 } else { samples }
    }

    pub fn shape(&self, item: usize) -> [usize; 2] {
        self.before[item].shape().into()
    }

    /// The number of elements in all its matrices.
    pub fn len(&self) -> usize {
        self.before.iter().map(|matrix| matrix.nrows() * matrix.ncols()).sum()
    }
}

/// Draws random numbers that the type holds exactly.
struct Source(Rng, DType);

impl Source {
    fn new(dtype: DType) -> Self {
        Self(Rng::with_seed(0), dtype)
    }

    fn rounded(&self, matrix: Matrix) -> Matrix {
        Mat::from_fn(matrix.nrows(), matrix.ncols(), |i, j| rounded(self.1, matrix[(i, j)]))
    }

    /// A matrix whose norm is near one, so that a product of several neither grows nor loses digits.
    fn matrix(&mut self, [rows, cols]: [usize; 2]) -> Matrix {
        let scale = (rows.max(cols) as f64).sqrt();
        Mat::from_fn(rows, cols, |_, _| rounded(self.1, random(&mut self.0) / scale))
    }

    fn matrices(&mut self, count: usize, shape: [usize; 2]) -> Vec<Matrix> {
        (0..count).map(|_| self.matrix(shape)).collect()
    }
}

impl Sample {
    pub fn count(&self) -> usize {
        self.operands.iter().map(|operand| operand.before.len()).max().unwrap_or(0)
    }

    pub fn kalman(dtype: DType, state: usize, measured: usize) -> Self {
        let (mut source, noise) = (Source::new(dtype), |n| Matrix::identity(n, n) * NOISE);
        let [f, h] = [state, measured].map(|rows| source.matrix([rows, state]));
        let [z, x, roots] =
            [[measured, 1], [state, 1], [state; 2]].map(|shape| source.matrices(ITEMS, shape));
        let p: Vec<_> = roots.iter().map(|root| source.rounded(root * root.adjoint())).collect();
        let step = |item: usize| {
            let (x, p) = (&f * &x[item], &f * &p[item] * f.adjoint() + noise(state));
            let innovation = &h * &p * h.adjoint() + noise(measured);
            let gain = innovation.partial_piv_lu().rsolve(&p * h.adjoint());
            (&x + &gain * (&z[item] - &h * &x), &p - gain * &h * &p)
        };
        let (new_x, new_p) = (0..ITEMS).map(step).unzip();
        let operands = vec![
            Operand::input("f", vec![f]),
            Operand::input("h", vec![h]),
            Operand::input("z", z),
            Operand::state("x", x, new_x),
            Operand::state("p", p, new_p),
        ];
        Self { operands, multiply_adds: 0 }
    }

    /// Its operands are the three Ks, the three As, Q and the sum.
    pub fn galerkin(dtype: DType, basis: usize, quantities: usize) -> Self {
        let mut source = Source::new(dtype);
        let k = ["kx", "ky", "kz"].map(|it| Operand::input(it, source.matrices(1, [basis; 2])));
        let a = ["ax", "ay", "az"]
            .map(|name| Operand::input(name, source.matrices(ITEMS, [quantities; 2])));
        let q = source.matrices(ITEMS, [basis, quantities]);
        let term = |item: usize, axis: usize| &k[axis].before[0] * &q[item] * &a[axis].before[item];
        let sums = (0..ITEMS).map(|item| term(item, 0) + term(item, 1) + term(item, 2)).collect();
        let rest = [Operand::input("q", q), Operand::output("sum", sums)];
        Self {
            operands: k.into_iter().chain(a).chain(rest).collect(),
            multiply_adds: 3 * ITEMS * basis * quantities * (basis + quantities),
        }
    }

    /// Each product's m, n and k are drawn from `sides`.
    pub fn products(dtype: DType, sides: RangeInclusive<usize>) -> Self {
        let (mut source, mut multiply_adds) = (Source::new(dtype), 0);
        let count = if sides.start() == sides.end() { ITEMS } else { MIXED_ITEMS };
        let factors = |_| {
            let [m, n, k] = [(); 3].map(|()| source.0.usize(sides.clone()));
            multiply_adds += m * n * k;
            (source.matrix([m, k]), source.matrix([k, n]))
        };
        let (a, b): (Vec<_>, Vec<_>) = (0..count).map(factors).unzip();
        let c = Operand::output("c", a.iter().zip(&b).map(|(a, b)| a * b).collect());
        Self { operands: vec![Operand::input("a", a), Operand::input("b", b), c], multiply_adds }
    }

    /// Each matrix is a random permutation plus small noise, so it is well conditioned but needs pivoting.
    pub fn inverses(dtype: DType, orders: RangeInclusive<usize>) -> Self {
        let mut source = Source::new(dtype);
        let matrix = |_| {
            let mut rows = Vec::from_iter(0..source.0.usize(orders.clone()));
            source.0.shuffle(&mut rows);
            let mut matrix = source.matrix([rows.len(); 2]) / 3.0;
            rows.into_iter().enumerate().for_each(|(col, row)| matrix[(row, col)] += 1.0);
            source.rounded(matrix)
        };
        let a: Vec<_> = (0..MIXED_ITEMS).map(matrix).collect();
        let inverses = a.iter().map(|a| a.partial_piv_lu().inverse()).collect();
        Self { operands: vec![Operand::state("a", a, inverses)], multiply_adds: 0 }
    }
}
