//! A case's operands on the host, and the verification of a device's results.

use std::sync::LazyLock;

use fastrand::Rng;
use manymat::faer::{Mat, Scale};
use manymat::{Any, Batch, Buffer, DType, Device, Diag, Order, Queue, Result, Uplo, c64, lapack};

use super::description::{A, Input, LIST, Parameter};
use super::matrices::random_matrix;
use super::ratios::{Item, THRESHOLD, matrix_norm};
use super::{Case, Kind, Solver};
use crate::trial::{NAN, UNTOUCHED, check_unchanged};
use crate::verify::{forward_error_ratio, positions};
use crate::{Failure, Route, Values};

static REFERENCE: LazyLock<Result<Queue>> = LazyLock::new(|| manymat::reference::device()?.queue());

/// Computes the singular values on the reference device, in descending order.
pub(super) fn singular_values(a: &Mat<c64>) -> Vec<f64> {
    let find = || {
        let queue = REFERENCE.clone()?;
        let a = Batch::from_faer(&queue, std::slice::from_ref(a))?;
        lapack::singular_values(&queue, &a)?.0.to_vec(&queue, Order::ColMajor)
    };
    find().expect("the reference takes any matrix")
}

/// The Schur form of `a` in double precision, which is real if the type is. The reference would be too slow.
fn schur_form(dtype: DType, a: &Mat<c64>) -> Result<Mat<c64>> {
    let (queue, order) = (Device::open("host")?.queue()?, a.nrows());
    let t = if dtype.is_complex() {
        lapack::schur(&queue, &Batch::from_faer(&queue, std::slice::from_ref(a))?)?
            .t
            .to_vec(&queue, Order::ColMajor)?
    } else {
        let a = Batch::from_faer(&queue, &[Mat::from_fn(order, order, |i, j| a[(i, j)].re)])?;
        lapack::schur(&queue, &a)?
            .t
            .to_vec(&queue, Order::ColMajor)?
            .into_iter()
            .map(c64::from)
            .collect()
    };
    Ok(Mat::from_fn(order, order, |i, j| t[i + j * order]))
}

/// The operands that make up one matrix or its factors, in their slots. Any other input is random.
type Source = [Option<Mat<c64>>; 4];

/// A matrix's kind, and the status of the factorisation that produced it, if there was one.
type Origin = (Kind, i32);

/// The contents of the buffers before a call.
pub struct Inputs {
    case: Case,
    pub(crate) values: [Values; 4],
    /// The origin of each matrix of A.
    origins: Vec<Origin>,
    /// The reference's results, if the routine's test ratios need them.
    expected: Option<Outputs>,
}

/// The contents of the buffers after a call.
pub struct Outputs {
    /// The whole buffer of each slot.
    pub values: [Values; 4],
    /// The status, if the routine has one.
    pub infos: Option<Vec<i32>>,
}

/// Runs `case`, and returns the worst of its test ratios as a fraction of LAPACK's threshold.
pub fn trial(queue: &Queue, case: &Case, route: Route) -> Result<f64, Failure> {
    let inputs = Inputs::new(case)?;
    let outputs = inputs.run(queue, route)?;
    inputs.check_untouched(&outputs)?;
    inputs.judge(&outputs)
}

impl Case {
    fn matrix(&self, values: &[Values; 4], slot: usize, item: usize) -> Mat<c64> {
        values[slot].matrix(&self.placements()[slot], &self.batch, item)
    }

    /// The index of the matrix of A that `item` uses. It differs from `item` if A is broadcast.
    fn origin(&self, mut item: usize) -> usize {
        let own = &self.placements()[A].shape;
        let (mut origin, mut stride) = (0, 1);
        for axis in (0..self.batch.len()).rev() {
            origin += item % self.batch[axis] % own[axis] * stride;
            (item, stride) = (item / self.batch[axis], stride * own[axis]);
        }
        origin
    }

    /// Generates a matrix of this `kind`, for a routine that does not take factors.
    fn source(&self, kind: Kind, rng: &mut Rng) -> Result<Source> {
        let a = kind.matrix(self, rng);
        if self.solver.input() == Input::SchurForms {
            // B is well conditioned and smaller than A, so that the solution cannot overflow.
            let b = Kind::Repeated.matrix(&Self { sizes: [self.sizes[2]; 3], ..self.clone() }, rng);
            let b = b * Scale(c64::from(if kind == Kind::Zero {
                0.0
            } else {
                kind.scale(self) / 16.0
            }));
            return Ok([
                Some(schur_form(self.dtype, &a)?),
                Some(schur_form(self.dtype, &b)?),
                None,
                None,
            ]);
        }
        let definite = || Self { solver: Solver::Potrf, ..self.clone() };
        Ok(match self.stored_diagonals() {
            _ if self.solver == Solver::Hegv => {
                [Some(a), None, Some(Kind::Repeated.matrix(&definite(), rng)), None]
            }
            _ if self.solver == Solver::Sqrtm => [Some(&a * &a), None, None, None],
            Some(diagonals) => self.packed(&a, diagonals),
            None => [Some(a), None, None, None],
        })
    }

