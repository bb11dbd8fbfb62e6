//! The table of cases for fused programs. Each case compiles a kernel of its own, so there are few.

use fastrand::Rng;
use manymat::{Backend, DType, Device, DeviceKind, Path, Policy, Result};

use super::{Case, Step, paths};
use crate::Arrangement::{ColMajor, Interleaved, RowMajor};
use crate::table::{Depth, MAPPINGS, any_storage};
use crate::{Route, Storage};

/// With this many steps each, any four consecutive programs contain every step.
const STEPS: usize = 6;
/// More items than a group has, and not a whole number of groups.
const COUNT: usize = 67;
/// Programs on small matrices are well conditioned enough for this tolerance.
const TOLERANCE: f64 = 100.0;

/// All cases for `device`.
///
/// A program runs on the best implementation of each path, and on a GPU on one more implementation.
/// In the brief table, each program runs on the packed path and two of them on one other path.
pub fn all(device: &Device, depth: Depth) -> Result<Vec<(Case, Route)>> {
    let (queue, mut cases) = (device.queue()?, Vec::new());
    for (number, case) in programs(device, depth).into_iter().enumerate() {
        let listed = case.list(&queue)?;
        if device.info().backend == Backend::Host {
            cases.extend(MAPPINGS.map(|route| (case.clone(), route)));
            continue;
        }
        let mut paths = paths(&listed);
        if depth == Depth::Brief {
            let other = [Path::Item, Path::Composed].get(number);
            paths.retain(|path| *path == Path::Packed || Some(path) == other);
        }
        cases.extend(paths.into_iter().map(|path| (case.clone(), Route::on(path))));
        if depth > Depth::Brief && device.info().kind == DeviceKind::Gpu {
            let chosen = 3 * number % listed.len();
            let path = listed[chosen].path();
            let index = listed[..chosen].iter().filter(|it| it.path() == path).count();
            cases.push((case, Route::Planned { policy: Policy::Auto, path: Some(path), index }));
        }
    }
    Ok(cases)
}

pub(super) fn programs(device: &Device, depth: Depth) -> Vec<Case> {
    use DType::{C32, C64, F32, F64};
    // The host device compiles nothing, so it can afford many more programs.
    let is_host = device.info().backend == Backend::Host;
    let (small, count) = match depth {
        Depth::Brief => (4, 11),
        Depth::Everyday if !is_host => (8, COUNT),
        Depth::Everyday => (48, COUNT),
        Depth::Full => (16, COUNT),
    };
    let small = (0..small).map(|number| {
        let (dtype, longest) = match depth {
            Depth::Brief => [(C32, 3), (C32, 4), (F64, 9), (F32, 5)][number],
            _ => ([F32, C32, F64, C32][number % 4], [3, 2, 4, 9, 5, 2, 7, 3][number % 8]),
        };
        Case { tolerance: Some(TOLERANCE), ..program(device, number, dtype, longest, count) }
    });
    // These have large teams, and products that go to tensor cores. In single precision, the error
    // bound of six steps on such matrices would be too wide to be useful.
    let large = [(F64, 35), (C64, 6), (F64, 17), (C64, 13), (F64, 24), (C64, 20)];
    let large = large.into_iter().enumerate().filter(|_| depth == Depth::Full);
    let large = large.map(|(number, (dtype, longest))| program(device, number, dtype, longest, 19));
    small.chain(large).collect()
}

/// A device without double precision gets the corresponding type in single precision.
fn program(device: &Device, number: usize, dtype: DType, longest: usize, count: usize) -> Case {
    let rng = &mut Rng::with_seed(number as u64);
    let single = if dtype.is_complex() { DType::C32 } else { DType::F32 };
    let step = |index| Step::ALL[(number * STEPS + index) * 7 % Step::ALL.len()];
    Case {
        dtype: if device.supports(dtype) { dtype } else { single },
        steps: (0..STEPS).map(step).collect(),
        sides: [longest, rng.usize(1..=longest), rng.usize(2..=longest)],
        seed: rng.u64(..),
        count,
        storages: match number % 5 {
            0 | 2 => [ColMajor, RowMajor].map(Storage::dense).into(),
            3 => [RowMajor, ColMajor].map(Storage::dense).into(),
            1 => (0..3).map(|_| any_storage(rng)).collect(),
            _ => vec![Storage::dense(Interleaved)],
        },
        tolerance: None,
    }
}
