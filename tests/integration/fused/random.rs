//! Seeded random programs, against the same steps taken by faer.

use fastrand::Rng;
use manymat::Order::{ColMajor, RowMajor};
use manymat::faer::linalg::solvers::Solve;
use manymat::faer::{Mat, Scale};
use manymat::fused::{Builder, Operands, Value};
use manymat::lapack::Status;
use manymat::{DType, Diag, Field, Float, Queue, Uplo, c32, c64, reference};
use manymat_testkit::rounded;

use super::plans;
use crate::common::{is_gpu, is_host, queues};
use crate::matrices::{Matrix, assert_near, drawn, elements, uploaded};

/// More than a group, and no whole number of them.
const COUNT: usize = 67;
const KINDS: usize = 16;
const STEPS: usize = 6;

/// A value, and what it must be for each item.
#[derive(Clone)]
struct Known<'b> {
    value: Value<'b>,
    items: Vec<Matrix>,
}

impl<'b> Known<'b> {
    fn with(
        &self,
        other: &Self,
        value: Value<'b>,
        step: impl Fn(&Matrix, &Matrix) -> Matrix,
    ) -> Self {
        Self {
            value,
            items: self.items.iter().zip(&other.items).map(|(x, y)| step(x, y)).collect(),
        }
    }

    fn each(&self, other: &Self, value: Value<'b>, step: impl Fn(c64, c64) -> c64) -> Self {
        self.with(other, value, |x, y| {
            Mat::from_fn(x.nrows(), x.ncols(), |i, j| step(x[(i, j)], y[(i, j)]))
        })
    }

    /// With no element over one, so that errors stay comparable. A power of two changes no digit.
    fn tamed(self) -> Self {
        let largest = self.items.iter().flat_map(elements).map(|z| z.norm()).fold(1.0, f64::max);
        let factor = 0.5f64.powi(largest.log2().ceil() as i32);
        if factor == 1.0 { self } else { self.each(&self, factor * self.value, |x, _| x * factor) }
    }
}

/// How a matrix is declared.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Input,
    Shared,
    State,
}

struct Author<'b, 'd> {
    rng: Rng,
    dtype: DType,
    sides: [usize; 3],
    declare: &'d dyn Fn(&str, Role, [usize; 2]) -> Value<'b>,
    identity: &'d dyn Fn(usize) -> Value<'b>,
    scalar: Known<'b>,
    known: Vec<Known<'b>>,
    given: Vec<(String, Role, Vec<Matrix>)>,
}

