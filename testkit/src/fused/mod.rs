//! Random fused programs, verified against the same steps taken by faer in double precision.

mod estimate;
mod program;
pub mod table;

use manymat::fused::{Description, Operands};
use manymat::lapack::Status;
use manymat::{Any, Buffer, DType, Implementation, Path, Queue, Result, c64};
pub use program::Step;

use self::program::{Generated, Role, SCALAR};
use crate::trial::{NAN, UNTOUCHED, check_unchanged};
use crate::verify::{forward_error_ratio, modulus, positions};
use crate::{Failure, Matrix, Placement, Route, Storage, Values};

/// One run of a random program, which updates a state and writes one more result.
#[derive(Clone, Debug)]
pub struct Case {
    /// The element type.
    pub dtype: DType,
    /// The steps, each of which takes the result of the one before. The first takes the state.
    pub steps: Vec<Step>,
    /// The lengths that the matrices' sides are drawn from. The state's shape is the first two.
    pub sides: [usize; 3],
    /// The seed of the other operands' shapes, and of all values.
    pub seed: u64,
    /// The number of items, which changes neither the program nor the values of an item.
    pub count: usize,
    /// The layouts, which the operands cycle through. Their `shared` fields are ignored.
    pub storages: Vec<Storage>,
    /// A limit on the normwise forward error, in units of ε, which applies besides the error bound.
    pub tolerance: Option<f64>,
}

/// A case's program, with its operands on a device.
struct Uploaded {
    generated: Generated,
    placements: Vec<Placement>,
    before: Vec<Values>,
    buffers: Vec<Buffer<Any>>,
}

impl Uploaded {
    fn new(queue: &Queue, case: &Case) -> Result<Self> {
        let generated = Generated::new(case)?;
        let (mut placements, mut before, mut buffers) = (Vec::new(), Vec::new(), Vec::new());
        for (operand, &storage) in generated.operands.iter().zip(case.storages.iter().cycle()) {
            let is_written = operand.role.is_written();
            let count = if operand.role == Role::Shared { 1 } else { case.count };
            let conjugate = storage.conjugate && !is_written;
            let placement = Storage { shared: 0, conjugate, ..storage }
                .place(&[count], operand.samples[0].shape().into());
            let mut values = vec![if is_written { UNTOUCHED } else { NAN }; placement.len];
            for (item, matrix) in operand.samples.iter().cycle().take(count).enumerate() {
                for at @ (row, col) in positions(matrix.as_ref()) {
                    values[placement.at(&[count], item, row, col)] =
                        if conjugate { matrix[at].conj() } else { matrix[at] };
                }
            }
            let values = Values(values).rounded(case.dtype);
            buffers.push(values.upload(queue, case.dtype)?);
            placements.push(placement);
            before.push(values);
        }
        Ok(Self { generated, placements, before, buffers })
    }

    fn describe(&mut self) -> Result<Description<Any>> {
        let Self { generated, placements, buffers, .. } = self;
        Ok(generated.program.describe(&bind(generated, placements, buffers)?))
    }

    fn run(&mut self, queue: &Queue, route: Route, count: usize) -> Result<()> {
        let Self { generated, placements, buffers, .. } = self;
        let (program, mut operands) = (&generated.program, bind(generated, placements, buffers)?);
        let Route::Planned { path, index, .. } = route else {
            return program.run(queue, &mut operands)?.check(queue);
        };
        let description = path.into_iter().fold(program.describe(&operands), Description::path);
        let mut status = Status::new(queue, count)?;
        description.implementation(index).plan(queue)?.run(queue, &mut operands, &mut status)?;
        status.check(queue)
    }

    /// Each item of an output. It fails if any other element of that buffer has changed.
    fn read(&self, queue: &Queue, output: usize, count: usize) -> Result<Vec<Matrix>, Failure> {
        let (placement, before) = (&self.placements[output], &self.before[output]);
        let after = Values::download(queue, &self.buffers[output])?;
        let items = Vec::from_iter((0..count).map(|item| after.matrix(placement, &[count], item)));
        check_unchanged(before, after, placement.places())?;
        Ok(items)
    }

    /// The state and the result after a run.
    fn results(&self, queue: &Queue, count: usize) -> Result<[Vec<Matrix>; 2], Failure> {
        Ok([self.read(queue, 0, count)?, self.read(queue, 1, count)?])
    }
}

