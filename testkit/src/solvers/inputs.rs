//! A case's operands on the host, and the verdict on what a device made of them.

use std::sync::LazyLock;

use fastrand::Rng;
use manymat::faer::Mat;
use manymat::{Any, Batch, Buffer, DType, Device, Diag, Order, Queue, Result, Uplo, c64, lapack};

use super::matrices::random_matrix;
use super::ratios::{Item, THRESHOLD};
use super::{Case, Kind, Solver};
use crate::trial::{NAN, UNTOUCHED};
use crate::verify::{is_same, positions};
use crate::{Failure, Route, Values, rounded};

static HOST: LazyLock<Result<Queue>> = LazyLock::new(|| Device::open("host")?.queue());

/// In descending order, from the host device.
pub(super) fn singular_values(a: &Mat<c64>) -> Vec<f64> {
    let find = || {
        let queue = HOST.clone()?;
        let a = Batch::from_faer(&queue, std::slice::from_ref(a))?;
        lapack::singular_values(&queue, &a)?.0.to_vec(&queue, Order::ColMajor)
    };
    find().expect("the host takes any matrix")
}

/// A matrix's kind, and the status of any factorisation that it came from.
type Origin = (Kind, i32);

/// The buffers before a call.
pub struct Inputs {
    case: Case,
    values: [Values; 4],
    /// For each matrix of A.
    origins: Vec<Origin>,
    /// What the host device gives, where no residual would do.
    expected: Option<Outputs>,
}

/// The buffers after it.
pub struct Outputs {
    /// For each operand.
    pub values: [Values; 4],
    /// The status, if the routine has one.
    pub infos: Option<Vec<i32>>,
}

/// Runs `case`, and gives the worst of its test ratios as a share of LAPACK's threshold.
pub fn trial(queue: &Queue, case: &Case, route: Route) -> Result<f64, Failure> {
    let inputs = Inputs::new(case)?;
    let outputs = inputs.run(queue, route)?;
    inputs.check_untouched(&outputs)?;
    inputs.judge(&outputs)
}

impl Case {
    fn matrix(&self, values: &[Values; 4], slot: usize, item: usize) -> Mat<c64> {
        let placement = &self.placements()[slot];
        let [rows, cols] = placement.matrix();
        Mat::from_fn(rows, cols, |row, col| {
            let value = values[slot].0[placement.at(&self.batch, item, row, col)];
            if placement.conjugate { value.conj() } else { value }
        })
    }

    /// Which of A's own matrices serves `item`.
    fn origin(&self, mut item: usize) -> usize {
        let own = &self.placements()[0].shape;
        let (mut origin, mut stride) = (0, 1);
        for axis in (0..self.batch.len()).rev() {
            origin += item % self.batch[axis] % own[axis] * stride;
            (item, stride) = (item / self.batch[axis], stride * own[axis]);
        }
        origin
    }

    /// `count` matrices for A, each with its list.
    fn sources(&self, count: usize, rng: &mut Rng) -> Result<Vec<([Mat<c64>; 2], Origin)>> {
        let kind = |index: usize| self.kinds[index % self.kinds.len()];
        let Some(earlier) = self.solver.follows() else {
            return Ok((0..count)
                .map(|at| ([kind(at).matrix(self, rng), Mat::new()], (kind(at), 0)))
                .collect());
        };
        let case = Self {
            solver: earlier,
            batch: vec![count],
            storages: Default::default(),
            ..self.clone()
        };
        let Outputs { values, infos } = Inputs::new(&case)?.run(&HOST.clone()?, Route::OneLine)?;
        let source = |at: usize| {
            let mut a = case.matrix(&values, 0, at);
            // A random triangle is nearly singular, but those of an LU factorisation are not.
            if self.solver == Solver::Trsm
                && (self.uplo == Uplo::Lower) != (self.diag == Diag::Unit)
            {
                a = a.transpose().to_owned();
            }
            (
                [a, case.matrix(&values, 3, at)],
                (kind(at), infos.as_ref().map_or(0, |infos| infos[at])),
            )
        };
        Ok((0..count).map(source).collect())
    }

