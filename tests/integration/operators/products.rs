use manymat::ops::{self, Block, Post, SparseWeights};
use manymat::{Result, Tensor, bf16};

use super::support::{NAN, Shorthand, assert_close, assert_on_each_path, hosts, queues};

#[test]
fn linear_adds_its_bias_and_addend_and_ignores_them_at_zero() {
    for queue in queues() {
        let (x, nans) = (queue.floats([2, 2], &[1., 2., 3., 4.]), queue.full([2, 2], NAN));
        let (weight, bias) = (queue.floats([2, 2], &[1., 10., 0., -1.]), queue.vector(&[5f32, 6.]));
        let linear =
            |x, alpha, beta, c| ops::linear(x, &weight).alpha(alpha).bias(&bias).plus(beta, c);
        assert_on_each_path(&queue, linear(&x, 2.0, -1.0, &x), [2, 2], [46., 0., 88., -6.]);
        assert_on_each_path(&queue, linear(&x, 1.0, 0.0, &nans), [2, 2], [26., 4., 48., 2.]);
        assert_on_each_path(&queue, linear(&nans, 0.0, 1.0, &x), [2, 2], [6., 8., 8., 10.]);
    }
}

#[test]
fn single_precision_keeps_all_its_bits() -> Result<()> {
    let identity: Vec<_> = (0..256).map(|index| f32::from(index % 17 == 0)).collect();
    for queue in queues() {
        let (x, identity) =
            (queue.full([16, 16], 1.0 + 2f32.powi(-12)), queue.floats([16, 16], &identity));
        let mut out = queue.full([16, 16], NAN);
        let linear = ops::linear(&x, &identity);
        linear.describe(&mut out).plan(&queue)?.run(&queue, &linear, &mut out)?;
        assert_eq!(queue.read(&out), queue.read(&x));
    }
    Ok(())
}

#[test]
fn batch_axes_broadcast_and_any_operand_may_be_permuted() -> Result<()> {
    for queue in hosts() {
        let (a, b) = (queue.counting([2, 1, 1, 2]), queue.counting([2, 3, 1]));
        let mut out = queue.zeros([3, 2, 1, 1]);
        ops::transpose_matmul(&a, b.view().transpose(0, 1)?)
            .run_into(&queue, out.view_mut().transpose(0, 1)?)?;
        // Rows (0, 1) and (2, 3) by columns (0, 3), (1, 4) and (2, 5).
        assert_eq!(queue.read(&out), [3., 9., 4., 14., 5., 19.]);
        let (vector, matrices) = (queue.vector(&[1f32, 10.]), queue.counting([2, 2, 2]));
        let bias = queue.floats([2, 1], &[0., 100.]);
        let out = ops::transpose_matmul(&vector, &matrices).bias(&bias).run(&queue)?;
        assert_eq!((out.shape(), queue.read(&out)), (vec![2, 2], vec![20., 31., 164., 175.]));
    }
    Ok(())
}

#[test]
fn each_column_of_a_large_weight_reaches_its_own_output() {
    const CHANNELS: usize = 1001;
    for queue in hosts() {
        let x = queue.floats([2, 200], &[[1.; 200], [-2.; 200]].concat());
        let weight = (0..CHANNELS).flat_map(|channel| [channel as f32; 200]).collect::<Vec<_>>();
        let expected =
            [200., -400.].map(|sum| (0..CHANNELS).map(|n| sum * n as f32).collect::<Vec<_>>());
        let weight = queue.floats([CHANNELS, 200], &weight);
        assert_eq!(queue.eval(ops::linear(&x, &weight)), expected.concat());
    }
}

#[test]
fn int8_products_accumulate_exactly_where_f32_would_round() {
    const HALF: usize = 2001;
    for queue in queues() {
        // The terms are odd. Their partial sums rise to 2²⁵ and then cancel, leaving only the last term, 1·3.
        let a = queue.tensor([1, 2 * HALF + 1], &[vec![255u8; 2 * HALF], vec![3]].concat());
        let b = queue
            .tensor([1, 2 * HALF + 1], &[vec![126i8; HALF], vec![-128; HALF], vec![2]].concat());
        assert_on_each_path(&queue, ops::linear(&a, &b).zero_points(2, -1), [1, 1], [3.]);
    }
}

#[test]
fn a_quantised_product_gives_floats_or_bytes_with_fresh_scales() -> Result<()> {
    for queue in hosts() {
        let (a, a_scales) =
            (queue.tensor([2, 2], &[1i8, 2, -3, 4]), queue.floats([2, 1], &[2., 0.5]));
        let (weight, scales) = (queue.tensor([2, 2], &[5i8, 1, 10, 0]), queue.vector(&[4f32, 3.]));
        let (bias, residual) =
            (queue.vector(&[13.5f32, -1.]), queue.floats([2, 2], &[40.5, 0., 0., 2.]));
        let product = ops::dynamic_quant_matmul(&a, &a_scales, &weight, &scales)
            .bias(&bias)
            .then(Post::add(&residual));
        let (levels, scales): (Tensor<i8>, Tensor<f32>) = product.run_as(&queue)?;
        assert_eq!(queue.eval(product), [254., 5., 63.5, -3.5]);
        assert_eq!(
            (queue.read(&levels), queue.read(&scales)),
            (vec![127, 2, 127, -7], vec![2., 0.5])
        );
    }
    Ok(())
}