    /// The B and C that depend on the `factors` of a `matrix`: its norm, or a vector that a downdate can remove.
    fn beside_factors(&self, factors: &Mat<c64>, matrix: &Mat<c64>) -> [Option<Mat<c64>>; 2] {
        let order = factors.nrows();
        match self.solver {
            Solver::Gecon => [None, Some(Mat::full(1, 1, matrix_norm(self.norm, matrix).into()))],
            Solver::CholeskyUpdate | Solver::CholeskyDowndate => {
                let l = |i: usize, j: usize| {
                    if self.uplo == Uplo::Lower { factors[(i, j)] } else { factors[(j, i)].conj() }
                };
                let weight = 0.7 / (order as f64).sqrt();
                [Some(Mat::from_fn(order, 1, |i, _| (0..=i).map(|j| l(i, j) * weight).sum())), None]
            }
            _ => [None, None],
        }
    }

    /// Generates `count` matrices or factors.
    fn sources(&self, count: usize, rng: &mut Rng) -> Result<Vec<(Source, Origin)>> {
        let kind = |index: usize| self.kinds[index % self.kinds.len()];
        let factorisation = match self.solver.input() {
            Input::FactorsFrom(factorisation) => factorisation,
            Input::Triangular => Solver::Getrf,
            _ => {
                return (0..count)
                    .map(|at| Ok((self.source(kind(at), rng)?, (kind(at), 0))))
                    .collect();
            }
        };
        let case = Self {
            solver: factorisation,
            batch: vec![count],
            storages: Default::default(),
            ..self.clone()
        };
        let given = Inputs::new(&case)?;
        let Outputs { values, infos } = given.run(&REFERENCE.clone()?, Route::OneLine)?;
        let source = |at: usize| {
            let mut a = case.matrix(&values, A, at);
            // A unit triangle is L and any other is U, transposed if it is on the wrong side.
            if self.solver.input() == Input::Triangular
                && (self.uplo == Uplo::Lower) != (self.diag == Diag::Unit)
            {
                a = a.transpose().to_owned();
            }
            let [b, c] = self.beside_factors(&a, &case.matrix(&given.values, A, at));
            (
                [Some(a), b, c, Some(case.matrix(&values, LIST, at))],
                (kind(at), infos.as_ref().map_or(0, |infos| infos[at])),
            )
        };
        Ok((0..count).map(source).collect())
    }

    /// The value to store in an element of A: `value`, or NaN in any part that must not be read.
    ///
    /// Outside the triangle, every other item has a finite value, so that writing a NaN there shows.
    fn poisoned(&self, item: usize, [row, col]: [usize; 2], value: c64) -> c64 {
        let (solver, parity) = (self.solver, (item + (self.seed % 2) as usize) % 2);
        let [i, j] = self.element_at(A, [row, col]).unwrap_or([row, col]);
        match self.is_poisoned {
            true if !self.stores(row, col) => [NAN, UNTOUCHED][parity],
            true if solver.takes(Parameter::Alpha) && self.alpha() == c64::ZERO => NAN,
            true if solver.has_hermitian_input() && i == j => c64::new(value.re, f64::NAN),
            _ => value,
        }
    }
}

impl Inputs {
    /// Generates the operands, which depend only on the case.
    pub fn new(case: &Case) -> Result<Self> {
        let (placements, uses) = (case.placements(), case.uses());
        let lens: u64 = placements.iter().map(|placement| placement.len as u64).sum();
        let mut rng = Rng::with_seed(lens ^ case.seed);
        let own_count = placements[A].shape[..case.batch.len()].iter().product();
        let (sources, origins): (Vec<_>, Vec<_>) =
            case.sources(own_count, &mut rng)?.into_iter().unzip();
        let values = std::array::from_fn(|slot| {
            let (placement, dtype) = (&placements[slot], uses[slot].dtype);
            let mut values =
                vec![if uses[slot].is_written { UNTOUCHED } else { NAN }; placement.len];
            for item in 0..case.count() {
                let (origin, shape) = (case.origin(item), placement.matrix());
                let scale = Scale(c64::from(origins[origin].0.scale_of_sides(case)));
                let matrix = match &sources[origin][slot] {
                    _ if !uses[slot].is_read => Mat::full(shape[0], shape[1], NAN),
                    Some(source) => source.clone(),
                    None => random_matrix(dtype, shape, &mut rng) * scale,
                };
                for (row, col) in positions(matrix.as_ref()) {
                    let value = match slot {
                        A => case.poisoned(origin, [row, col], matrix[(row, col)]),
                        _ => matrix[(row, col)],
                    };
                    let stored = if placement.conjugate { value.conj() } else { value };
                    values[placement.at(&case.batch, item, row, col)] = stored;
                }
            }
            Values(values).rounded(dtype)
        });
        let mut inputs = Self { case: case.clone(), values, origins, expected: None };
        if case.solver.description().needs_reference {
            inputs.expected = Some(inputs.run(&REFERENCE.clone()?, Route::OneLine)?);
        }
        Ok(inputs)
    }

