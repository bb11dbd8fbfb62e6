//! Which factorisation or solve is meant, with its options, and the operands that it takes.

use crate::error::failure::Failure;
use crate::{DType, Diag, Error, Result, Side, Uplo};

/// Which form of a factored matrix is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The matrix itself.
    Plain,
    /// Its transpose.
    Transpose,
    /// Its conjugate transpose.
    Adjoint,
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
    /// These five leave A and B as they are, and their result in C.
    PotrfInto(Uplo),
    GetrfInto,
    GeqrfInto,
    InvertInto,
    SolveInto,
    /// B gets one triangle of A, and zeros in the other.
    CopyTriangle(Uplo, Diag),
    /// The top of B becomes R⁻¹ times itself, for the R in the QR factors A, or NaN if that lacks full rank.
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

/// In the same units, the share of its column's norm below which a diagonal element of R is negligible. The rounding
/// errors of even one reflection reach a few units.
pub(crate) fn dependence_tolerance(dtype: DType, longer_side: usize) -> usize {
    rank_tolerance(dtype, longer_side).max(8)
}

/// The four slots for operands: A, B, C and the list, which is a column of pivots, tau or values. Every routine has A.
pub(crate) type Slots<T> = [Option<T>; 4];
pub(crate) const B: usize = 1;
pub(crate) const C: usize = 2;
pub(crate) const LIST: usize = 3;

/// A routine's operands.
#[derive(Clone, Copy)]
pub(crate) struct Operands<T> {
    pub(crate) a: T,
    pub(crate) all: Slots<T>,
}

