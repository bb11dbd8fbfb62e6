//! Generates a case's program, its operands and its expected results together.

use fastrand::Rng;
use manymat::faer::Mat;
use manymat::fused::{Array, Builder, Index, Program, Value};
use manymat::{Any, DType, Diag, Result, Uplo, c64};

use super::estimate::Estimate;
use super::{Case, elements};
use crate::table::pick;
use crate::trial::NAN;
use crate::{Matrix, random, rounded};

/// The name of the program's run-time scalar.
pub(super) const SCALAR: &str = "scalar";
/// The items cycle through up to this many distinct samples. It is more than a group has items.
const MAX_SAMPLES: usize = 67;
/// Large matrices have fewer samples, so that each step costs the host about this many multiply-adds.
const SAMPLE_TERMS: usize = 1 << 17;

/// An operation on the latest value X. Y and Z are earlier values or new operands, and n is X's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// X·Y.
    Product,
    /// Z − X·Y.
    ProductWithAddend,
    /// (Y·Yᴴ + I)⁻¹·X.
    CholeskySolve,
    /// (P·(Y + 2n·I))⁻¹·2n·X, where P reverses the rows, so that pivoting is needed.
    LuSolve,
    /// U⁻¹·X, where U is the upper triangle of (Y + 2n·I)ᵀ.
    TriangularSolve,
    /// L·X, where L·Lᴴ = Y·Yᴴ + I.
    CholeskyFactor,
    /// The elements of Xᵀ, in the shape of X.
    Reshape,
    /// Xᵀ·conj(X).
    Gram,
    /// x·conj(y) + x, for each element.
    MultiplyElements,
    /// x / (y + 3).
    DivideElements,
    /// √(x + 3) − ln(y + 3).
    SqrtAndLog,
    /// exp(−x) + |y|.
    ExpAndAbs,
    /// 1 − re(x) / 2 + is_finite(y).
    RealPart,
    /// X times the run-time scalar.
    Scale,
    /// Xᵀ.
    Transpose,
    /// X or Y, depending on the sign of a 1×1 input.
    Select,
    /// The rows of X in reverse order, from two slices.
    Slices,
    /// X·Y plus the sums of its columns, through an array of three axes.
    Einsum,
    /// sin(x) + tanh(y / 2).
    Trigonometry,
    /// The cumulative sums down the columns of X, by a scan with other loops inside it.
    Loops,
    /// X times the determinant of I + Y / 2n.
    Determinant,
    /// The product of the QR factors of X.
    Qr,
    /// X·Xᴴ from its eigenvalues and eigenvectors.
    Eigh,
    /// X from its SVD.
    Svd,
}

use Step::*;

impl Step {
    /// Every step.
    pub const ALL: [Self; 24] = [
        Product,
        ProductWithAddend,
        CholeskySolve,
        LuSolve,
        TriangularSolve,
        CholeskyFactor,
        Reshape,
        Gram,
        MultiplyElements,
        DivideElements,
        SqrtAndLog,
        ExpAndAbs,
        RealPart,
        Scale,
        Transpose,
        Select,
        Slices,
        Einsum,
        Trigonometry,
        Loops,
        Determinant,
        Qr,
        Eigh,
        Svd,
    ];
}

/// How the program declares an operand.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Input,
    Shared,
    State,
    Output,
}

impl Role {
    pub(super) fn is_written(self) -> bool {
        matches!(self, Self::State | Self::Output)
    }
}

pub(super) struct Operand {
    pub(super) name: String,
    pub(super) role: Role,
    /// Its contents before the run.
    pub(super) samples: Vec<Matrix>,
}

pub(super) struct Generated {
    pub(super) program: Program<Any>,
    /// The state, the result, and then the inputs.
    pub(super) operands: Vec<Operand>,
    pub(super) scalar: c64,
    /// Each sample of the state and of the result, after the run.
    pub(super) expected: [Vec<Estimate>; 2],
}

