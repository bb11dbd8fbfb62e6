use manymat::Result;
use manymat::ops::{self, Comparison, InPlace, Pairing, Post};

use super::support::{Shorthand, hosts, queues};

#[test]
fn either_operand_or_both_may_be_the_output() -> Result<()> {
    for queue in queues() {
        let (mut x, row) = (queue.counting([2, 2]), queue.vector(&[10f32, 20.]));
        ops::add(InPlace, &row).run_into(&queue, &mut x)?;
        assert_eq!(queue.read(&x), [10., 21., 12., 23.]);
        ops::add(&row, InPlace).alpha(-1).run_into(&queue, x.view_mut().transpose(0, 1)?)?;
        assert_eq!(queue.read(&x), [0., -11., 8., -3.]);
        ops::add(InPlace, InPlace).alpha(2).run_into(&queue, &mut x)?;
        assert_eq!(queue.read(&x), [0., -33., 24., -9.]);
    }
    Ok(())
}

#[test]
fn a_product_adds_to_its_output_as_a_residual() -> Result<()> {
    for queue in queues() {
        let (x, mut out) = (queue.counting([2, 2]), queue.full([2, 2], 100f32));
        ops::linear(&x, &x).then(Post::add(InPlace)).run_into(&queue, &mut out)?;
        assert_eq!(queue.read(&out), [101., 103., 103., 113.]);
    }
    Ok(())
}

#[test]
fn rope_reads_both_of_a_pair_before_it_writes_one() -> Result<()> {
    const PAIRS: usize = 300;
    for queue in queues() {
        let mut x = queue.floats([1, 2 * PAIRS], &[[1.; PAIRS], [2.; PAIRS]].concat());
        let (cos, sin) = (queue.zeros([1, PAIRS]), queue.full([1, PAIRS], 1f32));
        ops::rope_with_tables(InPlace, Pairing::Halves, &cos, &sin).run_into(&queue, &mut x)?;
        assert_eq!(queue.read(&x), [[-2.; PAIRS], [1.; PAIRS]].concat());
    }
    Ok(())
}

#[test]
fn other_in_place_operands_read_the_original_output() -> Result<()> {
    for queue in hosts() {
        let (mut x, mut mask) = (queue.vector(&[4f32, 9.]), queue.vector(&[0u8, 5]));
        ops::eltwise(InPlace)
            .then(Post::sqrt())
            .then(Post::mul(InPlace))
            .run_into(&queue, &mut x)?;
        assert_eq!(queue.read(&x), [8., 27.]);
        ops::select(&mask, &queue.full([], 1f32), InPlace).run_into(&queue, &mut x)?;
        assert_eq!(queue.read(&x), [8., 1.]);
        ops::compare(InPlace, Comparison::Less, &queue.full([], 3u8))
            .run_into(&queue, &mut mask)?;
        ops::dropout_with_mask(InPlace, &mask, 3.0).run_into(&queue, &mut x)?;
        assert_eq!(queue.read(&x), [0., 3.]);
        let (ones, matrix) = (queue.full([2], 1f32), queue.counting([2, 2]));
        ops::linear(&ones, &matrix).plus(10.0, InPlace).run_into(&queue, &mut x)?;
        assert_eq!(queue.read(&x), [1., 35.]);
        let mut second = queue.zeros([2]);
        ops::rms_norm(&ones, 0)
            .epsilon(0.0)
            .then(Post::add(InPlace))
            .run_into(&queue, (&mut x, &mut second))?;
        assert_eq!([queue.read(&x), queue.read(&second)], [[1., 1.], [2., 36.]]);
    }
    Ok(())
}

#[test]
fn one_part_of_a_buffer_is_written_from_another() -> Result<()> {
    for queue in queues() {
        let mut x = queue.counting([2, 4]);
        let (left, right) = x.view_mut().split_at(1, 2)?;
        ops::add(&left, InPlace).run_into(&queue, right)?;
        assert_eq!(queue.read(&x), [0., 1., 2., 4., 4., 5., 10., 12.]);
    }
    Ok(())
}
