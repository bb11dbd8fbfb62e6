use manymat::ops::Operator;
use manymat::ops::kind::Kind;
use manymat::{Buffer, Element, Float, Queue, Tensor};

use crate::common::{self, is_host, reference};

/// A queue for the reference, and one on each device under test.
pub fn queues() -> impl Iterator<Item = Queue> {
    std::iter::once_with(|| {
        println!("on the reference");
        reference()
    })
    .chain(common::queues())
}

/// Those of them that compile no kernels.
pub fn hosts() -> impl Iterator<Item = Queue> {
    queues().filter(|queue| is_host(queue.device()))
}

pub const NAN: f32 = f32::NAN;
pub const INF: f32 = f32::INFINITY;

/// Shorthands for creating tensors and reading results.
pub trait Shorthand {
    fn queue(&self) -> &Queue;

    fn tensor<T: Element>(&self, shape: impl AsRef<[usize]>, values: &[T]) -> Tensor<T> {
        Tensor::from_slice(self.queue(), shape, values).unwrap()
    }

    fn floats(&self, shape: impl AsRef<[usize]>, values: &[f32]) -> Tensor<f32> {
        self.tensor(shape, values)
    }

    fn vector<T: Element>(&self, values: &[T]) -> Tensor<T> {
        self.tensor([values.len()], values)
    }

    fn full<T: Element>(&self, shape: impl AsRef<[usize]>, value: T) -> Tensor<T> {
        self.tensor(&shape, &vec![value; shape.as_ref().iter().product()])
    }

    fn zeros(&self, shape: impl AsRef<[usize]>) -> Tensor<f32> {
        self.full(shape, 0.0)
    }

    /// 0, 1, 2 and so on, in row-major order.
    fn counting(&self, shape: impl AsRef<[usize]>) -> Tensor<f32> {
        let len = shape.as_ref().iter().product();
        self.floats(shape, &(0..len).map(|index: usize| index as f32).collect::<Vec<_>>())
    }

    #[track_caller]
    fn read<T: Element>(&self, tensor: &Tensor<T>) -> Vec<T> {
        tensor.to_vec(self.queue()).unwrap()
    }

    /// Runs `operator` with its default output type, and downloads the result.
    #[track_caller]
    fn eval<T: Element>(&self, operator: Operator<'_, impl Kind, Tensor<T>>) -> Vec<T> {
        self.eval_as(operator)
    }

    #[track_caller]
    fn eval_as<T: Element>(&self, operator: Operator<'_, impl Kind, impl Sized>) -> Vec<T> {
        self.read(&operator.run_as(self.queue()).unwrap())
    }
}

impl Shorthand for Queue {
    fn queue(&self) -> &Queue {
        self
    }
}

/// Asserts equality up to the rounding error of `T`. NaNs and infinities must be in the same places.
#[track_caller]
pub fn assert_close<T: Float>(found: impl AsRef<[T]>, expected: impl AsRef<[T]>) {
    let tolerance = if size_of::<T>() == 8 { 1e-13 } else { 1e-5 };
    let (found, expected) = (found.as_ref(), expected.as_ref());
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        let (a, b) = (found.to_c64().re, expected.to_c64().re);
        let is_near = b.is_finite() && (a - b).abs() <= tolerance * b.abs().max(1.0);
        assert!(is_near || a == b || a.is_nan() && b.is_nan(), "element {index} is {a}, not {b}");
    }
}

/// A buffer whose bytes read as NaN in every float type.
pub fn poison(queue: &Queue, bytes: usize) -> Buffer<u8> {
    Buffer::from_slice(queue, &vec![0xFF; bytes]).unwrap()
}

/// Checks `operator` on each path that it lists, with an output and a workspace full of NaN.
#[track_caller]
pub fn assert_on_each_path(
    queue: &Queue,
    operator: Operator<'_, impl Kind, impl Sized>,
    shape: impl AsRef<[usize]>,
    expected: impl AsRef<[f32]>,
) {
    let description = operator.describe(&mut queue.zeros(&shape)).without_workspace();
    let implementations = description.implementations(queue).unwrap();
    let is_listed = |path: &&_| implementations.iter().any(|listed| listed.path() == **path);
    assert!(!implementations.is_empty());
    for &path in manymat::Path::ALL.iter().filter(is_listed) {
        println!("by the {path} path");
        let plan = description.clone().path(path).plan(queue).unwrap();
        let (mut out, mut workspace) =
            (queue.full(&shape, NAN), poison(queue, plan.workspace_bytes()));
        plan.run_with(queue, &operator, &mut out, &mut workspace).unwrap();
        assert_close(queue.read(&out), &expected);
    }
}