impl Generated {
    pub(super) fn new(case: &Case) -> Result<Self> {
        let (builder, dtype) = (Builder::of(case.dtype)?, case.dtype);
        let longest = case.sides.into_iter().fold(1, usize::max);
        let scalar = rounded(dtype, c64::new(0.7, -0.4));
        let mut generator = Generator {
            builder: &builder,
            rng: Rng::with_seed(case.seed),
            dtype,
            sides: case.sides,
            samples: (SAMPLE_TERMS / longest.pow(3)).clamp(3, MAX_SAMPLES),
            scalar: (builder.scalar(SCALAR), scalar),
            earlier: Vec::new(),
            operands: Vec::new(),
        };
        let shape = [case.sides[0], case.sides[1]];
        let mut result = generator.random_operand(Role::State, shape);
        for &step in &case.steps {
            result = generator.step(step, &result).normalized();
            generator.earlier.push(result.clone());
        }
        let state = generator.with_shape(shape);
        builder.update(&generator.operands[0].name, state.value);
        builder.output("result", result.value);

        let ([rows, cols], mut operands) = (result.value.shape(), generator.operands);
        let samples = vec![Mat::full(rows, cols, NAN)];
        operands.insert(1, Operand { name: "result".into(), role: Role::Output, samples });
        let expected = [state.samples, result.samples];
        Ok(Self { program: builder.build()?, operands, scalar, expected })
    }
}

/// A value of the program, with what it must be for each sample.
#[derive(Clone)]
struct Tracked<'b> {
    value: Value<'b>,
    samples: Vec<Estimate>,
}

impl<'b> Tracked<'b> {
    /// Tracks `value`, which the program computes from this one as `reference` does.
    fn map(&self, value: Value<'b>, reference: impl Fn(&Estimate) -> Estimate) -> Self {
        Self { value, samples: self.samples.iter().map(reference).collect() }
    }

    /// Tracks `value`, which the program computes from this one and `other` as `reference` does.
    fn zip(
        &self,
        other: &Self,
        value: Value<'b>,
        reference: impl Fn(&Estimate, &Estimate) -> Estimate,
    ) -> Self {
        let pairs = self.samples.iter().zip(&other.samples);
        Self { value, samples: pairs.map(|(x, y)| reference(x, y)).collect() }
    }

    /// Scales by a power of two, which is exact, until no element exceeds one. Later steps rely on
    /// that to be well conditioned.
    fn normalized(self) -> Self {
        let elements = self.samples.iter().flat_map(|sample| elements(&sample.value));
        let largest = elements.map(|z| z.norm()).fold(1.0, f64::max);
        let factor = 0.5f64.powi(largest.log2().ceil() as i32);
        if factor == 1.0 {
            return self;
        }
        self.map(factor * self.value, |x| x.map_exactly(factor, |z| z * factor))
    }
}

struct Generator<'b> {
    builder: &'b Builder<Any>,
    rng: Rng,
    dtype: DType,
    sides: [usize; 3],
    samples: usize,
    scalar: (Value<'b>, c64),
    /// The values that a step may take as its other operands.
    earlier: Vec<Tracked<'b>>,
    operands: Vec<Operand>,
}