    /// What stands in A for `value`: NaN, as far as the contract says that it does not matter.
    fn poisoned(&self, item: usize, [row, col]: [usize; 2], value: c64) -> c64 {
        let is_hermitian = self.solver.is_eigen()
            || matches!(self.solver.in_place(), Solver::Potrf | Solver::Posv);
        match self.is_poisoned {
            true if !self.stores(row, col) => [NAN, UNTOUCHED][item % 2],
            true if self.solver == Solver::Trsm && self.alpha() == c64::ZERO => NAN,
            true if is_hermitian && row == col => c64::new(value.re, f64::NAN),
            _ => value,
        }
    }
}

impl Inputs {
    /// From the case's sizes and seed.
    pub fn new(case: &Case) -> Result<Self> {
        let (placements, uses) = (case.placements(), case.uses());
        let lens: u64 = placements.iter().map(|placement| placement.len as u64).sum();
        let mut rng = Rng::with_seed(lens ^ case.seed);
        let own_count = placements[0].shape[..case.batch.len()].iter().product();
        let (sources, origins): (Vec<_>, Vec<_>) =
            case.sources(own_count, &mut rng)?.into_iter().unzip();
        let values = std::array::from_fn(|slot| {
            let (placement, dtype) = (&placements[slot], uses[slot].dtype);
            let mut values =
                vec![if uses[slot].is_written { UNTOUCHED } else { NAN }; placement.len];
            for item in 0..case.count() {
                let (origin, shape) = (case.origin(item), placement.matrix());
                let matrix = match slot {
                    _ if !uses[slot].is_read => Mat::full(shape[0], shape[1], NAN),
                    0 | 3 => sources[origin][slot / 3].clone(),
                    _ => random_matrix(dtype, shape, &mut rng),
                };
                let scale = origins[origin].0.scale_of_sides(case);
                for (row, col) in positions(matrix.as_ref()) {
                    let value = match slot {
                        0 => case.poisoned(origin, [row, col], matrix[(row, col)]),
                        1 => matrix[(row, col)] * scale,
                        _ => matrix[(row, col)],
                    };
                    let stored = if placement.conjugate { value.conj() } else { value };
                    values[placement.at(&case.batch, item, row, col)] = stored;
                }
            }
            let round = |z: c64| {
                if dtype == DType::I32 { f64::from(z.re as i32).into() } else { rounded(dtype, z) }
            };
            Values(values.into_iter().map(round).collect())
        });
        let mut inputs = Self { case: case.clone(), values, origins, expected: None };
        if case.solver.has_values()
            || matches!(case.solver, Solver::Det | Solver::LogDet | Solver::Gels | Solver::Gelsd)
        {
            inputs.expected = Some(inputs.run(&HOST.clone()?, Route::OneLine)?);
        }
        Ok(inputs)
    }

    /// The buffers, on a device.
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

    /// Refuses a change to anything but the results.
    pub fn check_untouched(&self, outputs: &Outputs) -> Result<(), Failure> {
        let case = &self.case;
        for (slot, (placement, used)) in case.placements().iter().zip(case.uses()).enumerate() {
            let (before, mut after) = (&self.values[slot].0, outputs.values[slot].0.clone());
            let [rows, cols] = if used.is_written { used.shape } else { [0; 2] };
            for index in 0..case.count() * rows * cols {
                let (item, row, col) = (index / (rows * cols), index % rows, index / rows % cols);
                let at = placement.at(&case.batch, item, row, col);
                if slot > 0 || case.stores(row, col) {
                    after[at] = before[at];
                }
            }
            if let Some(at) =
                after.iter().zip(before).position(|(after, before)| !is_same(*after, *before))
            {
                return Err(Failure::Wrong(
                    f64::INFINITY,
                    format!("element {at} of operand {slot} was written"),
                ));
            }
        }
        Ok(())
    }

    /// The worst test ratio as a share of the threshold, unless any item is wrong.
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
            for (what, ratio) in item.ratios() {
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