impl<'b> Author<'b, '_> {
    fn declared(&mut self, role: Role, shape: [usize; 2]) -> Known<'b> {
        let (name, count) =
            (format!("m{}", self.given.len()), if role == Role::Shared { 1 } else { COUNT });
        let matrices = Vec::from_iter((0..count).map(|_| drawn(&mut self.rng, self.dtype, shape)));
        let items = matrices.iter().cycle().take(COUNT).cloned().collect();
        let known = Known { value: (self.declare)(&name, role, shape), items };
        self.given.push((name, role, matrices));
        self.known.push(known.clone());
        known
    }

    /// An earlier value, if one or its adjoint has that shape, and otherwise a new operand.
    fn shaped(&mut self, shape: [usize; 2]) -> Known<'b> {
        let adjoint = |x: &Known<'b>| x.with(x, x.value.adjoint(), |x, _| x.adjoint().to_owned());
        let all = self.known.iter().flat_map(|known| [known.clone(), adjoint(known)]);
        let fitting: Vec<_> = all.filter(|known| known.value.shape() == shape).collect();
        let role = if self.rng.bool() { Role::Input } else { Role::Shared };
        self.rng.choice(fitting).unwrap_or_else(|| self.declared(role, shape))
    }

    fn step(&mut self, kind: usize, x: &Known<'b>) -> Known<'b> {
        let (v, shape @ [rows, cols], side) =
            (x.value, x.value.shape(), self.sides[self.rng.usize(..3)]);
        let (eye, shift) = (Matrix::identity(rows, rows), 2.0 * rows as f64);
        let shifted = |a: &Matrix| a + &eye * Scale(c64::from(shift));
        let y = match kind {
            0 | 1 => self.shaped([cols, side]),
            2..=5 => self.shaped([rows, rows]),
            _ => self.shaped(shape),
        };
        let (w, identity) = (y.value, (self.identity)(rows));
        match kind {
            0 => x.with(&y, v * w, |x, y| x * y),
            1 => {
                let (z, product) = (self.shaped([rows, side]), x.with(&y, v * w, |x, y| x * y));
                z.with(&product, z.value - product.value, |z, product| z - product)
            }
            2 => x.with(&y, (w.gram() + identity).cholesky().solve(v), |x, y| {
                (y * y.adjoint() + &eye).partial_piv_lu().solve(x)
            }),
            3 => {
                // Its rows are out of order, so that pivots matter.
                let reversal =
                    Mat::from_fn(rows, rows, |i, j| c64::from(f64::from(i + j + 1 == rows)));
                let mixed = self.declared(Role::Shared, [rows, rows]).value;
                self.known.pop();
                self.given.last_mut().unwrap().2 = vec![reversal.clone()];
                let value = (mixed * (w + shift * identity)).lu().solve(v * shift);
                x.with(&y, value, |x, y| {
                    (&reversal * shifted(y)).partial_piv_lu().solve(x) * Scale(c64::from(shift))
                })
            }
            4 => x.with(
                &y,
                (w + shift * identity).t().solve_triangular(Uplo::Upper, Diag::NonUnit, v),
                |x, y| {
                    let mut solution = x.clone();
                    shifted(y).transpose().solve_upper_triangular_in_place(&mut solution);
                    solution
                },
            ),
            5 => x.with(&y, (w.gram() + identity).cholesky().l() * v, |x, y| {
                (y * y.adjoint() + &eye).llt(manymat::faer::Side::Lower).unwrap().L() * x
            }),
            6 => x.with(x, v.t().reshape([rows * cols, 1]).reshape(shape), |x, _| {
                Mat::from_fn(rows, cols, |i, j| x[((i + j * rows) / cols, (i + j * rows) % cols)])
            }),
            7 => x.with(x, v.t().gram(), |x, _| x.transpose() * x.conjugate()),
            8 => x.each(&y, v.mul_elements(w.conj()) + v, |x, y| x * y.conj() + x),
            9 => x.each(&y, v.div_elements(w + 3.0), |x, y| x / (y + 3.0)),
            10 => x.each(&y, (v + 3.0).sqrt() - (w + 3.0).ln(), |x, y| {
                (x + 3.0).sqrt() - (y + 3.0).ln()
            }),
            11 => x.each(&y, (-v).exp() + w.abs(), |x, y| (-x).exp() + y.norm()),
            12 => x.each(&y, 1.0 - v.re() / 2.0 + w.is_finite(), |x, _| (2.0 - x.re / 2.0).into()),
            13 => {
                x.with(&self.scalar, v * self.scalar.value, |x, scalar| x * Scale(scalar[(0, 0)]))
            }
            14 => x.with(x, v.t(), |x, _| x.transpose().to_owned()),
            _ => {
                let test = self.declared(Role::Input, [1, 1]);
                let picked = |item: usize| {
                    [&y, x][usize::from(test.items[item][(0, 0)].re > 0.0)].items[item].clone()
                };
                Known {
                    value: test.value.greater_than(0.0 * test.value).select(v, w),
                    items: (0..COUNT).map(picked).collect(),
                }
            }
        }
    }

    /// The result, and the new value of the state `m0`. Seeds in a row take all kinds of step in turn.
    fn write(&mut self, seed: usize) -> [Known<'b>; 2] {
        let shape = [self.sides[0], self.sides[1]];
        let mut latest = self.declared(Role::State, shape);
        for kind in (0..STEPS).map(|step| (seed * STEPS + step) * 7 % KINDS) {
            latest = self.step(kind, &latest).tamed();
            self.known.push(latest.clone());
        }
        [latest, self.shaped(shape)]
    }
}

