//! Tests of trsm and `lapack` that the case table of `accuracy` does not cover.

mod composed;
mod edge_cases;
mod least_squares;
mod nonsymmetric;
mod objects;
mod overflow;
mod plans;
mod refusals;
mod singular;
mod status;
mod structured;

use manymat::lapack::Status;
use manymat::{Batch, Element, Order, Queue, Specialize};

use crate::common::queues;

/// Two queues for each device: one uses the generic kernels, and one specialises them for the exact size.
fn generic_and_specialized() -> impl Iterator<Item = Queue> {
    queues().flat_map(|queue| [queue.specializing(Specialize::Always), queue])
}

fn infos(queue: &Queue, status: manymat::Result<Status>) -> Vec<i32> {
    status.unwrap().infos().to_vec(queue).unwrap()
}

/// All 2×2 matrices with elements from 1 to 9 that are singular, one after another.
fn singular_2x2() -> Vec<f32> {
    let all = (0..9i16.pow(4)).map(|code| [1, 9, 81, 729].map(|unit| code / unit % 9 + 1));
    all.filter(|[a, b, c, d]| a * d == b * c).flatten().map(f32::from).collect()
}

fn zeros<T: Element>(queue: &Queue, shape: [usize; 3]) -> Batch<T> {
    Batch::zeros(queue, shape, Order::RowMajor).unwrap()
}

#[track_caller]
fn assert_near(found: &[f32], wanted: &[f32]) {
    let is_near =
        |(found, wanted): (&f32, &f32)| (found - wanted).abs() <= 1e-5 * wanted.abs().max(1.0);
    assert!(
        found.len() == wanted.len() && found.iter().zip(wanted).all(is_near),
        "{found:?} is not {wanted:?}"
    );
}