/// `a`, and the `others` in their slots.
pub(crate) fn slots<T: Copy, const N: usize>(a: T, others: [(usize, T); N]) -> Operands<T> {
    let mut all = [Some(a), None, None, None];
    others.into_iter().for_each(|(slot, other)| all[slot] = Some(other));
    Operands { a, all }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holds {
    Numbers,
    Reals,
    Indices,
}

/// What a routine needs of one operand.
#[derive(Clone, Copy)]
pub(crate) struct Role {
    pub(crate) name: &'static str,
    pub(crate) holds: Holds,
    pub(crate) is_written: bool,
    pub(crate) shape: [usize; 2],
}

impl Role {
    fn read(name: &'static str, shape: [usize; 2]) -> Option<Self> {
        Some(Self { name, holds: Holds::Numbers, is_written: false, shape })
    }

    fn written(name: &'static str, shape: [usize; 2]) -> Option<Self> {
        Some(Self { name, holds: Holds::Numbers, is_written: true, shape })
    }

    /// Its type, if A has the type `number`.
    pub(crate) fn dtype(self, number: DType) -> DType {
        match self.holds {
            Holds::Numbers => number,
            Holds::Reals => number.real(),
            Holds::Indices => DType::I32,
        }
    }
}

impl Solver {
    /// The routine that does the same by overwriting its inputs, or else this one.
    pub(crate) fn in_place(self) -> Self {
        match self {
            Self::PotrfInto(uplo) => Self::Potrf(uplo),
            Self::GetrfInto => Self::Getrf,
            Self::GeqrfInto => Self::Geqrf,
            Self::InvertInto => Self::Invert,
            Self::SolveInto => Self::Gesv,
            _ => self,
        }
    }

    /// The table of each routine's operands, for an A of this shape. The shape of B settles the sizes that A leaves open.
    pub(crate) fn roles(self, a @ [m, n]: [usize; 2], b: [usize; 2]) -> Slots<Role> {
        let (read, written, k, square) = (Role::read, Role::written, m.min(n), [m, m]);
        let of = |holds, role: Option<Role>| role.map(|role| Role { holds, ..role });
        let given_pivots = of(Holds::Indices, read("pivots", [m, 1]));
        let values = |len| of(Holds::Reals, written("values", [len, 1]));
        let sides = written("b", [m, b[1]]);
        let beside = |side| if side == Side::Left { [m, b[1]] } else { [b[0], m] };
        match self {
            Self::Trsm(side, ..) => [read("a", square), written("b", beside(side)), None, None],
            Self::Potrf(_) | Self::Invert | Self::GetrfUnpivoted | Self::Trtri(..) => {
                [written("a", square), None, None, None]
            }
            Self::Potrs(_) => [read("factor", square), sides, None, None],
            Self::SolveWithR => [read("factors", a), sides, None, None],
            Self::Posv(_) => [written("a", square), sides, None, None],
            Self::Getrf => {
                [written("a", a), None, None, of(Holds::Indices, written("pivots", [k, 1]))]
            }
            Self::Getrs(_) => [read("factors", square), sides, None, given_pivots],
            Self::Getri => {
                [read("factors", square), written("inverse", square), None, given_pivots]
            }
            Self::Gesv => {
                [written("a", square), sides, None, of(Holds::Indices, written("pivots", [m, 1]))]
            }
            Self::Det => [read("factors", square), written("det", [1, 1]), None, given_pivots],
            Self::LogDet => {
                let logarithm = of(Holds::Reals, written("log_modulus", [1, 1]));
                [read("factors", square), written("sign", [1, 1]), logarithm, given_pivots]
            }
            Self::Geqrf => [written("a", a), None, None, written("tau", [k, 1])],
            Self::Orgqr => {
                [read("factors", a), written("q", [m, b[1].min(m)]), None, read("tau", [k, 1])]
            }
            Self::Ormqr(side, _) => {
                [read("factors", a), written("c", beside(side)), None, read("tau", [k, 1])]
            }
            Self::Gels => [written("a", a), written("b", [m.max(n), b[1]]), None, None],
            Self::Gelsd => {
                let [a, b, ..] = Self::Gels.roles(a, b);
                [a, b, None, of(Holds::Indices, written("rank", [1, 1]))]
            }
            Self::Heev(_) => [read("a", square), written("vectors", square), None, values(m)],
            Self::HeevValues(_) => [read("a", square), None, None, values(m)],
            Self::Gesvd => [read("a", a), written("u", [m, k]), written("v", [n, k]), values(k)],
            Self::GesvdValues => [read("a", a), None, None, values(k)],
            Self::PotrfInto(_) => [read("a", square), None, written("factor", square), None],
            Self::GetrfInto | Self::GeqrfInto => {
                [read("a", a), None, written("factors", a), self.in_place().roles(a, b)[LIST]]
            }
            Self::InvertInto => [read("a", square), None, written("inverse", square), None],
            Self::SolveInto => {
                [read("a", square), read("b", [m, b[1]]), written("x", [m, b[1]]), None]
            }
            Self::CopyTriangle(..) => [read("a", a), written("b", a), None, None],
        }
    }

    /// The roles of operands of these shapes and types, if they fit together.
    pub(crate) fn check(self, given: Slots<([usize; 2], DType)>) -> Result<Slots<Role>> {
        let [a, b, ..] = given.map(|operand| operand.map_or([0; 2], |(shape, _)| shape));
        let (roles, number) = (self.roles(a, b), given[0].map_or(DType::F32, |(_, dtype)| dtype));
        let first = roles[0].map_or("a", |role| role.name);
        Error::check_field(first, number)?;
        // Pivots and the status are of 32 bits, as LAPACK's usually are.
        let indexed = if self.in_place() == Self::Getrf { a[0] } else { a[0].min(a[1]) };
        if indexed >= i32::MAX as usize {
            return Err(Error::shape(first, &a, "must have fewer than 2³¹ − 1 rows".into()));
        }
        for (role, (shape, dtype)) in roles.iter().zip(given).filter_map(|(r, g)| r.zip(g)) {
            if dtype != role.dtype(number) {
                return Err(Error::Type { operand: role.name, found: dtype, other: number });
            }
            let [rows, cols] = role.shape;
            let requirement = match role.name {
                _ if shape == role.shape => continue,
                name if name == first => "must be square".into(),
                _ => format!("must be {rows}×{cols} for `{first}` of {}×{}", a[0], a[1]),
            };
            return Err(Error::shape(role.name, &shape, requirement));
        }
        Ok(roles)
    }

    /// Which of its operands it writes.
    pub(crate) fn writes(self) -> [bool; 4] {
        self.roles([0; 2], [0; 2]).map(|role| role.is_some_and(|role| role.is_written))
    }

    /// What a status other than zero means.
    pub(crate) fn failure(self) -> Failure {
        match self.in_place() {
            Self::Potrf(_) | Self::Posv(_) => Failure::NotPositiveDefinite,
            Self::Geqrf => Failure::QrOverflow,
            Self::Gels => Failure::RankDeficient,
            Self::Gelsd => Failure::NotFinite,
            Self::Heev(_) | Self::HeevValues(_) | Self::Gesvd | Self::GesvdValues => {
                Failure::NoConvergence
            }
            _ => Failure::Singular,
        }
    }

    /// The triangle of A that is written, if not all of it.
    pub(crate) fn written_triangle(self) -> Option<Uplo> {
        match self {
            Self::Potrf(uplo) | Self::Posv(uplo) | Self::Trtri(uplo, _) => Some(uplo),
            _ => None,
        }
    }
}