fn check<T: Field + Float>(queue: &Queue, seed: usize, longest: usize) {
    let (builder, dtype, mut rng) = (Builder::<T>::new(), T::DTYPE, Rng::with_seed(seed as u64));
    let scalar = rounded(dtype, c64::new(0.7, -0.4));
    let mut author = Author {
        sides: [longest, rng.usize(1..=longest), rng.usize(2..=longest)],
        rng,
        dtype,
        declare: &|name, role, shape| match role {
            Role::Input => builder.input(name, shape),
            Role::Shared => builder.shared(name, shape),
            Role::State => builder.state(name, shape),
        },
        identity: &|n| builder.identity(n),
        scalar: Known {
            value: builder.scalar("scalar"),
            items: vec![Mat::full(1, 1, scalar); COUNT],
        },
        known: Vec::new(),
        given: Vec::new(),
    };
    let [result, state] = author.write(seed);
    builder.output("result", result.value);
    builder.update("m0", state.value);
    let (mut given, expected) = (author.given, [state.items, result.items]);
    let poison = expected[1].iter().map(|like| like * Scale(c64::from(f64::NAN))).collect();
    given.insert(1, ("result".into(), Role::State, poison));
    let program = builder.build().unwrap();

    let upload = || {
        let orders = [ColMajor, RowMajor].into_iter().cycle().skip(seed);
        Vec::from_iter(
            given
                .iter()
                .zip(orders)
                .map(|((.., matrices), order)| uploaded(queue, dtype, matrices, order)),
        )
    };
    fn bind<'a, T: Float>(
        given: &'a [(String, Role, Vec<Matrix>)],
        batches: &'a mut [manymat::Batch<manymat::Any>],
        scalar: c64,
    ) -> Operands<'a, T> {
        let start = Operands::new().scalar("scalar", Float::from_c64(scalar));
        given.iter().zip(batches).fold(start, |all, ((name, role, _), batch)| match role {
            Role::State => all.output(name, batch.view_mut().typed().unwrap()),
            _ => all.input(name, batch.view().typed().unwrap()),
        })
    }
    let description = program.describe(&bind(&given, &mut upload(), scalar));
    let mut all = plans(queue, &description);
    if is_gpu(queue.device()) {
        let others = description.implementations(queue).unwrap().len();
        all.push(description.implementation(seed * 3 % others).plan(queue).unwrap());
    }
    for plan in all {
        let (mut batches, mut status) = (upload(), Status::new(queue, COUNT).unwrap());
        plan.run(queue, &mut bind(&given, &mut batches, scalar), &mut status).unwrap();
        status.check(queue).unwrap();
        for (batch, expected) in batches.iter().zip(&expected) {
            let what = format!("seed {seed}, {}", plan.implementation());
            let found = reference::read::<c64, _>(queue, batch).unwrap();
            found
                .iter()
                .zip(expected)
                .for_each(|(found, expected)| assert_near(found, expected, dtype, 100.0, &what));
        }
    }
}

#[test]
fn random_programs_match_faer() {
    for queue in queues() {
        // Compiling is the cost, and three seeds take every kind of step.
        for seed in 0..if is_host(queue.device()) { 48 } else { 8 } {
            let longest = [3, 2, 4, 9, 5, 2, 7, 3][seed % 8];
            match (seed % 4, queue.device().supports(DType::F64)) {
                (2, true) => check::<f64>(&queue, seed, longest),
                (0 | 2, _) => check::<f32>(&queue, seed, longest),
                _ => check::<c32>(&queue, seed, longest),
            }
        }
    }
}