    /// Copies the buffers to a device.
    pub fn upload(&self, queue: &Queue) -> Result<[Buffer<Any>; 4]> {
        let uses = self.case.uses();
        let [a, b, c, list] =
            [0, 1, 2, 3].map(|slot| self.values[slot].upload(queue, uses[slot].dtype));
        Ok([a?, b?, c?, list?])
    }

    pub(crate) fn run(&self, queue: &Queue, route: Route) -> Result<Outputs> {
        let mut buffers = self.upload(queue)?;
        let status = self.case.call(queue, route, &mut buffers)?;
        let [a, b, c, list] = buffers.each_ref().map(|buffer| Values::download(queue, buffer));
        let infos = status.map(|status| status.infos().to_vec(queue)).transpose()?;
        Ok(Outputs { values: [a?, b?, c?, list?], infos })
    }

    /// Fails if any element that is not part of a result has changed.
    pub(crate) fn check_untouched(&self, outputs: &Outputs) -> Result<(), Failure> {
        let case = &self.case;
        for (slot, (placement, used)) in case.placements().iter().zip(case.uses()).enumerate() {
            let [rows, cols] = if used.is_written { used.shape } else { [0; 2] };
            let written = (0..case.count() * rows * cols)
                .map(|index| (index / (rows * cols), index % rows, index / rows % cols))
                .filter(|&(_, row, col)| slot != A || case.stores(row, col))
                .map(|(item, row, col)| placement.at(&case.batch, item, row, col));
            check_unchanged(&self.values[slot], outputs.values[slot].clone(), written)
                .map_err(|failure| failure.about(["A", "B", "C", "the list"][slot]))?;
        }
        Ok(())
    }

    /// Compares the results of the first item with the reference's, to within `tolerance` as
    /// [`forward_error_ratio`] defines it. Pivots and the status must be equal.
    pub(crate) fn compare_with_reference(
        &self,
        outputs: &Outputs,
        tolerance: f64,
    ) -> Result<f64, Failure> {
        let (case, expected) = (&self.case, self.run(&REFERENCE.clone()?, Route::OneLine)?);
        let differs = |what| Failure::Wrong(f64::INFINITY, format!("{what} from the reference's"));
        if outputs.infos != expected.infos {
            return Err(differs("the status differs"));
        }
        // What a failed Cholesky factorisation leaves beyond the failing pivot is unspecified.
        let has_failed = expected.infos.iter().flatten().any(|&info| info != 0);
        if has_failed && case.solver.input() == Input::PositiveDefinite {
            return Ok(0.0);
        }
        let mut worst: f64 = 0.0;
        for (slot, used) in case.uses().into_iter().enumerate().filter(|(_, it)| it.is_written) {
            let [found, wanted] = [outputs, &expected].map(|it| {
                let matrix = case.matrix(&it.values, slot, 0);
                let is_result = |&(row, col): &_| slot != A || case.stores(row, col);
                Vec::from_iter(positions(matrix.as_ref()).filter(is_result).map(|at| matrix[at]))
            });
            if used.dtype != DType::I32 {
                worst = worst.max(forward_error_ratio(&found, &wanted, used.dtype, tolerance)?);
            } else if found != wanted {
                return Err(differs("the pivots differ"));
            }
        }
        Ok(worst)
    }

    /// Returns the worst test ratio as a fraction of the threshold, and fails if it reaches that.
    pub fn judge(&self, outputs: &Outputs) -> Result<f64, Failure> {
        let case = &self.case;
        let mut worst = (0.0, String::new());
        for index in 0..case.count() {
            let of = |values| [0, 1, 2, 3].map(|slot| case.matrix(values, slot, index));
            let (kind, earlier_info) = self.origins[case.origin(index)];
            let item = Item {
                case,
                kind,
                before: of(&self.values),
                after: of(&outputs.values),
                expected: self
                    .expected
                    .as_ref()
                    .map_or([(); 4].map(|()| Mat::new()), |it| of(&it.values)),
                info: outputs.infos.as_ref().map_or(earlier_info, |infos| infos[index]),
            };
            for (what, ratio) in (case.solver.description().ratios)(&item) {
                let share = if ratio.is_nan() { f64::INFINITY } else { ratio / THRESHOLD };
                if share > worst.0 {
                    worst = (
                        share,
                        format!(
                            "item {index}, {kind:?} with status {}: {what} has a ratio of {ratio:.1}",
                            item.info
                        ),
                    );
                }
            }
        }
        if worst.0 < 1.0 { Ok(worst.0) } else { Err(Failure::Wrong(worst.0, worst.1)) }
    }
}
