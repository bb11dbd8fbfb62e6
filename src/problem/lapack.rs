//! The factorisations and solves, with their options and the operands that each takes.

use std::convert::identity;

use super::formula::{Formula, Norm};
use crate::error::failure::Failure;
use crate::{DType, Diag, Error, Result, Side, Uplo};

/// The operation that is applied to a factored matrix, like LAPACK's `trans` argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The matrix itself.
    Plain,
    /// Its transpose.
    Transpose,
    /// Its conjugate transpose.
    Adjoint,
}

/// The sign between the two terms of Sylvester's equation, like LAPACK's `isgn` argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    /// op(A)·X + X·op(B).
    Plus,
    /// op(A)·X − X·op(B).
    Minus,
}

/// The numbers of diagonals below and above the main one, which LAPACK calls `kl` and `ku`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Bandwidths {
    pub(crate) below: u32,
    pub(crate) above: u32,
}

impl Bandwidths {
    /// A number that does not fit is clamped, and then fails the check of the band's rows.
    pub(crate) fn new(below: usize, above: usize) -> Self {
        let [below, above] = [below, above].map(|it| u32::try_from(it).unwrap_or(u32::MAX));
        Self { below, above }
    }

    /// The rows of the band storage for an LU, which has space for the fill-in.
    fn rows(self) -> usize {
        (self.below as usize)
            .saturating_mul(2)
            .saturating_add(self.above as usize)
            .saturating_add(1)
    }
}

/// How the triangle of a matrix that is not stored follows from the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Symmetry {
    Symmetric,
    Hermitian,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Solver {
    Trsm(Side, Uplo, Diag),
    Potrf(Uplo),
    Potrs(Uplo),
    Posv(Uplo),
    Getrf,
    GetrfUnpivoted,
    Getrs(Op),
    Gesv,
    Invert,
    Getri,
    Trtri(Uplo, Diag),
    Det,
    LogDet,
    Geqrf,
    Orgqr,
    Ormqr(Side, Op),
    Gels,
    /// It takes `rcond` as its α.
    Gelsd,
    Heev(Uplo),
    HeevValues(Uplo),
    Gesvd,
    GesvdValues,
    Gees,
    Geev,
    GeevValues,
    Trsyl(Op, Op, Sign),
    Sqrtm,
    Geqp3,
    Sytrf(Uplo, Symmetry),
    Sytrs(Uplo, Symmetry),
    Gtsv,
    Ptsv,
    Gbtrf(Bandwidths),
    Gbtrs(Op, Bandwidths),
    Gbsv(Bandwidths),
    Pbtrf(Uplo),
    Pbtrs(Uplo),
    Pbsv(Uplo),
    Formula(Formula),
    /// These five are out of place. They do not modify A and B, and write their result to C.
    PotrfInto(Uplo),
    GetrfInto,
    GeqrfInto,
    InvertInto,
    SolveInto,
    /// These four store only their results, and not the factorisation that gives them.
    Determinant,
    LogDeterminant,
    QrInto,
    /// It takes `rcond` as its α.
    GelsdInto,
    /// B gets one triangle of A, and zeros in the other.
    CopyTriangle(Uplo, Diag),
    /// Multiplies the top rows of B by R⁻¹, for the R in the QR factors A. They become NaN if R is rank-deficient.
    SolveWithR,
}

/// The default `rcond` of least squares, in units of the machine epsilon, for a matrix with this longer side.
///
/// It is NumPy's, but NumPy computes single-precision input in double precision. Without a cap, a fit to 100,000
/// points in `f32` would lose every singular value below a hundredth of the largest.
pub(crate) fn rank_tolerance(dtype: DType, longer_side: usize) -> usize {
    const MAX_IN_SINGLE_PRECISION: usize = 1024;
    if dtype.real() == DType::F32 { longer_side.min(MAX_IN_SINGLE_PRECISION) } else { longer_side }
}

/// The `rcond` of a pseudo-inverse or a rank, or its default for a matrix of this `shape`.
pub(crate) fn checked_rcond(
    rcond: Option<f64>,
    dtype: DType,
    [rows, cols]: [usize; 2],
) -> Result<f64> {
    match rcond.unwrap_or(rank_tolerance(dtype, rows.max(cols)) as f64 * dtype.epsilon()) {
        rcond @ 0.0..f64::INFINITY => Ok(rcond),
        rcond => Err(Error::argument("rcond", format!("{rcond} is negative or not finite"))),
    }
}

/// In the same units as [`rank_tolerance`], the fraction of its column's norm below which a diagonal element of R is negligible. The rounding
/// errors of even one reflection reach a few units.
pub(crate) fn dependence_tolerance(dtype: DType, longer_side: usize) -> usize {
    rank_tolerance(dtype, longer_side).max(8)
}

