//! The ragged solvers, with each item compared with the reference of the uniform routine.

use manymat_testkit::ragged::table;

use super::products::passes;

#[test]
fn results_pivots_and_statuses_match_the_reference() {
    passes(table::solvers_on_dominant_matrices);
}