#[test]
fn sparse_weights_of_every_block_shape_give_the_dense_product() -> Result<()> {
    const SHAPE: [usize; 2] = [32, 48];
    for queue in hosts() {
        let x = queue.counting([2, 48]);
        for block in [Block::B4x1, Block::B16x1, Block::B1x16, Block::B16x16] {
            let [rows, cols] = block.shape();
            let weight = |n: usize, k: usize| match (n / rows + k / cols) % 3 {
                0 => (1 + n + 2 * k) as f32,
                _ => 0.0,
            };
            let dense: Vec<_> = (0..32 * 48).map(|index| weight(index / 48, index % 48)).collect();
            let weights = SparseWeights::from_dense(&queue, SHAPE, block, &dense)?;
            assert_eq!((weights.shape(), weights.blocks()), (SHAPE, 32 * 48 / (3 * rows * cols)));
            let sum =
                |token, n| (0..48).map(|k| (48 * token + k) as f32 * weight(n, k)).sum::<f32>();
            let expected: Vec<_> = (0..64).map(|index| sum(index / 32, index % 32)).collect();
            assert_eq!(queue.eval(ops::sparse_matmul(&x, &weights)), expected, "{block:?}");
        }
    }
    Ok(())
}

/// The first block row is empty, and the second has fewer columns than one tensor-core instruction consumes.
#[test]
fn a_nan_is_not_multiplied_by_the_padding_of_a_short_block_row() -> Result<()> {
    for queue in queues() {
        let values = [[bf16::ONE; 16], [bf16::NEG_ONE; 16]].concat();
        let weights = SparseWeights::from_blocks(
            &queue,
            [32, 4],
            Block::B16x1,
            &[0, 0, 2],
            &[1, 3],
            &values,
        )?;
        let x = Tensor::from_slice(&queue, [1, 4], &[NAN, 7., NAN, 2.].map(bf16::from_f32))?;
        assert_on_each_path(
            &queue,
            ops::sparse_matmul(&x, &weights),
            [1, 32],
            [[0.; 16], [5.; 16]].concat(),
        );
    }
    Ok(())
}

#[test]
fn a_nan_is_not_multiplied_by_a_block_that_is_not_stored() -> Result<()> {
    for queue in queues() {
        let values = [1f32, 2., 3., 4., 1., 0., 0., -1.];
        let weights =
            SparseWeights::from_blocks(&queue, [8, 3], Block::B4x1, &[0, 0, 2], &[0, 2], &values)?;
        let x = queue.floats([1, 3], &[1., NAN, 10.]);
        let expected = [0., 0., 0., 0., 11., 2., 3., -6.];
        assert_on_each_path(&queue, ops::sparse_matmul(&x, &weights), [1, 8], expected);
    }
    Ok(())
}

#[test]
fn an_integer_bias_comes_before_the_scales_and_a_float_one_after() -> Result<()> {
    for queue in hosts() {
        let weights = SparseWeights::from_dense(&queue, [4, 1], Block::B4x1, &[1i8, -2, 3, 0])?;
        let (x, scales) = (queue.vector(&[200u8]), queue.vector(&[0.5f32, 1., 2., 4.]));
        let (integers, floats) = (queue.full([4], 6i32), queue.full([4], 6f32));
        let product = ops::sparse_matmul(&x, &weights).zero_point(190).scales(&scales);
        assert_eq!(queue.eval_as::<f32>(product.clone().bias(&integers)), [8., -14., 72., 24.]);
        assert_eq!(queue.eval_as::<f32>(product.bias(&floats)), [11., -14., 66., 6.]);
    }
    Ok(())
}

#[test]
fn layernormalized_spmm_normalises_the_product_with_its_residual() -> Result<()> {
    for queue in queues() {
        let weights = SparseWeights::from_dense(&queue, [4, 1], Block::B4x1, &[1f32, 2., 3., 4.])?;
        let (x, residual) = (queue.floats([1, 1], &[2.]), queue.vector(&[9f32, 5., 11., -5.]));
        let norm = ops::layernormalized_spmm(ops::sparse_matmul(&x, &weights), &residual);
        let expected = [0.2, -0.2, 1.4, -1.4];
        assert_close(queue.eval(norm.clone().epsilon(0.0)), expected);
        assert_on_each_path(&queue, norm.epsilon(75.0), [1, 4], expected.map(|x| x / 2.));
    }
    Ok(())
}
