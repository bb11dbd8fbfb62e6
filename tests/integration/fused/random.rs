//! Seeded random programs, compared with the same steps taken by faer.

use manymat_testkit::fused::{table, trial};
use manymat_testkit::table::Depth;

use crate::common::queues;

#[test]
fn random_programs_match_faer() {
    for queue in queues() {
        let cases = table::all(queue.device(), Depth::Everyday).unwrap();
        assert!(!cases.is_empty());
        for (case, route) in cases {
            if let Err(failure) = trial(&queue, &case, route) {
                panic!("{failure}\nby {route:?}\n{case:?}");
            }
        }
    }
}
