//! Lowering against made-up devices, and its CUDA kernels against NVRTC.

use itertools::Itertools;
use manymat_device::Source;

use crate::ops::kind::Kind;
use crate::ops::{self, Block, Causal, Operator, Outputs, Pairing, Post, Reduction, SparseWeights};
use crate::plan::Hardware;
use crate::plan::made_up::{amd, compile_with_nvrtc, gpu, intel, nvidia, phone, sources_of};
use crate::plan::{Family, Implementation, Path, Request};
use crate::problem::ops::Problem;
use crate::{DType, Device, Element, Queue, Tensor, bf16, f16};

fn host() -> Queue {
    Device::open("host").unwrap().queue().unwrap()
}

fn zeros<T: Element>(shape: &[usize]) -> Tensor<T> {
    Tensor::zeros(&host(), shape).unwrap()
}

fn problem<'a, R>(operator: Operator<'_, impl Kind, R>, outputs: impl Outputs<'a>) -> Problem {
    match operator.describe(outputs).described.problem.unwrap() {
        crate::plan::Problem::Operator(problem) => problem,
        other => panic!("{other:?}"),
    }
}

fn attention<T: Element>(queries: usize, keys: usize, depth: usize) -> Problem {
    let (q, k) = (zeros::<T>(&[2, 4, queries, depth]), zeros::<T>(&[2, 2, keys, depth]));
    problem(ops::mha_dense(&q, &k, &k).causal(Causal::BottomRight), &mut zeros::<f32>(&q.shape()))
}

fn attention_backward<T: Element>(positions: usize, depth: usize) -> Problem {
    let x = zeros::<T>(&[2, 2, positions, depth]);
    let [mut dq, mut dk, mut dv] = [(); 3].map(|()| zeros::<T>(&x.shape()));
    problem(ops::mha_dense(&x, &x, &x).backward(&x), (&mut dq, &mut dk, &mut dv))
}

fn linear<T: Element>(rows: usize, side: usize) -> Problem {
    let (x, weight, bias) =
        (zeros::<T>(&[rows, side]), zeros::<T>(&[side, side]), zeros::<f32>(&[side]));
    let mut out = zeros::<bf16>(&[rows, side]);
    problem(ops::linear(&x, &weight).bias(&bias).then(Post::gelu()), &mut out)
}

fn sparse<T: Element>(block: Block) -> Problem {
    let weights = SparseWeights::from_dense(&host(), [64, 64], block, &[T::zeroed(); 64 * 64]);
    let (x, mut y) = (zeros::<T>(&[200, 64]), zeros::<bf16>(&[200, 64]));
    problem(ops::sparse_matmul(&x, &weights.unwrap()), &mut y)
}

fn softmax(width: usize) -> Problem {
    problem(ops::softmax(&zeros::<f32>(&[8, width]), -1), &mut zeros::<f32>(&[8, width]))
}

/// Every kernel, in the type `T`.
fn problems<T: Element>() -> Vec<Problem> {
    let (x, mut y, vector) = (zeros::<T>(&[64, 64]), zeros::<T>(&[64, 64]), zeros::<T>(&[64]));
    let (indices, mut column) = (zeros::<i64>(&[64]), zeros::<f32>(&[64, 1]));
    let (heads, [mut dq, mut dk, mut dv]) =
        (zeros::<T>(&[2, 8, 8]), [(); 3].map(|()| zeros::<T>(&[2, 8, 8])));
    let (mut bytes, quantize) = (zeros::<i8>(&[64, 64]), Post::quantize(DType::I8, 1.0, 0));
    let (terms, long_indices, mut row) =
        (zeros::<T>(&[4096]), zeros::<i32>(&[4096]), zeros::<T>(&[64]));
    let gradients = (&mut dq, &mut dk, &mut dv);
    vec![
        problem(ops::add(&x, &vector).then(Post::swish(1.0)), &mut y),
        problem(ops::eltwise(x.view().transpose(0, 1).unwrap()), &mut y),
        problem(ops::dropout(&x, 0.1, 7), &mut y),
        problem(ops::reduce(&x, 0, Reduction::Max), &mut row),
        problem(ops::argmax(&x, 1), &mut zeros::<i64>(&[64])),
        problem(ops::log_softmax(&x, 1).mask(&vector), &mut y),
        problem(ops::softmax_backward(&x, &x, 1), &mut y),
        problem(ops::layer_norm(&x, 0).weight(&vector).bias(&vector), &mut y),
        problem(ops::group_norm(&zeros::<T>(&[2, 512, 16]), -1, 4), &mut zeros::<T>(&[2, 512, 16])),
        problem(ops::rms_norm(&x, 1).backward(&x), (&mut y, &mut row)),
        problem(ops::dynamic_quant(&x), (&mut bytes, &mut column)),
        problem(ops::gather(&x, 0, &indices).then(quantize), &mut bytes),
        problem(ops::scatter_add(&x, 0, &indices, 64), (&mut y, &mut zeros::<i32>(&[]))),
        problem(ops::scatter_add(&terms, 0, &long_indices, 64), &mut row),
        problem(ops::rope(&x, Pairing::Halves, 1e4), &mut y),
        sparse::<T>(Block::B4x1),
        sparse::<T>(Block::B1x16),
        problem(ops::mha_dense(&heads, &heads, &heads).backward(&heads), gradients),
        linear::<T>(1, 512),
        linear::<T>(200, 256),
        attention::<T>(8, 8, 32),
        attention::<T>(256, 256, 64),
        attention::<T>(1, 4096, 128),
    ]
}

