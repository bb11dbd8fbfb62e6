//! Seeded random programs of arrays, with their derivatives. Every path must agree with the reference, and the
//! reference's derivatives must agree with its central differences.

use fastrand::Rng;
use itertools::Itertools;
use manymat::fused::{Array, Builder, Index, Operands, Program};
use manymat::lapack::Status;
use manymat::{Backend, Diag, Field, Float, Queue, Tensor, Uplo, c64};

use crate::common::{is_host, queues, reference};

const COUNT: usize = 5;
const STEPS: usize = 3;
const KINDS_OF_STEP: usize = 15;
const DIFFERENCE: f64 = 1e-6;

/// A smooth function of two n×n matrices whose elements are at most one. So are those of its result.
fn step<'b, T: Field>(
    builder: &'b Builder<T>,
    which: usize,
    x: Array<'b>,
    y: Array<'b>,
) -> Array<'b> {
    let (n, backwards) = (x.shape()[0], Index::Slice { start: None, end: None, step: -1 });
    let (size, eye) = (n as f64, builder.eye(n));
    let regular = (x / (2.0 * size) + eye).at(backwards);
    let positive = x.gram() / size + eye;
    let result = match which {
        0 => {
            builder.concatenate(&[x.at(1..), y.at(..1)], 0).with((.., 0), x.diagonal(0)) + y.tril(0)
        }
        1 => builder.einsum("aij,jk,al,l->ik", &[builder.stack(&[x, y], 0), y, x.at(..2), y.at(0)]),
        2 => x.sum_along([0]) * y.norm_along([1]) + x.reshape([n * n]).at(1..=n as isize).diag(0),
        3 => x.sin() * (y / 2.0).tanh() + (x + 3.0).pow(y) + (x / 2.0).asin(),
        4 => x.re().greater(0.0).select(x.sqrt(), x * y) + x.re().max_along([0]).minimum(y.re()),
        5 => regular.solve(y) + regular.inv() * regular.det(),
        6 => positive.cholesky().solve(y) + positive.cholesky().l() * regular.slogdet().1,
        7 => positive.solve_triangular(Uplo::Upper, Diag::NonUnit, x),
        8 => regular.qr().q.matmul(y) + regular.qr().r,
        9 => builder.concatenate(&[regular, y], 0).lstsq(builder.concatenate(&[y, x], 0), None),
        10 => (positive.eigh().vectors * positive.eigh().values.ln())
            .matmul(positive.eigh().vectors.adjoint()),
        11 => regular.svd().u.matmul(regular.svd().vh) * regular.svd().values.sum(),
        12 => builder.fori_loop(0..2, x, |i, x| (y.matmul(x) / size + x.at(i) / 2.0).cos() / 2.0),
        13 => builder.scan(y.at(0), x, |sum, row| (sum * row / 2.0 + row, sum)).1,
        _ => builder.jacfwd(|row| y.matmul(row * row) * row, x.at(0)),
    };
    result / (1.0 + result.norm())
}

/// Its outputs are the value, and the derivative in one direction by forward mode and by reverse mode.
fn program<T: Field + Float>(number: usize, n: usize) -> Program<T> {
    let builder = Builder::<T>::new();
    let [x, y, direction] = ["x", "y", "direction"].map(|name| builder.input_array(name, [n, n]));
    let mut kinds = Vec::from_iter(0..KINDS_OF_STEP);
    Rng::with_seed((number * STEPS / KINDS_OF_STEP) as u64).shuffle(&mut kinds);
    let kinds = &kinds[number * STEPS % KINDS_OF_STEP..][..STEPS];
    let function =
        |x| (kinds.iter().fold(x, |x, &which| step(&builder, which, x, y)) * y).sum().re();
    let (value, forward) = builder.jvp(function, x, direction);
    let reverse = (builder.grad(function, x) * direction).sum().re();
    builder.output("results", builder.stack(&[value, forward, reverse], 0).promoted());
    builder.build().unwrap()
}

/// The results of each of the host's implementations. A device compiles slowly, so it runs only the path whose `turn` it is.
fn results<T: Field + Float>(
    queue: &Queue,
    program: &Program<T>,
    [n, turn]: [usize; 2],
    inputs: &[Vec<c64>; 3],
) -> Vec<Vec<c64>> {
    let [x, y, direction] = inputs.each_ref().map(|values| {
        Tensor::from_slice(
            queue,
            [COUNT, n, n],
            &Vec::from_iter(values.iter().map(|&z| T::from_c64(z))),
        )
        .unwrap()
    });
    let run = |index: usize| {
        let mut output = Tensor::<T>::zeros(queue, [COUNT, 3]).unwrap();
        let given = Operands::new()
            .input_tensor("x", &x)
            .input_tensor("y", &y)
            .input_tensor("direction", &direction);
        let mut operands = given.output_tensor("results", &mut output);
        let description = program.describe(&operands);
        let listed = description.implementations(queue).unwrap();
        let paths = listed.iter().map(|it| it.path()).unique().collect_vec();
        let chosen = match queue.device().info().backend {
            Backend::Cuda | Backend::OpenCl => {
                (index == 0).then(|| description.path(paths[turn % paths.len()]))
            }
            _ => (index < listed.len()).then(|| description.implementation(index)),
        };
        let mut status = Status::new(queue, COUNT).unwrap();
        chosen?.plan(queue).unwrap().run(queue, &mut operands, &mut status).unwrap();
        status.check(queue).unwrap();
        Some(output.to_vec(queue).unwrap().into_iter().map(T::to_c64).collect())
    };
    (0..).map_while(run).collect()
}

fn check<T: Field + Float>(queue: &Queue, number: usize) {
    let (n, mut rng) = ([3, 2, 6][number % 3], Rng::with_seed(number as u64));
    let mut random = |_| T::from_c64(c64::new(rng.f64() - 0.5, rng.f64() - 0.5)).to_c64();
    let inputs = [(); 3].map(|()| Vec::from_iter((0..COUNT * n * n).map(&mut random)));
    let program = program::<T>(number, n);
    let at = |shift: f64| {
        let x =
            inputs[0].iter().zip(&inputs[2]).map(|(x, direction)| x + shift * direction).collect();
        results(&reference(), &program, [n, number], &[x, inputs[1].clone(), inputs[2].clone()])
            .remove(0)
    };
    let [wanted, after, before] = [0.0, DIFFERENCE, -DIFFERENCE].map(at);
    for item in (0..3 * COUNT).step_by(3) {
        let slope = (after[item] - before[item]) / (2.0 * DIFFERENCE);
        for found in &wanted[item + 1..item + 3] {
            assert!(
                (found - slope).norm() < 1e-7,
                "program {number} has the derivative {found}, not {slope}"
            );
        }
    }
    for found in results(queue, &program, [n, number], &inputs) {
        // Derivatives of eigenvectors and singular vectors keep only half of the digits.
        for (nth, (found, wanted)) in found.into_iter().zip(&wanted).enumerate() {
            let bound = if nth % 3 == 0 { 1e-13 } else { 1e-7 };
            assert!((found - wanted).norm() < bound, "program {number} has {found}, not {wanted}");
        }
    }
}

#[test]
fn random_programs_and_their_derivatives_match_the_reference() {
    for queue in queues().filter(|queue| queue.device().supports(manymat::DType::F64)) {
        // The first five programs have every kind of step. Only the host compiles nothing.
        for number in 0..if is_host(queue.device()) { 60 } else { 5 } {
            if number % 2 == 0 {
                check::<f64>(&queue, number)
            } else {
                check::<c64>(&queue, number)
            }
        }
    }
}
