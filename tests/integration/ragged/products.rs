//! The ragged products in the table of `manymat check`.

use manymat::Device;
use manymat_testkit::Route;
use manymat_testkit::ragged::{Case, Layout, bits, table, trial};
use manymat_testkit::table::Depth;

use crate::common::queues;

#[track_caller]
pub fn passes(table: fn(&Device, Depth) -> Vec<(Case, Route)>) {
    for queue in queues() {
        let cases = table(queue.device(), Depth::Everyday);
        assert!(!cases.is_empty());
        for (case, route) in cases {
            if let Err(failure) = trial(&queue, &case, route) {
                panic!("{failure}\nby {route:?}\n{case:?}");
            }
        }
    }
}

#[test]
fn level_3_routines_match_the_reference() {
    passes(table::products);
}

#[test]
fn what_is_multiplied_by_zero_does_not_matter() {
    passes(table::zero_scalars);
}

#[test]
fn an_update_without_terms_leaves_a_hermitian_diagonal_unchanged() {
    passes(table::empty_updates);
}

#[test]
fn indexed_products_match_the_reference() {
    passes(table::indexed_products);
}

#[test]
fn indexed_products_give_the_same_bits_in_another_layout() {
    for queue in queues() {
        for (case, route) in table::indexed_products(queue.device(), Depth::Everyday) {
            let layout = Layout { seed: !case.layout.seed, ..case.layout };
            let moved = Case { layout, ..case.clone() };
            assert_eq!(bits(&queue, &case, route).unwrap(), bits(&queue, &moved, route).unwrap());
        }
    }
}

#[test]
fn a_whole_batch_sums_into_one_matrix() {
    passes(table::long_sums);
}
