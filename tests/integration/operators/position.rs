use manymat::ops::{self, Pairing};
use manymat::{Result, f16};

use super::support::{Shorthand, assert_close, hosts, queues};

#[test]
fn rope_rotates_each_pair_at_its_own_frequency_even_at_large_positions() {
    for queue in queues() {
        // Pairs (1, 0) and (0, 2), whose frequencies at θ = 100 are 1 and 1/10.
        let x = queue.floats([2, 4], &[1., 0., 0., 2., 1., 0., 0., 2.]);
        for start in [0, 1_000_000] {
            let turned = [start, start + 1].map(|position| {
                let (fast, slow) = (position as f64, position as f64 / 10.0);
                [fast.cos(), -2.0 * slow.sin(), fast.sin(), 2.0 * slow.cos()].map(|x| x as f32)
            });
            let rope = ops::rope(&x, Pairing::Halves, 100.0).start(start);
            assert_close(queue.eval(rope), turned.concat());
        }
    }
}

#[test]
fn positions_come_from_the_start_and_each_item_or_token() {
    for queue in hosts() {
        // Two items of two heads of two tokens, each the pair (1, 0).
        let x = queue.tensor([2, 2, 2, 2], &[1f64, 0.].repeat(8));
        let at = |positions: [f64; 8]| positions.map(|angle| [angle.cos(), angle.sin()]).concat();
        let (rope, given) =
            (ops::rope(&x, Pairing::Adjacent, 1e4).start(1), queue.vector(&[5, -3]));
        assert_close(
            queue.eval(rope.clone().starts(&given)),
            at([6., 7., 6., 7., -2., -1., -2., -1.]),
        );
        assert_close(queue.eval(rope.positions(&given)), at([6., -2., 6., -2., 6., -2., 6., -2.]));
    }
}

#[test]
fn a_position_that_the_tables_lack_is_left_unwritten_and_flagged() -> Result<()> {
    for queue in queues() {
        // Position 0 does not rotate. Position 1 rotates the two pairs by 90° and 180°.
        let cos = queue.floats([2, 2], &[1., 1., 0., -1.]);
        let sin = queue.floats([2, 2], &[0., 0., 1., 0.]);
        let x = queue.floats([2, 4], &[1., 2., 3., 4.].repeat(2));
        for (second, expected, is_set) in
            [(0, [1., 2., 3., 4.], 0), (2, [7.; 4], 1), (-1, [7.; 4], 1)]
        {
            let (mut out, mut flag) = (queue.full([2, 4], 7f32), queue.full([], 0i32));
            ops::rope_with_tables(&x, Pairing::Adjacent, &cos, &sin)
                .positions(&queue.vector(&[1, second]))
                .run_into(&queue, (&mut out, &mut flag))?;
            assert_eq!(queue.read(&out), [[-2., 1., -3., -4.], expected].concat());
            assert_eq!(queue.read(&flag), [is_set]);
        }
    }
    Ok(())
}

#[test]
fn kv_append_fills_a_cache_to_its_end_in_the_type_of_the_cache() -> Result<()> {
    for queue in hosts() {
        let (keys, values) = (queue.counting([2, 2, 1]), queue.counting([2, 2, 2]));
        let mut key_cache = queue.full([2, 3, 1], f16::from_f32(9.));
        let mut value_cache = queue.full([2, 3, 2], 9f32);
        ops::kv_append(&keys, &values)
            .start(1)
            .run_into(&queue, (&mut key_cache, &mut value_cache))?;
        assert_eq!(queue.read(&key_cache), [9., 0., 1., 9., 2., 3.].map(f16::from_f32));
        assert_eq!(queue.read(&value_cache), [9., 9., 0., 1., 2., 3., 9., 9., 4., 5., 6., 7.]);
    }
    Ok(())
}

#[test]
fn an_item_that_overflows_the_cache_writes_nothing_and_is_flagged() -> Result<()> {
    for queue in queues() {
        let new = queue.counting([2, 1, 2, 1]);
        let unwritten = [2, -1, i64::MAX].map(|start| (start, [9.; 3], 1));
        for (start, expected, is_set) in [(0, [2., 3., 9.], 0)].into_iter().chain(unwritten) {
            let [mut keys, mut values] = [(); 2].map(|()| queue.full([2, 1, 3, 1], 9f32));
            let mut flag = queue.full([], 0i32);
            ops::kv_append(&new, &new)
                .starts(&queue.vector(&[1, start]))
                .run_into(&queue, (&mut keys, &mut values, &mut flag))?;
            assert_eq!(queue.read(&keys), [[9., 0., 1.], expected].concat(), "{start}");
            assert_eq!(queue.read(&values), queue.read(&keys), "{start}");
            assert_eq!(queue.read(&flag), [is_set], "{start}");
        }
    }
    Ok(())
}