fn sources(problem: &Problem, device: &Hardware, index: usize) -> Vec<Source> {
    sources_of(problem, device, Request { index, ..Request::default() })
}

fn listed(problem: &dyn Family, device: &Hardware, request: Request) -> Vec<Implementation> {
    problem.implementations(device, request).unwrap()
}

#[test]
fn each_path_is_taken_where_it_should_win() {
    let best = |problem: Problem| listed(&problem, &nvidia(90), Request::default())[0].path();
    assert_eq!(best(attention::<bf16>(4, 4, 32)), Path::Packed);
    assert_eq!(best(attention::<bf16>(16, 16, 32)), Path::Tensor);
    assert_eq!(best(attention::<i8>(512, 512, 128)), Path::Tensor);
    assert_eq!(best(attention::<bf16>(512, 512, 257)), Path::RegisterTiled);
    assert_eq!(best(attention::<f32>(512, 512, 64)), Path::RegisterTiled);
    assert_eq!(best(attention::<bf16>(1, 4096, 128)), Path::Decode);
    assert_eq!(best(attention::<f32>(2, 2, 1 << 15)), Path::Composed);
    assert_eq!(best(sparse::<i8>(Block::B16x1)), Path::Tensor);
    assert_eq!(best(sparse::<f32>(Block::B16x16)), Path::Sparse);
    assert_eq!(best(linear::<f32>(1, 512)), Path::Rows);
    assert_eq!(best(linear::<f32>(512, 512)), Path::AlignedLarge);
}

#[test]
fn only_long_attention_is_warp_specialized() {
    let is_specialized = |len| {
        let x = zeros::<bf16>(&[8, len, 128]);
        let attention = problem(ops::mha_dense(&x, &x, &x), &mut zeros::<bf16>(&x.shape()));
        listed(&attention, &nvidia(90), Request::default())[0]
            .to_string()
            .contains("warp-specialised")
    };
    assert!(is_specialized(9000) && !is_specialized(256));
}

#[test]
fn fused_attention_needs_no_workspace() {
    let (problem, device) = (&attention::<f32>(2048, 2048, 8) as &dyn Family, nvidia(90));
    let schedule = problem.choose(&device, Request::default()).unwrap().schedule().unwrap();
    assert_eq!(schedule.workspace.bytes(1), 0);
}

#[test]
fn every_implementation_keeps_within_the_device() {
    let problems = [
        problems::<f64>(),
        vec![softmax(50_257), attention::<i8>(40, 40, 80), linear::<i8>(99, 128)],
        [32, 128, 256].map(|depth| attention::<bf16>(300, 300, depth)).to_vec(),
        vec![attention_backward::<bf16>(300, 256), attention_backward::<f64>(40, 80)],
    ]
    .concat();
    for device in [nvidia(90), amd(), intel(), phone(), gpu(16, 1, None, &[])] {
        for problem in &problems {
            let listed = listed(problem, &device, Request::default()).len();
            assert!(listed > 0, "{problem:?} on {:?}", device.limits);
            let sampled = (0..listed).step_by(listed.div_ceil(4));
            for source in sampled.flat_map(|index| sources(problem, &device, index)) {
                let fits = (1..=device.limits.max_group_size).contains(&source.group_size)
                    && source.local_bytes <= device.limits.local_memory;
                assert!(fits, "{} on {:?}", source.entry, device.limits);
            }
        }
    }
}

#[test]
fn a_growing_sequence_shares_kernels() {
    let kernels = |of: &dyn Fn(usize) -> Problem| {
        (64..1000).step_by(3).flat_map(|len| sources(&of(len), &nvidia(90), 0)).unique().count()
    };
    let (decoding, rows) = (kernels(&|keys| attention::<f32>(1, keys, 8)), kernels(&softmax));
    assert!(decoding <= 8 && rows <= 24, "{decoding} and {rows} kernels for 312 lengths");
}

#[test]
#[ignore = "needs NVRTC on the library path"]
fn nvrtc_compiles_every_operator() {
    let others = [
        attention::<i8>(64, 64, 64),
        attention::<i8>(1, 512, 64),
        attention::<f16>(49, 49, 32),
        attention::<f16>(4096, 4096, 128),
        attention::<bf16>(4096, 4096, 80),
        attention::<bf16>(100, 1000, 81),
        attention_backward::<bf16>(512, 64),
        attention_backward::<f32>(512, 64),
        linear::<i8>(200, 256),
        softmax(50_257),
        // The last vector is incomplete.
        problem(ops::eltwise(&zeros::<f32>(&[1001])), &mut zeros::<f32>(&[1001])),
    ];
    let problems = [problems::<bf16>(), others.to_vec()].concat();
    compile_with_nvrtc(|device| {
        let all = problems.iter().flat_map(|problem| sources(problem, device, 0));
        all.map(|source| (source.entry.to_string(), source)).collect()
    });
}

#[test]
#[ignore = "needs NVRTC on the library path"]
fn nvrtc_compiles_every_sparse_tiling_on_tensor_cores() {
    let blocks = [Block::B16x1, Block::B16x16];
    let problems = [blocks.map(sparse::<bf16>), blocks.map(sparse::<i8>)].concat();
    compile_with_nvrtc(|device| {
        let mut named = Vec::new();
        for problem in &problems {
            let request = Request { path: Some(Path::Tensor), ..Request::default() };
            for (index, tiling) in listed(problem, device, request).iter().enumerate() {
                let last = sources(problem, device, index).pop().unwrap();
                named.push((tiling.to_string(), last));
            }
        }
        named
    });
}
