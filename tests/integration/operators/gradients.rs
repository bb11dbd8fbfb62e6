//! Compares the backward operators with central differences of the forward ones, computed by the reference.

use manymat::ops::{self, Causal, Operator, Pairing, Post};
use manymat::{Float, Queue, Result, Tensor};

use super::support::{NAN, Shorthand, assert_close, hosts, queues};
use crate::common::reference;

/// A function of `N` tensors and its gradients, for any device and type.
trait Differentiable<const N: usize> {
    /// The shapes of the inputs and of the result.
    fn shapes(&self) -> ([&'static [usize]; N], &'static [usize]);

    fn forward(&self, queue: &Queue, inputs: &[Tensor<f64>; N]) -> Vec<f64>;

    fn backward<T: Float>(
        &self,
        queue: &Queue,
        inputs: &[Tensor<T>; N],
        dy: &Tensor<T>,
    ) -> Result<[Tensor<T>; N]>;
}

fn check<const N: usize>(function: impl Differentiable<N>) {
    check_on(queues(), function);
}

/// Checks the gradients of Σ result·dy: closely in f64 on the reference and the host, and in f32 on these `queues`.
fn check_on<const N: usize>(queues: impl Iterator<Item = Queue>, function: impl Differentiable<N>) {
    const STEP: f64 = 1e-5;
    let (reference, (shapes, result_shape)) = (reference(), function.shapes());
    let mut rng = fastrand::Rng::with_seed(1);
    let mut random = |shape: &[usize]| -> Vec<f64> {
        (0..shape.iter().product::<usize>()).map(|_| f64::from(2.0 * rng.f32() - 1.0)).collect()
    };
    let (inputs, dy) = (shapes.map(&mut random), random(result_shape));
    let loss = |input: usize, element: usize, shift: f64| -> f64 {
        let mut inputs = inputs.clone();
        inputs[input][element] += shift;
        let tensors = std::array::from_fn(|index| reference.tensor(shapes[index], &inputs[index]));
        function.forward(&reference, &tensors).iter().zip(&dy).map(|(y, dy)| y * dy).sum()
    };
    let elements = (0..N).flat_map(|input| (0..inputs[input].len()).map(move |at| (input, at)));
    let slopes: Vec<_> = elements
        .map(|(input, at)| (loss(input, at, STEP) - loss(input, at, -STEP)) / (2.0 * STEP))
        .collect();

    let compare = |found: Vec<f64>, tolerance: f64| {
        assert_eq!(found.len(), slopes.len());
        for (index, (found, slope)) in found.iter().zip(&slopes).enumerate() {
            assert!((found - slope).abs() < tolerance, "gradient {index} is {found}, not {slope}");
        }
    };
    for queue in hosts() {
        compare(gradients::<f64, N>(&queue, &function, &inputs, &dy), 1e-8);
    }
    for queue in queues {
        compare(gradients::<f32, N>(&queue, &function, &inputs, &dy), 2e-5);
    }
}

/// The gradients with respect to all inputs, concatenated.
fn gradients<T: Float, const N: usize>(
    queue: &Queue,
    function: &impl Differentiable<N>,
    inputs: &[Vec<f64>; N],
    dy: &[f64],
) -> Vec<f64> {
    let (shapes, result_shape) = function.shapes();
    let narrow = |shape: &[usize], values: &[f64]| {
        queue.tensor(shape, &values.iter().map(|&x| T::from_c64(x.into())).collect::<Vec<_>>())
    };
    let inputs = std::array::from_fn(|index| narrow(shapes[index], &inputs[index]));
    let gradients = function.backward(queue, &inputs, &narrow(result_shape, dy)).unwrap();
    gradients.iter().flat_map(|gradient| queue.read(gradient)).map(|x| x.to_c64().re).collect()
}

const ROWS: &[usize] = &[2, 5, 5];

#[derive(Clone, Copy)]
struct Softmax {
    is_log: bool,
    axis: isize,
}

impl Softmax {
    const SCALE: f64 = 1.5;

    fn of<T: Float>(self, x: &Tensor<T>) -> Operator<'_, ops::kind::Softmax, Tensor<T>> {
        let softmax = if self.is_log { ops::log_softmax } else { ops::softmax };
        softmax(x, self.axis).scale(Self::SCALE)
    }
}