/// The four slots for operands: A, B, C and the list, which is a column of pivots, tau or values. Every routine has A.
pub(crate) type Slots<T> = [Option<T>; 4];
pub(crate) const B: usize = 1;
pub(crate) const C: usize = 2;
pub(crate) const LIST: usize = 3;

/// What a routine needs of one operand.
#[derive(Clone, Copy)]
pub(crate) struct Role {
    pub(crate) name: &'static str,
    /// The operand's type, as a function of A's type.
    pub(crate) dtype: fn(DType) -> DType,
    pub(crate) is_written: bool,
    pub(crate) shape: [usize; 2],
}

impl Solver {
    /// The in-place counterpart of an out-of-place routine. Any other routine is returned unchanged.
    pub(crate) fn in_place(self) -> Self {
        match self {
            Self::PotrfInto(uplo) => Self::Potrf(uplo),
            Self::GetrfInto => Self::Getrf,
            Self::GeqrfInto => Self::Geqrf,
            Self::InvertInto => Self::Invert,
            Self::SolveInto => Self::Gesv,
            Self::GelsdInto => Self::Gelsd,
            _ => self,
        }
    }

    /// The table of each routine's operands, for an A of this shape. The shape of B gives the sizes that A does not.
    pub(crate) fn roles(self, a @ [m, n]: [usize; 2], b: [usize; 2]) -> Slots<Role> {
        let read = |name, shape| Some(Role { name, dtype: identity, is_written: false, shape });
        let written = |name, shape| Some(Role { name, dtype: identity, is_written: true, shape });
        let real = |role: Option<Role>| role.map(|role| Role { dtype: DType::real, ..role });
        let int = |role: Option<Role>| role.map(|role| Role { dtype: |_| DType::I32, ..role });
        let (k, square, rhs) = (m.min(n), [m, m], [m, b[1]]);
        let (pivots, new_pivots) = (int(read("pivots", [m, 1])), int(written("pivots", [k, 1])));
        let (tau, new_tau) = (read("tau", [k, 1]), written("tau", [k, 1]));
        let values = real(written("values", [k, 1]));
        let complex = |role: Option<Role>| role.map(|role| Role { dtype: DType::complex, ..role });
        let complex_values = complex(written("values", [m, 1]));
        let (band_rhs, band_pivots) = (written("b", [n, b[1]]), int(written("pivots", [n, 1])));
        let on = |side| if side == Side::Left { rhs } else { [b[0], m] };
        match self {
            Self::Trsm(side, ..) => [read("a", square), written("b", on(side)), None, None],
            Self::Potrf(_) | Self::Invert | Self::GetrfUnpivoted | Self::Trtri(..) => {
                [written("a", square), None, None, None]
            }
            Self::Potrs(_) => [read("factor", square), written("b", rhs), None, None],
            Self::SolveWithR => [read("factors", a), written("b", rhs), None, None],
            Self::Posv(_) => [written("a", square), written("b", rhs), None, None],
            Self::Getrf => [written("a", a), None, None, new_pivots],
            Self::Getrs(_) => [read("factors", square), written("b", rhs), None, pivots],
            Self::Getri => [read("factors", square), written("inverse", square), None, pivots],
            Self::Gesv => [written("a", square), written("b", rhs), None, new_pivots],
            Self::Det => [read("factors", square), written("det", [1, 1]), None, pivots],
            Self::LogDet => {
                let logarithm = real(written("log_modulus", [1, 1]));
                [read("factors", square), written("sign", [1, 1]), logarithm, pivots]
            }
            Self::Geqrf => [written("a", a), None, None, new_tau],
            Self::Orgqr => [read("factors", a), written("q", [m, b[1].min(m)]), None, tau],
            Self::Ormqr(side, _) => [read("factors", a), written("c", on(side)), None, tau],
            Self::Gels => [written("a", a), written("b", [m.max(n), b[1]]), None, None],
            Self::Gelsd => {
                let [a, b, ..] = Self::Gels.roles(a, b);
                [a, b, None, int(written("rank", [1, 1]))]
            }
            Self::Heev(_) => [read("a", square), written("vectors", square), None, values],
            Self::HeevValues(_) => [read("a", square), None, None, values],
            Self::Gesvd => [read("a", a), written("u", [m, k]), written("v", [n, k]), values],
            Self::GesvdValues => [read("a", a), None, None, values],
            Self::Gees => {
                [read("a", square), written("z", square), written("t", square), complex_values]
            }
            Self::Geev => {
                [read("a", square), complex(written("vectors", square)), None, complex_values]
            }
            Self::GeevValues => [read("a", square), None, None, complex_values],
            Self::Trsyl(..) => {
                [read("a", square), read("b", [b[0]; 2]), written("c", [m, b[0]]), None]
            }
            Self::Sqrtm => [read("a", square), written("root", square), None, None],
            Self::Formula(formula) => match formula {
                Formula::Hegv(_) => {
                    [read("a", square), written("vectors", square), read("b", square), values]
                }
                Formula::Pinv => [read("a", a), written("inverse", [n, m]), None, None],
                Formula::MatrixRank => [read("a", a), None, None, int(written("rank", [1, 1]))],
                Formula::Cond(norm) => {
                    let shape = if matches!(norm, Norm::Two | Norm::MinusTwo) { a } else { square };
                    [read("a", shape), real(written("cond", [1, 1])), None, None]
                }
                Formula::Gecon(_) => [
                    read("factors", square),
                    real(written("rcond", [1, 1])),
                    real(read("norm_of_a", [1, 1])),
                    None,
                ],
                Formula::Polar(side) => [
                    read("a", a),
                    written("u", a),
                    written("p", [if side == Side::Left { m } else { n }; 2]),
                    None,
                ],
                Formula::Expm => [read("a", square), written("exponential", square), None, None],
                Formula::MatrixPower(_) => {
                    [read("a", square), written("power", square), None, None]
                }
                Formula::CholeskyUpdate(_) | Formula::CholeskyDowndate(_) => {
                    [written("factor", square), read("x", [m, 1]), None, None]
                }
            },
            Self::Geqp3 => [written("a", a), int(written("permutation", [n, 1])), None, new_tau],
            Self::Sytrf(..) => [written("a", square), None, None, new_pivots],
            Self::Sytrs(..) => [read("factors", square), written("b", rhs), None, pivots],
            Self::Gtsv => {
                let (diagonal, beside) = ([b[0], 1], [b[0].saturating_sub(1), 1]);
                [read("dl", beside), written("b", b), read("d", diagonal), read("du", beside)]
            }
            Self::Ptsv => {
                let (diagonal, beside) = ([b[0], 1], [b[0].saturating_sub(1), 1]);
                [read("d", diagonal), written("b", b), read("e", beside), None]
            }
            Self::Gbtrf(widths) => [written("ab", [widths.rows(), n]), None, None, band_pivots],
            Self::Gbtrs(_, widths) => {
                [read("factors", [widths.rows(), n]), band_rhs, None, int(read("pivots", [n, 1]))]
            }
            Self::Gbsv(widths) => [written("ab", [widths.rows(), n]), band_rhs, None, band_pivots],
            Self::Pbtrf(_) => [written("ab", [m.max(1), n]), None, None, None],
            Self::Pbtrs(_) => [read("factor", [m.max(1), n]), band_rhs, None, None],
            Self::Pbsv(_) => [written("ab", [m.max(1), n]), band_rhs, None, None],
            Self::PotrfInto(_) => [read("a", square), None, written("factor", square), None],
            Self::GetrfInto => [read("a", a), None, written("factors", a), new_pivots],
            Self::GeqrfInto => [read("a", a), None, written("factors", a), new_tau],
            Self::InvertInto => [read("a", square), None, written("inverse", square), None],
            Self::SolveInto => [read("a", square), read("b", rhs), written("x", rhs), None],
            Self::Determinant => [read("a", square), written("det", [1, 1]), None, None],
            Self::LogDeterminant => {
                let [_, sign, logarithm, _] = Self::LogDet.roles(a, b);
                [read("a", square), sign, logarithm, None]
            }
            Self::QrInto => [read("a", a), written("q", [m, k]), written("r", [k, n]), None],
            Self::GelsdInto => [
                read("a", a),
                read("b", rhs),
                written("x", [n, b[1]]),
                int(written("rank", [1, 1])),
            ],
            Self::CopyTriangle(..) => [read("a", a), written("b", a), None, None],
        }
    }