fn bind<'a>(
    generated: &'a Generated,
    placements: &[Placement],
    buffers: &'a mut [Buffer<Any>],
) -> Result<Operands<'a, Any>> {
    let mut operands = Operands::new().scalar(SCALAR, generated.scalar);
    for ((operand, placement), buffer) in generated.operands.iter().zip(placements).zip(buffers) {
        operands = match operand.role.is_written() {
            true => operands.output(&operand.name, placement.view_mut(buffer)?),
            false => operands.input(&operand.name, placement.view(buffer)?),
        };
    }
    Ok(operands)
}

impl Case {
    /// Lists the implementations, best first.
    pub fn list(&self, queue: &Queue) -> Result<Vec<Implementation>> {
        Uploaded::new(queue, self)?.describe()?.implementations(queue)
    }

    /// Returns the largest error of `results`, as a fraction of its bound.
    fn error_ratio(
        &self,
        generated: &Generated,
        results: &[Vec<Matrix>; 2],
    ) -> Result<f64, Failure> {
        let mut worst: f64 = 0.0;
        for (output, (results, samples)) in results.iter().zip(&generated.expected).enumerate() {
            for (item, (found, expected)) in results.iter().zip(samples.iter().cycle()).enumerate()
            {
                let context = || format!("item {item} of `{}`", generated.operands[output].name);
                for at in positions(found.as_ref()) {
                    let (found, wanted, bound) =
                        (found[at], expected.value[at], expected.error[at]);
                    let ratio = if found == wanted { 0.0 } else { modulus(found - wanted) / bound };
                    if ratio.is_nan() || ratio > 1.0 {
                        let text = format!("element {at:?} is {found}, not {wanted} ± {bound:.1e}");
                        let ratio = if ratio.is_nan() { f64::INFINITY } else { ratio };
                        return Err(Failure::Wrong(ratio, text).about(&context()));
                    }
                    worst = worst.max(ratio);
                }
                if let Some(tolerance) = self.tolerance {
                    let [found, wanted] = [found, &expected.value].map(elements);
                    let ratio = forward_error_ratio(&found, &wanted, self.dtype, tolerance);
                    worst = worst.max(ratio.map_err(|failure| failure.about(&context()))?);
                }
            }
        }
        Ok(worst)
    }
}

fn elements(matrix: &Matrix) -> Vec<c64> {
    positions(matrix.as_ref()).map(|at| matrix[at]).collect()
}

/// Runs `case`, checks both of its outputs, and returns the worst error as a fraction of its bound.
pub fn trial(queue: &Queue, case: &Case, route: Route) -> Result<f64, Failure> {
    let mut uploaded = Uploaded::new(queue, case)?;
    uploaded.run(queue, route, case.count)?;
    case.error_ratio(&uploaded.generated, &uploaded.results(queue, case.count)?)
}

/// Runs `case`, and returns the bits of its results.
pub(crate) fn bits(queue: &Queue, case: &Case, route: Route) -> Result<Vec<u64>, Failure> {
    let mut uploaded = Uploaded::new(queue, case)?;
    uploaded.run(queue, route, case.count)?;
    let results = uploaded.results(queue, case.count)?;
    Ok(Values(results.iter().flatten().flat_map(elements).collect()).bits().collect())
}

/// The paths among `listed`, in the order of their best implementations.
fn paths(listed: &[Implementation]) -> Vec<Path> {
    let mut paths = Vec::new();
    for path in listed.iter().map(Implementation::path) {
        paths.extend((!paths.contains(&path)).then_some(path));
    }
    paths
}

#[cfg(test)]
mod tests {
    use manymat::Device;

    use super::*;
    use crate::table::Depth;

    /// A running error bound can grow until it passes anything. This checks it without the tolerance.
    #[test]
    fn an_error_of_one_percent_in_one_element_exceeds_the_bound() {
        let queue = Device::open("host").unwrap().queue().unwrap();
        let depths = [Depth::Brief, Depth::Everyday, Depth::Full];
        for case in depths.into_iter().flat_map(|depth| table::programs(queue.device(), depth)) {
            let case = Case { tolerance: None, ..case };
            let mut uploaded = Uploaded::new(&queue, &case).unwrap();
            uploaded.run(&queue, Route::OneLine, case.count).unwrap();
            let right = uploaded.results(&queue, case.count).unwrap();
            assert_eq!(case.error_ratio(&uploaded.generated, &right).err(), None, "{case:?}");
            for output in 0..2 {
                let mut wrong = right.clone();
                let elements = wrong[output][0].col_iter_mut().flat_map(|col| col.iter_mut());
                *elements.max_by(|a, b| a.norm().total_cmp(&b.norm())).unwrap() *= 1.01;
                assert!(case.error_ratio(&uploaded.generated, &wrong).is_err(), "{case:?}");
            }
        }
    }
}