impl<'b> Generator<'b> {
    fn operand(&mut self, role: Role, samples: Vec<Matrix>) -> Tracked<'b> {
        let (name, shape) = (format!("m{}", self.operands.len()), samples[0].shape().into());
        let value = match role {
            Role::Input => self.builder.input(&name, shape),
            Role::Shared => self.builder.shared(&name, shape),
            Role::State | Role::Output => self.builder.state(&name, shape),
        };
        let exact = |sample: &Matrix| Estimate::exact(sample.clone(), self.dtype);
        let estimates = samples.iter().cycle().take(self.samples).map(exact).collect();
        self.operands.push(Operand { name, role, samples });
        Tracked { value, samples: estimates }
    }

    fn random_operand(&mut self, role: Role, [rows, cols]: [usize; 2]) -> Tracked<'b> {
        let (count, dtype) = (if role == Role::Shared { 1 } else { self.samples }, self.dtype);
        let sample = |_| Mat::from_fn(rows, cols, |_, _| rounded(dtype, random(&mut self.rng)));
        let samples = (0..count).map(sample).collect();
        let tracked = self.operand(role, samples);
        self.earlier.push(tracked.clone());
        tracked
    }

    /// An earlier value or its adjoint, if one has this shape, and otherwise a new operand.
    fn with_shape(&mut self, shape @ [rows, cols]: [usize; 2]) -> Tracked<'b> {
        let mut fitting = Vec::new();
        for x in &self.earlier {
            fitting.extend((x.value.shape() == shape).then_some((x, false)));
            fitting.extend((x.value.shape() == [cols, rows]).then_some((x, true)));
        }
        match self.rng.choice(fitting) {
            Some((x, false)) => x.clone(),
            Some((x, true)) => x.map(x.value.adjoint(), |x| x.t().conj()),
            None => {
                let role = pick(&mut self.rng, &[Role::Input, Role::Shared]);
                self.random_operand(role, shape)
            }
        }
    }

    fn step(&mut self, step: Step, x: &Tracked<'b>) -> Tracked<'b> {
        let (v, shape @ [rows, cols]) = (x.value, x.value.shape());
        let (side, shift) = (pick(&mut self.rng, &self.sides), 2.0 * rows as f64);
        let y = self.with_shape(match step {
            Product | ProductWithAddend | Einsum => [cols, side],
            CholeskySolve | LuSolve | TriangularSolve | CholeskyFactor | Determinant => {
                [rows, rows]
            }
            _ => shape,
        });
        let (w, identity) = (y.value, self.builder.identity(rows));
        let (builder, a) = (self.builder, Array::from(v));
        match step {
            Product => x.zip(&y, v * w, Estimate::mul),
            ProductWithAddend => {
                let (z, product) = (self.with_shape([rows, side]), x.zip(&y, v * w, Estimate::mul));
                z.zip(&product, z.value - product.value, Estimate::sub)
            }
            CholeskySolve => x.zip(&y, (w.gram() + identity).cholesky().solve(v), |x, y| {
                y.gram().shift(1.0).solve_by_cholesky(x)
            }),
            LuSolve => {
                let reversal = Mat::from_fn(rows, rows, |i, j| f64::from(i + j + 1 == rows).into());
                let p = self.operand(Role::Shared, vec![reversal]);
                let a = p.zip(&y, p.value * (w + shift * identity), |p, y| p.mul(&y.shift(shift)));
                a.zip(x, a.value.lu().solve(v * shift), |a, x| {
                    a.solve_by_lu(&x.scale(shift.into()))
                })
            }
            TriangularSolve => x.zip(
                &y,
                (w + shift * identity).t().solve_triangular(Uplo::Upper, Diag::NonUnit, v),
                |x, y| y.shift(shift).t().solve_upper(x),
            ),
            CholeskyFactor => x.zip(&y, (w.gram() + identity).cholesky().l() * v, |x, y| {
                y.gram().shift(1.0).cholesky_factor().mul(x)
            }),
            Reshape => {
                x.map(v.t().reshape([rows * cols, 1]).reshape(shape), |x| x.t().reshape(shape))
            }
            Gram => x.map(v.t().gram(), |x| x.t().gram()),
            MultiplyElements => {
                x.zip(&y, v.mul_elements(w.conj()) + v, |x, y| x.mul_elements(&y.conj()).add(x))
            }
            DivideElements => x.zip(&y, v.div_elements(w + 3.0), |x, y| {
                x.mul_elements(&y.offset(3.0).map(|z| z.inv(), |z| z.norm_sqr().recip()))
            }),
            SqrtAndLog => x.zip(&y, (v + 3.0).sqrt() - (w + 3.0).ln(), |x, y| {
                let root = x.offset(3.0).map(c64::sqrt, |z| 0.5 / z.norm().sqrt());
                root.sub(&y.offset(3.0).map(c64::ln, |z| z.norm().recip()))
            }),
            ExpAndAbs => x.zip(&y, (-v).exp() + w.abs(), |x, y| {
                x.map(|z| (-z).exp(), |z| (-z.re).exp()).add(&y.map(|z| z.norm().into(), |_| 1.0))
            }),
            RealPart => x.map(1.0 - v.re() / 2.0 + w.is_finite(), |x| {
                x.map(|z| (-z.re / 2.0).into(), |_| 0.5).offset(1.0).offset(1.0)
            }),
            Scale => x.map(v * self.scalar.0, |x| x.scale(self.scalar.1)),
            Transpose => x.map(v.t(), Estimate::t),
            Slices => {
                let upside_down = a.at(Index::Slice { start: None, end: None, step: -1 });
                let joined = builder.concatenate(&[upside_down, a], 0).at(..rows as isize);
                x.map(joined.with(-1, a.at(0)).matrix(), Estimate::upside_down)
            }
            Einsum => {
                let stack = builder.einsum("aij,jk->kai", &[builder.stack(&[a, -a], 0), w.into()]);
                let product = stack.at((.., 0)).t() - stack.sum_along([2]).at((.., 1));
                x.zip(&y, product.matrix(), |x, y| x.mul(y).plus_column_sums())
            }
            Trigonometry => x.zip(&y, (a.sin() + Array::from(w / 2.0).tanh()).matrix(), |x, y| {
                let tanh = y.map(|z| (z / 2.0).tanh(), |z| 0.5 / (z / 2.0).cosh().norm_sqr());
                x.map(c64::sin, |z| z.cos().norm()).add(&tanh)
            }),
            Loops => {
                let (_, sums) = builder.scan(builder.full([cols], 0.0), a, |sum, row| {
                    // Each item doubles its row a different number of times, which the division undoes exactly.
                    let limit = 4.0 + 3.0 * row.at(0).re();
                    let doubled = |(row, factor): (Array<'b>, Array<'b>)| (2.0 * row, 2.0 * factor);
                    let start =
                        builder.fori_loop(0..1, (row, builder.full([], 1.0)), |_, it| doubled(it));
                    let (row, factor) =
                        builder.while_loop(4, start, |it| it.1.less(limit), doubled);
                    (sum + row / factor, sum + row / factor)
                });
                x.map(sums.matrix(), Estimate::cumulative_sums)
            }
            Determinant => {
                x.zip(&y, (a * Array::from(w / shift + identity).det()).matrix(), |x, y| {
                    x.times_determinant(&y.scale(shift.recip().into()).shift(1.0))
                })
            }
            Qr => x.map(a.qr().q.matmul(a.qr().r).matrix(), Estimate::recomposed),
            Eigh => {
                let eigen = a.gram().eigh();
                let product = (eigen.vectors * eigen.values).matmul(eigen.vectors.adjoint());
                x.map(product.matrix(), |x| x.gram().recomposed())
            }
            Svd => {
                let svd = a.svd();
                x.map((svd.u * svd.values).matmul(svd.vh).matrix(), Estimate::recomposed)
            }
            Select => {
                let test = self.random_operand(Role::Input, [1, 1]);
                let chosen = |(at, test): (usize, &Estimate)| {
                    if test.value[(0, 0)].re > 0.0 { x } else { &y }.samples[at].clone()
                };
                Tracked {
                    value: test.value.greater_than(0.0 * test.value).select(v, w),
                    samples: test.samples.iter().enumerate().map(chosen).collect(),
                }
            }
        }
    }
}