    /// Checks the shape and type in each slot that the routine uses, and returns their roles.
    pub(crate) fn check(self, given: [([usize; 2], DType); 4]) -> Result<Slots<Role>> {
        let [(a, number), (b, _), ..] = given;
        let roles = self.roles(a, b);
        let first = roles[0].map_or("a", |role| role.name);
        Error::check_field(first, number)?;
        if matches!(self, Self::Formula(Formula::Gecon(norm)) if !matches!(norm, Norm::One | Norm::Infinity))
        {
            return Err(Error::argument(
                "norm",
                "it must be One or Infinity: `cond` takes the others",
            ));
        }
        // Pivots and the status are 32-bit integers, as in most builds of LAPACK.
        let indexed = match self.in_place() {
            Self::Getrf => a[0],
            Self::Geqp3 => a[1],
            Self::Gbtrf(_) | Self::Gbtrs(..) | Self::Gbsv(_) => a[0].max(a[1]),
            _ => self.order(a, b),
        };
        if indexed >= i32::MAX as usize {
            return Err(Error::shape(
                first,
                &a,
                "must have fewer than 2³¹ − 1 rows and columns".into(),
            ));
        }
        for (role, (shape, dtype)) in roles.iter().zip(given) {
            let Some(role) = role else { continue };
            if dtype != (role.dtype)(number) {
                return Err(Error::Type { operand: role.name, found: dtype, other: number });
            }
            let [rows, cols] = role.shape;
            let is_first = role.name == first;
            let requirement = match self {
                _ if shape == role.shape => continue,
                Self::Gtsv | Self::Ptsv => format!("must be {rows}×1 for `b` of {} rows", b[0]),
                Self::Gbtrf(_) | Self::Gbtrs(..) | Self::Gbsv(_) if is_first => {
                    format!("must have 2·kl + ku + 1 = {rows} rows, of which kl take the fill-in")
                }
                _ if is_first && self.is_banded() => "must have a row for the diagonal".into(),
                Self::Trsyl(..) if role.name == "b" => "must be square".into(),
                Self::Trsyl(..) if !is_first => {
                    format!("must be {rows}×{cols}, which are the orders of `a` and `b`")
                }
                _ if is_first => "must be square".into(),
                _ => format!("must be {rows}×{cols} for `{first}` of {}×{}", a[0], a[1]),
            };
            return Err(Error::shape(role.name, &shape, requirement));
        }
        Ok(roles)
    }

