//! Matrices with running error bounds.
//!
//! Each operation computes its result in double precision, with a componentwise bound on how far the
//! device's result may be from it. The bound is the operands' errors, propagated to first order, plus
//! the operation's own rounding errors. Those of products and solves are the standard ones, from
//! Higham's *Accuracy and Stability of Numerical Algorithms*. They hold for any order of summation,
//! with or without fused multiply-adds.

use manymat::faer::linalg::solvers::Solve;
use manymat::faer::{Mat, MatRef, Side};
use manymat::{DType, c64};

use crate::Matrix;
use crate::verify::{Format, modulus};

/// The error of an elementary function, in units of ε. OpenCL allows 2.5 to 4 ulp for division, sqrt,
/// exp, log and hypot, and a complex function combines several of them.
const FUNCTION_ERROR: usize = 8;

type Magnitudes = Mat<f64>;

fn abs(a: MatRef<'_, c64>) -> Magnitudes {
    Mat::from_fn(a.nrows(), a.ncols(), |row, col| modulus(a[(row, col)]))
}

fn identity(order: usize) -> Matrix {
    Mat::identity(order, order)
}

#[derive(Clone)]
pub(super) struct Estimate {
    pub(super) value: Matrix,
    pub(super) error: Magnitudes,
    /// The type that the device computes in.
    dtype: DType,
}

impl Estimate {
    /// A matrix that the device holds exactly.
    pub(super) fn exact(value: Matrix, dtype: DType) -> Self {
        Self { error: Mat::zeros(value.nrows(), value.ncols()), value, dtype }
    }

    fn magnitudes(&self) -> Magnitudes {
        abs(self.value.as_ref())
    }

    /// The rounding error of a sum of `terms` products, whose magnitudes add up to `magnitude`. It is
    /// the bound that the BLAS routines are held to, and allows for subnormals being flushed to zero.
    fn rounding(&self, terms: usize, magnitude: f64) -> f64 {
        let (format, parts) = (Format::of(self.dtype), 1 + usize::from(self.dtype.is_complex()));
        ((terms + 2) * parts) as f64 * (format.epsilon * magnitude + format.min_normal())
    }

    fn roundings(&self, terms: usize, magnitudes: Magnitudes) -> Magnitudes {
        let element = |row, col| self.rounding(terms, magnitudes[(row, col)]);
        Mat::from_fn(magnitudes.nrows(), magnitudes.ncols(), element)
    }

    /// Builds a matrix from the value and the error of each element.
    fn with_elements(
        &self,
        (rows, cols): (usize, usize),
        element: impl Fn((usize, usize)) -> (c64, f64),
    ) -> Self {
        let elements = Mat::from_fn(rows, cols, |row, col| element((row, col)));
        Self {
            value: Mat::from_fn(rows, cols, |row, col| elements[(row, col)].0),
            error: Mat::from_fn(rows, cols, |row, col| elements[(row, col)].1),
            dtype: self.dtype,
        }
    }

    fn at(&self, at: (usize, usize)) -> (c64, f64) {
        (self.value[at], self.error[at])
    }

    pub(super) fn t(&self) -> Self {
        self.with_elements((self.value.ncols(), self.value.nrows()), |(i, j)| self.at((j, i)))
    }

    /// The same elements, taken column by column, in another shape.
    pub(super) fn reshape(&self, [rows, cols]: [usize; 2]) -> Self {
        let own_rows = self.value.nrows();
        self.with_elements((rows, cols), |(i, j)| {
            self.at(((i + j * rows) % own_rows, (i + j * rows) / own_rows))
        })
    }

    /// Applies a function that does not round, and that multiplies an error by at most `slope`.
    pub(super) fn map_exactly(&self, slope: f64, function: impl Fn(c64) -> c64) -> Self {
        self.with_elements(self.value.shape(), |at| {
            (function(self.value[at]), slope * self.error[at])
        })
    }

    pub(super) fn conj(&self) -> Self {
        self.map_exactly(1.0, |z| z.conj())
    }

    /// Applies an elementary function. `slope` gives the modulus of its derivative.
    pub(super) fn map(&self, function: impl Fn(c64) -> c64, slope: impl Fn(c64) -> f64) -> Self {
        self.with_elements(self.value.shape(), |at| {
            let (x, error) = self.at(at);
            let y = function(x);
            (y, slope(x) * error + self.rounding(FUNCTION_ERROR - 2, modulus(y)))
        })
    }

    /// A matrix of the same shape, with `value` in every element.
    pub(super) fn filled(&self, value: c64) -> Self {
        self.map_exactly(0.0, |_| value)
    }

    pub(super) fn add(&self, other: &Self) -> Self {
        let rounding = self.roundings(0, self.magnitudes() + other.magnitudes());
        let error = &self.error + &other.error + rounding;
        Self { value: &self.value + &other.value, error, dtype: self.dtype }
    }

    pub(super) fn sub(&self, other: &Self) -> Self {
        self.add(&other.map_exactly(1.0, |z| -z))
    }

    /// Adds a constant to every element.
    pub(super) fn offset(&self, constant: f64) -> Self {
        self.add(&self.filled(constant.into()))
    }

    /// Adds a constant to every element of the diagonal.
    pub(super) fn shift(&self, constant: f64) -> Self {
        let identity = Self::exact(identity(self.value.nrows()), self.dtype);
        self.add(&identity.map_exactly(0.0, |z| z * constant))
    }

