//! Counts and offsets that do not fit in 24, 31 or 32 bits.

use manymat::ops::{self, InPlace};
use manymat::{Batch, Diag, Order, Over, Queue, Side, Tensor, Uplo, blas, f16, lapack};

use crate::common::{announce, batch, full, is_gpu, queues, rows};

/// The period of the test data. It is prime, so an index that wraps at a power of two reads a different value.
const PERIOD: usize = 251;

#[test]
#[ignore = "stress"]
fn a_batch_has_more_items_than_a_float_can_count() {
    const COUNT: usize = (1 << 24) + 3;
    for queue in queues() {
        let roots = || (0..COUNT).map(|item| (item % PERIOD + 1) as f32);
        let holds = |found: Vec<f32>, of_root: fn(f32) -> [f32; 4]| {
            found.into_iter().eq(roots().flat_map(of_root))
        };
        let l =
            batch(&queue, [COUNT, 2, 2], &Vec::from_iter(roots().flat_map(|x| [2., 0., x, 1.])));
        let mut a = full(&queue, [COUNT, 2, 2], f32::NAN);
        blas::gemm(&queue, 1.0, &l, l.t(), 0.0, &mut a).unwrap();
        assert!(holds(rows(&queue, &a), |x| [4., 2. * x, 2. * x, x * x + 1.]));

        let sums =
            ops::reduce(a.view().tensor().unwrap(), -1, ops::Reduction::Sum).run(&queue).unwrap();
        let wanted = roots().flat_map(|x| [4. + 2. * x, (x + 1.) * (x + 1.)]);
        assert!(sums.to_vec(&queue).unwrap().into_iter().eq(wanted));

        blas::fill(&queue, -1.0, a.view_mut().items(COUNT - 1..).unwrap()).unwrap();
        let failure = lapack::potrf(&queue, Uplo::Lower, &mut a).unwrap().check(&queue);
        assert!(
            matches!(failure, Err(manymat::Error::Matrix { item, failures: 1, .. }) if item == COUNT - 1)
        );
        assert!(
            rows(&queue, a.view().items(..COUNT - 1).unwrap())
                .into_iter()
                .eq(roots().take(COUNT - 1).flat_map(|x| [2., 2. * x, x, 1.]))
        );
    }
}

/// The length of the largest operand: over 2³² if the device can hold that many elements of `size` bytes.
fn max_elements(queue: &Queue, size: u64) -> usize {
    let (info, wanted) = (queue.device().info(), (1 << 32) + (1 << 12));
    if info.max_allocation >= wanted * size && (is_gpu(queue.device()) || size == 1) {
        return wanted as usize;
    }
    announce(&format!("not covered on {info}, for want of memory: 2³² elements of {size} bytes"));
    1 << 20
}

/// The first and last items, and those on either side of elements 2³¹ and 2³².
fn boundary_items(count: usize, item_len: usize) -> impl Iterator<Item = usize> {
    let edges = [1 << 31, 1 << 32].map(|elements: usize| elements / item_len);
    [0, count - 1]
        .into_iter()
        .chain(edges.into_iter().flat_map(|at| [at - 1, at]))
        .filter(move |&at| at < count)
}

#[test]
#[ignore = "stress"]
fn a_solver_handles_over_four_billion_elements() {
    for queue in &Vec::from_iter(queues()) {
        let count = max_elements(queue, 4) / 16;
        let mut a = Batch::<f32>::identity(queue, [count, 4, 4], Order::ColMajor).unwrap();
        let diagonal = |at: usize| 4f32.powi((at % 7) as i32 + 1);
        for at in boundary_items(count, 16) {
            let mut own = a.view_mut().items(at..=at).unwrap().diagonal();
            own.write(queue, Order::ColMajor, &[diagonal(at); 4]).unwrap();
        }
        lapack::invert(queue, &mut a).unwrap().check(queue).unwrap();
        for at in boundary_items(count, 16) {
            let found = rows(queue, a.view().items(at..=at).unwrap().diagonal());
            assert_eq!(found, [diagonal(at).recip(); 4], "item {at}");
        }
    }
}

#[test]
#[ignore = "stress"]
fn a_product_handles_over_four_billion_elements() {
    for queue in queues() {
        let count = max_elements(&queue, 2) / 16;
        let mut b = Batch::<f16>::zeros(&queue, [count, 4, 4], Order::ColMajor).unwrap();
        let value = |at: usize| (at % PERIOD + 1) as f32;
        for at in boundary_items(count, 16) {
            blas::fill(&queue, value(at), b.view_mut().items(at..=at).unwrap()).unwrap();
        }
        let ones = full(&queue, [1, 4, 4], f16::ONE);
        blas::trmm(&queue, Side::Left, Uplo::Lower, Diag::NonUnit, 1.0, &ones, &mut b).unwrap();
        for at in boundary_items(count, 16) {
            let wanted = (0..16).map(|index| f16::from_f32(value(at) * (index / 4 + 1) as f32));
            assert!(
                rows(&queue, b.view().items(at..=at).unwrap()).into_iter().eq(wanted),
                "item {at}"
            );
        }
        // Nothing else was written.
        let mut total = full(&queue, [1, 1, 1], f32::NAN);
        blas::dot(&queue, Over::Batch, &b, &ones, &mut total).unwrap();
        assert_eq!(
            rows(&queue, &total),
            [boundary_items(count, 16).map(|at| 40.0 * value(at)).sum::<f32>()]
        );
    }
}

#[test]
#[ignore = "stress"]
fn an_operator_handles_over_four_billion_elements() {
    for queue in queues() {
        let count = max_elements(&queue, 1) / 64;
        let mut x = Tensor::<u8>::zeros(&queue, [count, 64]).unwrap();
        let row = Tensor::from_slice(&queue, [64], &Vec::from_iter(1..=64u8)).unwrap();
        for at in boundary_items(count, 64) {
            x.view_mut().select(0, at).unwrap().write(&queue, &[(at % 101) as u8; 64]).unwrap();
        }
        ops::add(InPlace, &row).run_into(&queue, &mut x).unwrap();
        for at in boundary_items(count, 64) {
            let found = x.view().select(0, at).unwrap().to_vec(&queue).unwrap();
            assert!(found.into_iter().eq((1..=64).map(|it| it + (at % 101) as u8)), "row {at}");
        }
    }
}