impl Differentiable<1> for Softmax {
    fn shapes(&self) -> ([&'static [usize]; 1], &'static [usize]) {
        ([ROWS], ROWS)
    }

    fn forward(&self, queue: &Queue, [x]: &[Tensor<f64>; 1]) -> Vec<f64> {
        queue.eval(self.of(x))
    }

    fn backward<T: Float>(
        &self,
        queue: &Queue,
        [x]: &[Tensor<T>; 1],
        dy: &Tensor<T>,
    ) -> Result<[Tensor<T>; 1]> {
        let y = self.of(x).run(queue)?;
        let backward = if self.is_log { ops::log_softmax_backward } else { ops::softmax_backward };
        Ok([backward(&y, dy, self.axis).scale(Self::SCALE).run(queue)?])
    }
}

#[test]
fn softmax_and_log_softmax() {
    check(Softmax { is_log: false, axis: -1 });
    check(Softmax { is_log: true, axis: 1 });
}

#[derive(Clone, Copy)]
struct Norm {
    is_rms: bool,
    axis: isize,
}

impl Norm {
    fn of<T: Float>(
        self,
        [x, weight, bias, residual]: &[Tensor<T>; 4],
    ) -> Operator<'_, ops::kind::Norm, Tensor<T>> {
        let norm = if self.is_rms { ops::rms_norm } else { ops::layer_norm };
        norm(x, self.axis).epsilon(0.1).weight(weight).bias(bias).residual(residual)
    }
}

