//! Runs one case with all memory that it must not read poisoned, and checks its whole output buffers.

use fastrand::Rng;
use manymat::ops::{Description, Plan};
use manymat::{Buffer, Error, Implementation, Path, Queue};

use super::memory::untouched;
use super::{Array, Case, Data, Expected, Family, Memory, array, download};
use crate::{Failure, Route};

/// The outcome of a trial.
pub struct Outcome {
    /// The implementation that ran, if that is known.
    pub implementation: Option<Implementation>,
    /// The worst error ratio.
    pub result: Result<f64, Failure>,
}

impl Outcome {
    /// For a failure, a message with the cause, the implementation and the whole case.
    pub fn complaint(&self, case: &Case, route: Route) -> Option<String> {
        let how = self.implementation.as_ref().map_or(format!("{route:?}"), ToString::to_string);
        self.result.as_ref().err().map(|failure| format!("{failure}\n  by {how}\n  in {case}"))
    }
}

/// Runs `case` on random data, and checks its results.
///
/// The route is only a preference. Its index wraps around the list of implementations, and if its path
/// cannot run the case, any other path may.
pub fn trial(queue: &Queue, case: &Case, route: Route) -> Outcome {
    let mut implementation = None;
    let data = data_of(case);
    let results = run(queue, case, &data, route, &mut implementation);
    let path = implementation.as_ref().map(Implementation::path);
    Outcome {
        implementation,
        result: results.and_then(|results| Expected::new(case, &data, path)?.error_ratio(&results)),
    }
}

/// The bits of the results of [`trial`].
pub(crate) fn bits(queue: &Queue, case: &Case, route: Route) -> Result<Vec<u64>, Failure> {
    let results = run(queue, case, &data_of(case), route, &mut None)?;
    Ok(results.iter().flatten().map(|number| number.real().to_bits()).collect())
}

fn data_of(case: &Case) -> Data {
    Data::random(case, &mut Rng::with_seed(case.outputs[0].placement.len as u64 ^ case.seed))
}

fn run(
    queue: &Queue,
    case: &Case,
    data: &Data,
    route: Route,
    taken: &mut Option<Implementation>,
) -> Result<Vec<Array>, Failure> {
    let mut memory = Memory::upload(queue, case, data)?;
    if let Route::Planned { path, index, .. } = route {
        let plan = plan(queue, case.describe(&mut memory)?, path, index, taken)?;
        // With every bit set, the workspace reads as NaN in every floating-point type.
        let mut workspace = Buffer::from_slice(queue, &vec![u8::MAX; plan.workspace_bytes()])?;
        case.call(queue, &mut memory, Some((&plan, &mut workspace)))?;
    } else {
        // Attention's bound depends on the path, and a one-line call takes the first one listed.
        if case.operator.is_in(Family::Attention) {
            *taken = case.describe(&mut memory)?.implementations(queue)?.into_iter().next();
        }
        case.call(queue, &mut memory, None)?;
    }
    let read = |(output, buffer): (&super::Operand, _)| {
        let (mut after, gap) = (download(queue, buffer)?, untouched(output.dtype));
        let places = output.placement.places().into_iter();
        let result =
            array(output.shape(), places.map(|place| std::mem::replace(&mut after[place], gap)));
        after
            .iter()
            .position(|&left| left != gap)
            .map_or(Ok(result), |at| Err(Failure::StrayWrite(at)))
    };
    case.outputs.iter().zip(&memory.outputs).map(read).collect()
}

/// This sets `taken` before compiling, so that a failure to compile can name the implementation.
fn plan(
    queue: &Queue,
    any: Description,
    path: Option<Path>,
    index: usize,
    taken: &mut Option<Implementation>,
) -> manymat::Result<Plan> {
    let description = path.map_or(any.clone(), |path| any.clone().path(path));
    let listed = match description.implementations(queue) {
        Err(Error::NoImplementation { .. }) if path.is_some() => Vec::new(),
        listed => listed?,
    };
    if listed.is_empty() && path.is_some() {
        return plan(queue, any, None, index, taken);
    }
    let index = index % listed.len().max(1);
    *taken = listed.get(index).cloned();
    description.implementation(index).without_workspace().plan(queue)
}

#[cfg(test)]
mod tests {
    use super::super::{Number, table};
    use super::*;
    use crate::table::Depth;

    /// Bounds that are too wide, infinite or NaN would pass anything.
    #[test]
    fn one_wrong_element_fails_in_every_output_of_every_case() {
        let queue = manymat::reference::device().unwrap().queue().unwrap();
        let mut missed = Vec::new();
        let depths = [Depth::Brief, Depth::Everyday, Depth::Full];
        for (case, route) in depths.into_iter().flat_map(|depth| table::all(queue.device(), depth))
        {
            let data = Data::random(&case, &mut Rng::with_seed(0));
            let right = run(&queue, &case, &data, route, &mut None).unwrap();
            let expected = Expected::new(&case, &data, None).unwrap();
            assert_eq!(expected.error_ratio(&right).err(), None, "{case}");
            for output in (0..right.len()).filter(|&output| !right[output].is_empty()) {
                let mut wrong = right.clone();
                let largest =
                    wrong[output].iter_mut().max_by(|a, b| a.size().total_cmp(&b.size())).unwrap();
                *largest = match *largest {
                    Number::Integer(value) => Number::Integer(value ^ 2),
                    value if value.size() == 0.0 => Number::Real(0.5),
                    value => Number::Real(value.real() * 1.03),
                };
                if expected.error_ratio(&wrong).is_ok() {
                    missed.push(format!("output {output} of {case}"));
                }
            }
        }
        assert!(missed.is_empty(), "{}", missed.join("\n"));
    }
}
