//! Solves Poisson's equation in the unit cube by spectral elements and conjugate gradients, with no global matrix.
//!
//! One program gathers each element's nodes, applies its Laplacian by sum factorisation, and scatters the result. Two
//! more do the vector updates and dot products, with each node as an item. The equation is −Δu = 3π²·u* with
//! u* = sin πx·sin πy·sin πz and u = 0 on the boundary, so its solution is u*.

mod common;

use std::error::Error;
use std::f64::consts::PI;

use itertools::iproduct;
use manymat::fused::{Array, Builder, IndexArray, Indices, Operands, Program};
use manymat::{Device, Tensor};

/// The elements along each edge of the cube, and the nodes along each edge of an element.
const SIDE: usize = 3;
const P: usize = 5;
const LINE: usize = SIDE * (P - 1) + 1;
const NODES: usize = LINE * LINE * LINE;
const ITERATIONS: usize = 40;
/// The Gauss–Lobatto points and weights on [−1, 1].
const POINTS: [f64; P] = [-1.0, -0.654_653_670_707_977_2, 0.0, 0.654_653_670_707_977_2, 1.0];
const WEIGHTS: [f64; P] = [0.1, 49.0 / 90.0, 32.0 / 45.0, 49.0 / 90.0, 0.1];

/// The derivative of the Lagrange polynomial of point `j`, at point `i`.
fn derivative((i, j): (usize, usize)) -> f64 {
    let gaps = |at: usize| (0..P).filter(move |&k| k != at).map(move |k| POINTS[at] - POINTS[k]);
    match i == j {
        true => gaps(i).map(f64::recip).sum(),
        false => gaps(i).product::<f64>() / gaps(j).product::<f64>() / (POINTS[i] - POINTS[j]),
    }
}

/// A program that assembles `result` from what `element` makes of each element's part of `u`.
fn assembled(
    element: impl for<'b> Fn(&'b Builder<f64>, Array<'b>, Array<'b>) -> Array<'b>,
) -> manymat::Result<Program<f64>> {
    let builder = Builder::new();
    let nodes: IndexArray<'_> = builder.indices("nodes", [P, P, P], NODES);
    let weights = builder.einsum("i,j,k->ijk", &[builder.constant_array([P], &WEIGHTS); 3]);
    let u = builder.shared_array("u", [NODES]).gather(nodes);
    builder.scatter_add("result", nodes, element(&builder, weights, u));
    builder.build()
}

fn laplacian<'b>(builder: &'b Builder<f64>, weights: Array<'b>, u: Array<'b>) -> Array<'b> {
    let d = builder.constant_array([P, P], &Vec::from_iter(iproduct!(0..P, 0..P).map(derivative)));
    let [x, y, z] = ["ai,ijk->ajk", "aj,ijk->iak", "ak,ijk->ija"]
        .map(|along| builder.einsum(along, &[d.t(), weights * builder.einsum(along, &[d, u])]));
    (x + y + z) / (2 * SIDE) as f64
}

/// Computes r·r, p·Ap, r·Ap and Ap·Ap. Nodes on the boundary have a mask of zero.
fn dot_products() -> manymat::Result<Program<f64>> {
    let builder = Builder::new();
    let [r, p, ap, mask] = ["r", "p", "ap", "mask"].map(|name| builder.input_array(name, []));
    let (r, ap) = (mask * r, mask * ap);
    builder.batch_sum("dots", builder.stack(&[r * r, p * ap, r * ap, ap * ap], 0));
    builder.build()
}

/// One step of conjugate gradients. The new r·r follows from the four dot products, so they are the only reduction.
fn update() -> manymat::Result<Program<f64>> {
    let builder = Builder::new();
    let [x, r, p] = ["x", "r", "p"].map(|name| builder.state_array(name, []));
    let [ap, mask] = ["ap", "mask"].map(|name| builder.input_array(name, []));
    let dots = builder.shared_array("dots", [4]);
    let alpha = dots.at(0).equal(0.0).select(0.0, dots.at(0) / dots.at(1));
    let next = dots.at(0) - 2.0 * alpha * dots.at(2) + alpha * alpha * dots.at(3);
    let beta = dots.at(0).equal(0.0).select(0.0, next / dots.at(0));
    let r = mask * (r - alpha * ap);
    builder.update("x", x + alpha * p);
    builder.update("r", r);
    builder.update("p", r + beta * p);
    builder.build()
}

fn main() -> Result<(), Box<dyn Error>> {
    let queue = Device::best_for::<f64>()?.queue()?;
    let cube = |len| iproduct!(0..len, 0..len, 0..len);
    let numbers = iproduct!(cube(SIDE), cube(P)).map(|((a, b, c), (i, j, k))| {
        [(a, i), (b, j), (c, k)]
            .into_iter()
            .fold(0, |node, (element, point)| node * LINE + element * (P - 1) + point)
    });
    let nodes = Indices::new(&queue, [SIDE.pow(3), P, P, P], &Vec::from_iter(numbers), NODES)?;
    let sine = |node: usize| {
        (PI * ((node / (P - 1)) as f64 + (POINTS[node % (P - 1)] + 1.0) / 2.0) / SIDE as f64).sin()
    };
    let exact = Vec::from_iter(cube(LINE).map(|(i, j, k)| sine(i) * sine(j) * sine(k)));
    let inside = cube(LINE)
        .map(|(i, j, k)| f64::from([i, j, k].iter().all(|at| (1..LINE - 1).contains(at))));
    let mask = Tensor::from_slice(&queue, [NODES], &Vec::from_iter(inside))?;

    let vector = || Tensor::<f64>::zeros(&queue, [NODES]);
    let (mut x, mut r, mut p, mut ap) = (vector()?, vector()?, vector()?, vector()?);
    let mut dots = Tensor::<f64>::zeros(&queue, [4])?;
    let apply = |program: &Program<f64>, u: &Tensor<f64>, result: &mut Tensor<f64>| {
        let given = Operands::new().indices("nodes", &nodes).input_tensor("u", u);
        program.run(&queue, &mut given.output_tensor("result", result)).map(drop)
    };
    let load = assembled(|_, weights, u| 3.0 * PI * PI / (2 * SIDE).pow(3) as f64 * weights * u)?;
    apply(&load, &Tensor::from_slice(&queue, [NODES], &exact)?, &mut r)?;

    // Nothing in this loop waits for the device. Its first pass finds all dot products zero, and sets p to r.
    let (operator, dot_products, update) = (assembled(laplacian)?, dot_products()?, update()?);
    for _ in 0..ITERATIONS {
        let given = Operands::new()
            .input_tensor("ap", &ap)
            .input_tensor("mask", &mask)
            .input_tensor("dots", &dots);
        let mut given =
            given.output_tensor("x", &mut x).output_tensor("r", &mut r).output_tensor("p", &mut p);
        drop(update.run(&queue, &mut given)?);
        apply(&operator, &p, &mut ap)?;
        let given = Operands::new()
            .input_tensor("ap", &ap)
            .input_tensor("mask", &mask)
            .input_tensor("r", &r);
        drop(
            dot_products
                .run(&queue, &mut given.input_tensor("p", &p).output_tensor("dots", &mut dots))?,
        );
    }

    println!("{NODES} nodes in {} elements on {}", SIDE.pow(3), queue.device());
    let errors = x.to_vec(&queue)?.into_iter().zip(exact).map(|(found, exact)| found - exact);
    common::require_small("the error of the solution", errors, 1e-5)
}