impl Differentiable<4> for Norm {
    fn shapes(&self) -> ([&'static [usize]; 4], &'static [usize]) {
        ([ROWS, &[5], &[5], ROWS], ROWS)
    }

    fn forward(&self, queue: &Queue, inputs: &[Tensor<f64>; 4]) -> Vec<f64> {
        queue.eval(self.of(inputs))
    }

    fn backward<T: Float>(
        &self,
        queue: &Queue,
        inputs: &[Tensor<T>; 4],
        dy: &Tensor<T>,
    ) -> Result<[Tensor<T>; 4]> {
        let backward = self.of(inputs).backward(dy);
        let (dx, dweight, dbias) = backward.run(queue)?;
        // The residual's gradient is that of x, here without the optional outputs.
        Ok([dx, dweight, dbias, backward.run_as(queue)?])
    }
}

#[test]
fn layer_norm_and_rms_norm() {
    check(Norm { is_rms: false, axis: 1 });
    check(Norm { is_rms: true, axis: -1 });
}

/// Grouped heads with a bias, causality, key counts, a soft cap and dropout. The backward pass may have the results of
/// the forward one.
struct Attention {
    bias: &'static [usize],
    is_saved: bool,
}

impl Attention {
    fn with<T: Float, R>(
        queue: &Queue,
        [q, k, v, bias]: &[Tensor<T>; 4],
        run: impl FnOnce(Operator<'_, ops::kind::Attention, Tensor<T>>) -> R,
    ) -> R {
        let (counts, seeds) = (queue.vector(&[4, 2]), queue.tensor([2, 2], &[1, 2, 3, 4]));
        let masked =
            ops::mha_dense(q, k, v).mask(bias).key_counts(&counts).causal(Causal::BottomRight);
        run(masked.soft_cap(0.8).dropout(0.2, &seeds))
    }
}

impl Differentiable<4> for Attention {
    fn shapes(&self) -> ([&'static [usize]; 4], &'static [usize]) {
        ([&[2, 4, 3, 2], &[2, 2, 4, 2], &[2, 2, 4, 3], self.bias], &[2, 4, 3, 3])
    }

    fn forward(&self, queue: &Queue, inputs: &[Tensor<f64>; 4]) -> Vec<f64> {
        Self::with(queue, inputs, |attention| queue.eval(attention))
    }

    fn backward<T: Float>(
        &self,
        queue: &Queue,
        inputs: &[Tensor<T>; 4],
        d_out: &Tensor<T>,
    ) -> Result<[Tensor<T>; 4]> {
        Self::with(queue, inputs, |attention| {
            let backward = attention.clone().backward(d_out);
            if !self.is_saved {
                return backward.run_as::<(_, _, _, _)>(queue).map(Into::into);
            }
            let (out, log_sum_exp): (Tensor<T>, Tensor<T>) = attention.run_as(queue)?;
            backward.saved(&out, &log_sum_exp).run_as::<(_, _, _, _)>(queue).map(Into::into)
        })
    }
}

#[test]
fn attention() {
    check(Attention { bias: &[4], is_saved: true });
    for bias in [&[4, 3, 4][..], &[2, 1, 3, 1], &[]] {
        check_on(hosts(), Attention { bias, is_saved: false });
    }
}

/// A linear layer with a bias, and then every post-op that has a gradient.
struct Linear;

impl Linear {
    fn of<T: Float>(
        [x, weight, bias]: &[Tensor<T>; 3],
    ) -> Operator<'_, ops::kind::Matmul, Tensor<T>> {
        let steps =
            [Post::gelu(), Post::swish(1.5), Post::linear(3.0, -0.5), Post::leaky_relu(0.3)];
        let later = [Post::gelu_tanh(), Post::tanh(), Post::exp(), Post::sqrt()];
        steps
            .into_iter()
            .chain(later)
            .fold(ops::linear(x, weight).alpha(0.7).bias(bias), Operator::then)
    }
}

impl Differentiable<3> for Linear {
    fn shapes(&self) -> ([&'static [usize]; 3], &'static [usize]) {
        ([&[2, 3, 4], &[5, 4], &[5]], &[2, 3, 5])
    }

    fn forward(&self, queue: &Queue, inputs: &[Tensor<f64>; 3]) -> Vec<f64> {
        queue.eval(Self::of(inputs))
    }

    fn backward<T: Float>(
        &self,
        queue: &Queue,
        inputs: &[Tensor<T>; 3],
        dy: &Tensor<T>,
    ) -> Result<[Tensor<T>; 3]> {
        Self::of(inputs).backward(dy).run(queue).map(Into::into)
    }
}

#[test]
fn linear() {
    check_on(hosts(), Linear);
}

struct Rope;

impl Differentiable<1> for Rope {
    fn shapes(&self) -> ([&'static [usize]; 1], &'static [usize]) {
        ([&[2, 3, 4]], &[2, 3, 4])
    }

    fn forward(&self, queue: &Queue, [x]: &[Tensor<f64>; 1]) -> Vec<f64> {
        queue.eval(ops::rope(x, Pairing::Halves, 100.0).start(5))
    }

    fn backward<T: Float>(
        &self,
        queue: &Queue,
        _: &[Tensor<T>; 1],
        dy: &Tensor<T>,
    ) -> Result<[Tensor<T>; 1]> {
        Ok([ops::rope(dy, Pairing::Halves, 100.0).start(5).inverse().run(queue)?])
    }
}

#[test]
fn rope() {
    check_on(hosts(), Rope);
}

/// Each team of the kernel then takes several rows, and the last takes fewer.
#[test]
fn a_norm_sums_the_gradients_of_its_weight_and_bias_over_many_rows() -> Result<()> {
    const ROWS: usize = 70_001;
    for queue in queues() {
        let (x, dy) = (queue.floats([2], &[3., 7.]), queue.floats([2], &[1., 2.]));
        let [x, dy] = [&x, &dy].map(|row| row.view().broadcast_to([ROWS, 2]));
        let (_, dweight, dbias) = ops::layer_norm(x?, -1).epsilon(0.0).backward(dy?).run(&queue)?;
        assert_close(queue.read(&dweight), [-1., 2.].map(|term| term * ROWS as f32));
        assert_close(queue.read(&dbias), [1., 2.].map(|term| term * ROWS as f32));
    }
    Ok(())
}

#[test]
fn masked_keys_and_values_get_no_gradient_and_affect_no_other() -> Result<()> {
    for queue in queues() {
        let of = |values: &[f32]| queue.floats([1, 1, values.len(), 1], values);
        let (q, k, v) = (of(&[0.]), of(&[1., NAN, 3., NAN]), of(&[2., 5., 6., NAN]));
        let (keep, count, d_out) = (queue.vector(&[1u8, 0, 1, 1]), queue.vector(&[3]), of(&[1.]));
        let attention = ops::mha_dense(&q, &k, &v).mask(&keep).key_counts(&count);
        let (dq, dk, dv) = attention.backward(&d_out).run(&queue)?;
        assert_close(queue.read(&dq), [2.]);
        assert_close(queue.read(&dk), [0.; 4]);
        assert_close(queue.read(&dv), [0.5, 0., 0.5, 0.]);
    }
    Ok(())
}
