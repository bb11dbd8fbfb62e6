//! Rows whose offsets do not fit 32 bits.

use manymat::ops::{self, Block, Pairing, SparseWeights};
use manymat::{Buffer, Queue, Result, TensorMut, f16};

use super::support::Shorthand;
use crate::common::{announce, host, is_gpu, queues, reference};

const WIDTH: usize = 4;

type RunInto<'a> = &'a dyn Fn(TensorMut<'_, f16>) -> Result<()>;

fn len_for(stride: usize) -> usize {
    2 * stride + 2 * WIDTH
}

/// The results of one operator from each family, on three input and output rows that are `stride` elements apart.
fn results(queue: &Queue, stride: usize) -> Result<Vec<Vec<f16>>> {
    let mut buffer = Buffer::<f16>::zeros(queue, len_for(stride))?;
    let both = TensorMut::from_parts(&mut buffer, 0, [1, 3, 2 * WIDTH], [0, stride as isize, 1])?;
    let (mut x, mut out) = both.split_at(-1, WIDTH)?;
    let values =
        [1., -2., 0., 3., 2., 2., -1., 0., 0., 1., 4., -3., 1., 0., 2., 1.].map(f16::from_f32);
    x.write(queue, &values[..3 * WIDTH])?;
    let (dense, indices) = (queue.tensor([WIDTH; 2], &values), queue.vector(&[2, 0, 1]));
    let sparse = SparseWeights::from_dense(queue, [WIDTH; 2], Block::B4x1, &values)?;

    let operators: [RunInto<'_>; 9] = [
        &|out| ops::add(&x, &x).run_into(queue, out),
        &|out| ops::scatter_add(&x, 1, &indices, 3).run_into(queue, out),
        &|out| ops::gather(&x, 1, &indices).run_into(queue, out),
        &|out| ops::softmax(&x, -1).run_into(queue, out),
        &|out| ops::layer_norm(&x, 1).run_into(queue, out),
        &|out| ops::rope(&x, Pairing::Halves, 1e4).run_into(queue, out),
        &|out| ops::linear(&x, &dense).run_into(queue, out),
        &|out| ops::sparse_matmul(&x, &sparse).run_into(queue, out),
        &|out| ops::mha_dense(&x, &x, &x).run_into(queue, out),
    ];
    let run = |operator: RunInto<'_>| {
        operator(out.view_mut())?;
        out.view().to_vec(queue)
    };
    operators.into_iter().map(run).collect()
}

#[test]
fn offsets_do_not_wrap_at_32_bits() -> Result<()> {
    const FAR: usize = 1 << 31;
    let near = results(&reference(), 2 * WIDTH)?;
    assert_eq!(results(&host(), 1000)?, results(&host(), 2 * WIDTH)?);
    for queue in queues() {
        let info = queue.device().info();
        if !is_gpu(queue.device()) || info.max_allocation < 4 * len_for(FAR) as u64 {
            announce(&format!(
                "not covered on {info}, for want of 16 GiB of GPU memory: operators past 32 bits"
            ));
            continue;
        }
        for (index, (far, near)) in results(&queue, FAR)?.iter().zip(&near).enumerate() {
            let is_close = |(a, b): (&f16, &f16)| (a.to_f32() - b.to_f32()).abs() < 0.01;
            assert!(far.iter().zip(near).all(is_close), "operator {index}: {far:?}, not {near:?}");
        }
    }
    Ok(())
}