    pub(super) fn mul_elements(&self, other: &Self) -> Self {
        self.with_elements(self.value.shape(), |at| {
            let [(x, dx), (y, dy)] = [self.at(at), other.at(at)];
            (x * y, modulus(x) * dy + dx * modulus(y) + self.rounding(0, modulus(x * y)))
        })
    }

    pub(super) fn scale(&self, factor: c64) -> Self {
        self.mul_elements(&self.filled(factor))
    }

    pub(super) fn mul(&self, other: &Self) -> Self {
        let (x, y) = (self.magnitudes(), other.magnitudes());
        let error = &x * &other.error + &self.error * &y + self.roundings(x.ncols(), &x * &y);
        Self { value: &self.value * &other.value, error, dtype: self.dtype }
    }

    pub(super) fn upside_down(&self) -> Self {
        self.with_elements(self.value.shape(), |(i, j)| self.at((self.value.nrows() - 1 - i, j)))
    }

    /// Each row becomes the sum of the rows for which `is_term` holds.
    fn sums(&self, is_term: impl Fn(usize, usize) -> bool) -> Self {
        let rows = self.value.nrows();
        Self::exact(Mat::from_fn(rows, rows, |i, j| f64::from(is_term(i, j)).into()), self.dtype)
            .mul(self)
    }

    pub(super) fn cumulative_sums(&self) -> Self {
        self.sums(|row, term| term <= row)
    }

    pub(super) fn plus_column_sums(&self) -> Self {
        self.add(&self.sums(|_, _| true))
    }

    /// The product of the factors of an orthogonal decomposition, whose backward error is normwise.
    pub(super) fn recomposed(&self) -> Self {
        let (rows, cols) = self.value.shape();
        let backward_error = self.rounding(4 * (rows + cols), self.value.norm_l2());
        self.with_elements((rows, cols), |at| (self.value[at], self.error[at] + backward_error))
    }

    /// To first order, Δ det A = det A · trace(A⁻¹·ΔA).
    pub(super) fn times_determinant(&self, a: &Self) -> Self {
        let (lu, order, value) = (a.value.partial_piv_lu(), a.value.nrows(), a.value.determinant());
        let backward_error =
            &a.error + a.roundings(order, lu.P().inverse() * (abs(lu.L()) * abs(lu.U())));
        let relative = (abs(lu.solve(identity(order)).as_ref()) * backward_error)
            .diagonal()
            .column_vector()
            .sum();
        let error = modulus(value) * relative + self.rounding(order, modulus(value));
        self.mul_elements(&self.with_elements(self.value.shape(), |_| (value, error)))
    }

    pub(super) fn gram(&self) -> Self {
        self.mul(&self.t().conj())
    }

    /// Solves A·X = B. The device solves (A + ΔA)·X = B, with |ΔA| ≤ γ·`factors`, where γ is the
    /// rounding error of a sum of `terms`. So the error of X is at most |A⁻¹|·(|ΔB| + |ΔA|·|X|).
    fn solve(&self, b: &Self, terms: usize, factors: Magnitudes) -> Self {
        let lu = self.value.partial_piv_lu();
        let (value, inverse) = (lu.solve(&b.value), lu.solve(identity(self.value.nrows())));
        let backward_error = &self.error + self.roundings(terms, factors);
        let residual = &b.error + backward_error * abs(value.as_ref());
        Self { error: abs(inverse.as_ref()) * residual, value, dtype: self.dtype }
    }

    /// Solves with the upper triangle, by substitution.
    pub(super) fn solve_upper(&self, b: &Self) -> Self {
        let upper = self.with_elements(self.value.shape(), |at @ (row, col)| {
            if row <= col { self.at(at) } else { (c64::ZERO, 0.0) }
        });
        upper.solve(b, upper.value.nrows(), upper.magnitudes())
    }

    /// Solves by LU factorisation. The pivots must be clear enough that the device chooses the same ones.
    pub(super) fn solve_by_lu(&self, b: &Self) -> Self {
        let lu = self.value.partial_piv_lu();
        self.solve(b, 3 * self.value.nrows(), lu.P().inverse() * (abs(lu.L()) * abs(lu.U())))
    }

    fn exact_cholesky_factor(&self) -> Matrix {
        let factorisation = self.value.llt(Side::Lower);
        factorisation.expect("programs factor only I + A·Aᴴ").L().to_owned()
    }

    pub(super) fn solve_by_cholesky(&self, b: &Self) -> Self {
        let l = abs(self.exact_cholesky_factor().as_ref());
        self.solve(b, 3 * l.nrows() + 1, &l * l.transpose())
    }

    /// To first order, ΔL = L·Φ(L⁻¹·ΔA·L⁻ᴴ), where Φ takes the lower triangle and halves its diagonal.
    pub(super) fn cholesky_factor(&self) -> Self {
        let value = self.exact_cholesky_factor();
        let (l, order) = (abs(value.as_ref()), value.nrows());
        let inverse = abs(value.partial_piv_lu().solve(identity(order)).as_ref());
        let backward_error = &self.error + self.roundings(order + 1, &l * l.transpose());
        let inner = &inverse * backward_error * inverse.transpose();
        let weight = |row: usize, col| if row == col { 0.5 } else { f64::from(row > col) };
        let lower = Mat::from_fn(order, order, |row, col| weight(row, col) * inner[(row, col)]);
        Self { value, error: l * lower, dtype: self.dtype }
    }
}
