//! scatter_add adds in the order of the indices, however they are sorted and distributed.

use fastrand::Rng;
use manymat::ops::{self, SortedIndices};
use manymat::{Result, bf16};

use super::support::{Shorthand, poison};
use crate::common::queues;

/// Terms of very different magnitudes, so that summing in another order changes the result's bits.
fn terms(rng: &mut Rng, count: usize) -> Vec<f32> {
    (0..count).map(|_| (rng.f32() - 0.5) * 2f32.powi(rng.i32(-20..20))).collect()
}

#[test]
fn terms_are_added_in_the_order_of_their_indices() -> Result<()> {
    const ITEMS: usize = 2;
    const WIDTH: usize = 3;
    let mut rng = Rng::with_seed(1);
    // The number of indices, the length of the indexed axis, and the fraction of the indices that are equal.
    let sizes = [(50, 4, 0.0), (5000, 3000, 0.0), (5000, 3000, 0.5), (5000, 3000, 1.0)];
    for (queue, (picks, len, equal)) in queues().flat_map(|it| sizes.map(|size| (it.clone(), size)))
    {
        let mut index = || if rng.f64() < equal { 2 } else { rng.i32(-1..=len as i32) };
        let indices = Vec::from_iter((0..ITEMS * picks).map(|_| index()));
        let (source, old) =
            (terms(&mut rng, indices.len() * WIDTH), terms(&mut rng, ITEMS * len * WIDTH));

        let mut expected = old.clone();
        for (slot, &term) in source.iter().enumerate() {
            let (pick, column) = (slot / WIDTH, slot % WIDTH);
            if let Some(row) = usize::try_from(indices[pick]).ok().filter(|&row| row < len) {
                expected[(pick / picks * len + row) * WIDTH + column] += term;
            }
        }

        let fresh = || queue.floats([ITEMS, len, WIDTH], &old);
        let (source, indices) =
            (queue.floats([ITEMS, picks, WIDTH], &source), queue.tensor([ITEMS, picks], &indices));
        let operator = ops::scatter_add(&source, 1, &indices, len).batch_axes(1);
        let description = operator.describe(&mut fresh()).without_workspace();
        // A CPU's last implementation is the one designed for GPUs.
        for index in [0, description.implementations(&queue)?.len() - 1] {
            let (plan, mut out) =
                (description.clone().implementation(index).plan(&queue)?, fresh());
            plan.run_with(
                &queue,
                &operator,
                &mut out,
                &mut poison(&queue, plan.workspace_bytes()),
            )?;
            assert!(queue.read(&out) == expected, "{picks} picks, {equal} equal, by {plan:?}");
        }
        let (sorted, mut out) =
            (SortedIndices::with_batch_axes(&queue, &indices, len, 1)?, fresh());
        ops::scatter_add_sorted(&source, 1, &sorted).run_into(&queue, &mut out)?;
        assert!(queue.read(&out) == expected, "{picks} picks, {equal} equal, sorted ahead");
    }
    Ok(())
}

#[test]
fn the_workspace_depends_on_the_indices_and_not_on_the_output() -> Result<()> {
    for queue in queues() {
        let (source, indices) = (queue.full([2], bf16::ONE), queue.vector(&[99_999, 99_999]));
        let mut out = queue.full([100_000], bf16::ONE);
        let operator = ops::scatter_add(&source, 0, &indices, 100_000);
        let plan = operator.describe(&mut out).plan(&queue)?;
        assert!(plan.workspace_bytes() <= 16, "{}", plan.explain());
        plan.run(&queue, &operator, &mut out)?;
        assert_eq!(queue.read(&out)[99_998..], [1., 3.].map(bf16::from_f32));
    }
    Ok(())
}

#[test]
fn sorted_indices_may_be_empty_or_all_out_of_range() -> Result<()> {
    for queue in queues() {
        for (picks, len, is_flagged) in [(0, 2, 0), (600, 0, 1)] {
            let sorted = SortedIndices::new(&queue, &queue.full([picks], 0i64), len)?;
            let (mut out, mut flag) = (queue.full([len], 5f32), queue.full([], 0i32));
            ops::scatter_add_sorted(&queue.full([picks], 1f32), 0, &sorted)
                .run_into(&queue, (&mut out, &mut flag))?;
            assert_eq!((queue.read(&out), queue.read(&flag)), (vec![5.; len], vec![is_flagged]));
        }
    }
    Ok(())
}