    /// Whether its matrix is given by diagonals, either separately or in band storage.
    pub(crate) fn is_banded(self) -> bool {
        let is_lu = matches!(self, Self::Gtsv | Self::Gbtrf(_) | Self::Gbtrs(..) | Self::Gbsv(_));
        is_lu || matches!(self, Self::Ptsv | Self::Pbtrf(_) | Self::Pbtrs(_) | Self::Pbsv(_))
    }

    /// Whether its matrices may be given by arrays of pointers. These are the solvers that the C interface offers so.
    pub(crate) fn takes_pointer_arrays(self) -> bool {
        matches!(self, Self::Trsm(..) | Self::Potrf(_) | Self::Potrs(_) | Self::Geqrf | Self::Gels)
            || matches!(self, Self::Getrf | Self::GetrfUnpivoted | Self::Getrs(_) | Self::Getri)
            || matches!(self, Self::Invert | Self::InvertInto)
    }

    /// Whether it finds eigenvalues or singular values, by an iteration.
    pub(crate) fn is_spectral(self) -> bool {
        matches!(self, Self::Heev(_) | Self::HeevValues(_) | Self::Gesvd | Self::GesvdValues)
            || matches!(self, Self::Gees | Self::Geev | Self::GeevValues | Self::Sqrtm)
    }

    /// The largest status that means a failed factorisation, where A and B have these shapes. One more is an overflow.
    pub(crate) fn order(self, a: [usize; 2], b: [usize; 2]) -> usize {
        match self {
            Self::Trsyl(..) => 1,
            Self::Gtsv | Self::Ptsv => b[0],
            _ if self.is_banded() => a[1],
            _ => a[0].min(a[1]),
        }
    }

    /// Which of its operands it writes.
    pub(crate) fn writes(self) -> [bool; 4] {
        self.roles([0; 2], [0; 2]).map(|role| role.is_some_and(|role| role.is_written))
    }

    /// What a status other than zero means.
    pub(crate) fn failure(self) -> Failure {
        match self.in_place() {
            Self::Potrf(_) | Self::Posv(_) => Failure::NotPositiveDefinite,
            Self::Ptsv | Self::Pbtrf(_) | Self::Pbsv(_) => Failure::NotPositiveDefinite,
            Self::Geqrf | Self::QrInto | Self::Geqp3 => Failure::QrOverflow,
            Self::Trsyl(..) => Failure::CommonEigenvalue,
            Self::Sqrtm => Failure::NoSquareRoot,
            Self::Formula(Formula::Hegv(_)) => Failure::IndefiniteB,
            Self::Formula(Formula::CholeskyDowndate(_)) => Failure::NotPositiveDefinite,
            Self::Gels => Failure::RankDeficient,
            Self::Gelsd => Failure::NotFinite,
            _ if self.is_spectral() => Failure::NoConvergence,
            _ => Failure::Singular,
        }
    }

    /// The triangle of A that is written, if not all of it.
    pub(crate) fn written_triangle(self) -> Option<Uplo> {
        match self {
            Self::Potrf(uplo) | Self::Posv(uplo) | Self::Trtri(uplo, _) => Some(uplo),
            Self::Sytrf(uplo, _) => Some(uplo),
            _ => None,
        }
    }
}
