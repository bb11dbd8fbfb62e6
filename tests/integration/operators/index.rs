use manymat::Result;
use manymat::ops::{self, Post};

use super::support::{Shorthand, hosts, queues};

#[test]
fn gather_replaces_one_axis_with_the_axes_of_the_indices() -> Result<()> {
    for queue in hosts() {
        let (source, indices) = (queue.counting([2, 3, 2]), queue.tensor([2, 1], &[2, 0]));
        let shared = ops::gather(&source, 1, &indices).run(&queue)?;
        assert_eq!(shared.shape(), [2, 2, 1, 2]);
        assert_eq!(queue.read(&shared), [4., 5., 0., 1., 10., 11., 6., 7.]);
        assert_eq!(queue.eval(ops::gather(&source, 1, &indices).batch_axes(1)), [4., 5., 6., 7.]);
        let last = queue.tensor([2, 1], &[1i64, 0]);
        let per_item = ops::gather(&source, -1, &last).batch_axes(1);
        assert_eq!(queue.eval(per_item), [1., 3., 5., 6., 8., 10.]);
    }
    Ok(())
}

#[test]
fn gather_fuses_position_embeddings() {
    for queue in hosts() {
        let (table, positions) =
            (queue.counting([3, 2]), queue.floats([2, 2], &[10., 20., 30., 40.]));
        let tokens = queue.tensor([2, 2], &[2, 0, 1, 3]);
        let embedded = queue.eval(ops::gather(&table, 0, &tokens).then(Post::add(&positions)));
        assert_eq!(embedded, [14., 25., 30., 41., 12., 23., 30., 40.]);
    }
}

#[test]
fn an_index_out_of_range_gives_zero_and_a_flag_that_stays_set() -> Result<()> {
    for queue in queues() {
        let (table, mut out) = (queue.vector(&[5f32, 6.]), queue.full([2], 7f32));
        for bad in [-1, 2, 1 << 32, i64::MIN] {
            let mut flag = queue.full([], 0i32);
            for (index, expected, is_set) in [(0, 5., 0), (bad, 0., 1), (0, 5., 1)] {
                let indices = queue.vector(&[1, index]);
                ops::gather(&table, 0, &indices).run_into(&queue, (&mut out, &mut flag))?;
                assert_eq!(queue.read(&out), [6., expected], "{index}");
                assert_eq!(queue.read(&flag), [is_set], "{index}");
            }
        }
    }
    Ok(())
}

#[test]
fn scatter_add_accumulates_repeated_indices_and_flags_those_out_of_range() -> Result<()> {
    for queue in queues() {
        let (source, indices) = (queue.counting([4, 2]), queue.vector(&[2, 3, 2, 0]));
        let (mut out, mut flag) = (queue.full([3, 2], 100f32), queue.full([], 0i32));
        ops::scatter_add(&source, 0, &indices, 3).run_into(&queue, (&mut out, &mut flag))?;
        assert_eq!(queue.read(&out), [106., 107., 100., 100., 104., 106.]);
        assert_eq!(queue.read(&flag), [1]);
    }
    Ok(())
}

#[test]
fn scatter_add_of_integers_is_exact_with_indices_for_each_item() {
    for queue in hosts() {
        let source = queue.tensor([2, 2], &[i64::MAX, 2, (1 << 60) + 1, 4]);
        let indices = queue.tensor([2, 2], &[1, 1, 1, 0]);
        let sums = queue.eval(ops::scatter_add(&source, 1, &indices, 2).batch_axes(1));
        assert_eq!(sums, [0, i64::MIN + 1, 4, (1 << 60) + 1]);
    }
}
