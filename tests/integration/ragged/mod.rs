//! Ragged and indexed batches.

mod products;
mod refusals;
mod solvers;

use fastrand::Rng;
use manymat::faer::Mat;
use manymat::ragged::{Batch, Placement, Shapes};
use manymat::{Any, DType, Queue, Specialize, c64};
use manymat_testkit::Values;

use crate::common::{is_gpu, queues};
use crate::matrices::Matrix;

/// Sizes at the boundaries of the size classes, and beyond the largest class.
const SIDES: [usize; 12] = [0, 1, 3, 4, 5, 8, 13, 16, 17, 25, 32, 37];

/// The pairs of queue and type to test. A GPU has a kernel for each size class, besides the generic kernels.
fn settings() -> Vec<(Queue, DType)> {
    let of_queue = |queue: Queue| {
        let double = if queue.device().supports(DType::C64) { DType::C64 } else { DType::C32 };
        let rule = if is_gpu(queue.device()) { Specialize::Always } else { Specialize::BySize };
        let own = queue.specializing(rule);
        [(queue, DType::C32), (own.clone(), DType::F32), (own, double)]
    };
    let is_needed =
        |(queue, dtype): &(Queue, DType)| is_gpu(queue.device()) || *dtype != DType::C64;
    queues().flat_map(of_queue).filter(is_needed).collect()
}

fn positions(it: Placement) -> impl Iterator<Item = ((usize, usize), usize)> {
    itertools::iproduct!(0..it.shape[0], 0..it.shape[1]).map(move |(i, j)| {
        (
            (i, j),
            it.offset.wrapping_add_signed(i as isize * it.strides[0] + j as isize * it.strides[1]),
        )
    })
}

/// Uploads `matrices` in random layouts, with NaN in the gaps between them.
fn scattered(queue: &Queue, rng: &mut Rng, dtype: DType, matrices: &[Matrix]) -> Batch<Any> {
    let mut end = 0;
    let mut place = |matrix: &Matrix| {
        let (shape @ [rows, cols], start) =
            ([matrix.nrows(), matrix.ncols()], end + 4 * rng.usize(..2));
        end = (start + (rows + 1) * (cols + 1)).next_multiple_of(4);
        let [down, across] = shape.map(|side| side as isize);
        match rng.usize(..5) {
            0 => Placement { offset: start + 1, shape, strides: [across, 1] },
            1 => Placement { offset: start + rows, shape, strides: [-1, down + 1] },
            _ => Placement { offset: start, shape, strides: [1, down] },
        }
    };
    let shapes = Shapes::from_parts(Vec::from_iter(matrices.iter().map(&mut place))).unwrap();
    let mut values = vec![c64::new(f64::NAN, 0.0); end + 4];
    for (matrix, placement) in matrices.iter().zip(shapes.placements()) {
        positions(placement).for_each(|(index, position)| values[position] = matrix[index]);
    }
    Batch::from_buffer(Values(values).upload(queue, dtype).unwrap(), &shapes).unwrap()
}

/// Downloads the matrices, and asserts that the gaps still hold NaN.
fn gathered(queue: &Queue, batch: &Batch<Any>) -> Vec<Matrix> {
    let mut values = Values::read(queue, batch.buffer(), 0..batch.buffer().len()).unwrap().0;
    let take = |placement: Placement| {
        let mut matrix = Mat::zeros(placement.shape[0], placement.shape[1]);
        for (index, position) in positions(placement) {
            matrix[index] = std::mem::replace(&mut values[position], f64::NAN.into());
        }
        matrix
    };
    let matrices = batch.shapes().placements().map(take).collect();
    assert!(values.iter().all(|gap| gap.is_nan()), "a gap was written");
    matrices
}
