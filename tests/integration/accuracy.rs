//! Runs the table of `manymat check` for the products, solvers and operators.
//!
//! Its fused programs run in `fused::random`, and its ragged batches in `ragged`.

use manymat::{Device, DeviceKind, Path, Queue};
use manymat_testkit::operators::{self, Family};
use manymat_testkit::table::{self, CaseSet, Depth};
use manymat_testkit::{Route, solvers, trial};

use crate::common::{announce, is_host, queues};

/// Compiling takes nearly all of the time, and the brief table has far fewer kernels.
fn depth() -> Depth {
    if std::env::var_os("MANYMAT_TEST_BRIEFLY").is_some() { Depth::Brief } else { Depth::Everyday }
}

/// The brief run takes every other set of cases on an OpenCL CPU, whose compiler needs about a second for each.
fn sample<T>(device: &Device, all: Vec<T>) -> impl Iterator<Item = T> {
    let is_slow = device.info().kind == DeviceKind::Cpu && !is_host(device);
    all.into_iter().step_by(if is_slow && depth() == Depth::Brief { 2 } else { 1 })
}

fn passes(what: &str, sets_for: impl Fn(&Device) -> Vec<CaseSet>) {
    passes_with(queues(), what, sets_for);
}

fn passes_with(
    queues: impl Iterator<Item = Queue>,
    what: &str,
    sets_for: impl Fn(&Device) -> Vec<CaseSet>,
) {
    for queue in queues {
        let (device, mut cases) = (queue.device(), 0);
        for set in sample(device, sets_for(device)) {
            let route = set.route;
            for case in &set.cases {
                if let Err(failure) = trial(&queue, case, route) {
                    panic!("{failure}\non {device} by {route:?}\n{case:#?}");
                }
                cases += 1;
            }
        }
        if cases == 0 && !is_host(device) {
            announce(&format!("not covered on {device}, which lacks it: {what}"));
        }
    }
}

fn passes_on(path: Path) {
    passes(&format!("the {path} path"), |device| table::on_path(device, path, depth()));
}

#[test]
fn generic_path() {
    passes("the generic path", |device| table::generic(device, depth()));
}

#[test]
fn item_path() {
    passes_on(Path::Item);
}

#[test]
fn packed_path() {
    passes_on(Path::Packed);
}

#[test]
fn subgroup_path() {
    passes_on(Path::Subgroup);
}

#[test]
fn register_tiled_path() {
    passes_on(Path::RegisterTiled);
}

#[test]
fn aligned_large_path() {
    passes_on(Path::AlignedLarge);
}

#[test]
fn tensor_path() {
    passes_on(Path::Tensor);
}

#[test]
fn split_k_path() {
    passes("the split-k path", |device| table::split(device, depth()));
}

#[test]
fn size_classes_on_each_path() {
    passes("size classes", |device| table::size_classes(device, depth()));
}

#[test]
fn host_products() {
    let hosts = queues().filter(|queue| is_host(queue.device()));
    passes_with(hosts, "the host's products", |device| table::on_host(device, depth()));
}

#[test]
fn housekeeping() {
    passes("housekeeping", |device| table::housekeeping(device, depth()));
}

fn solvers_pass(what: &str, cases_for: impl Fn(&Device) -> Vec<(solvers::Case, Route)>) {
    for queue in queues() {
        let (device, cases) = (queue.device(), cases_for(queue.device()));
        if cases.is_empty() && !is_host(device) {
            announce(&format!("not covered on {device}, which lacks it: {what}"));
        }
        for (case, route) in sample(device, cases) {
            if let Err(failure) = solvers::trial(&queue, &case, route) {
                panic!("{failure}\non {device} by {route:?}\n{case:#?}");
            }
        }
    }
}

#[test]
fn generic_solvers() {
    solvers_pass("generic solvers", |device| {
        // These kernels take longest to compile, so they are sampled once more.
        let generic = sample(device, solvers::table::generic(device, depth()));
        generic.chain(solvers::table::on_host(device, depth())).collect()
    });
}

#[test]
fn solvers_that_are_formulas() {
    solvers_pass("formulas", |device| solvers::table::formulas(device, depth()));
}

#[test]
fn specialized_solvers() {
    for path in solvers::table::PATHS {
        let cases = |device: &Device| solvers::table::on_path(device, path, depth()).unwrap();
        solvers_pass(&format!("solvers on the {path} path"), cases);
    }
}

#[test]
fn solvers_with_sizes_as_arguments() {
    solvers_pass("solvers of a size class", |device| solvers::table::size_classes(device, depth()));
    // The brief table has none of these, because simulators would take too long.
    solvers_pass("large solvers", |device| solvers::table::large(device, Depth::Everyday));
}

fn operators_pass(family: Family) {
    for queue in queues() {
        let (device, mut complaints) = (queue.device(), Vec::new());
        let mut unreached = operators::table::paths(device, family);
        for (case, route) in operators::table::of_family(device, family, depth()) {
            let outcome = operators::trial(&queue, &case, route);
            complaints.extend(outcome.complaint(&case, route));
            unreached.retain(|&path| {
                outcome.implementation.as_ref().is_none_or(|taken| taken.path() != path)
            });
        }
        assert!(complaints.is_empty(), "on {device}:\n{}", complaints.join("\n"));
        assert!(unreached.is_empty() || is_host(device), "on {device}, no case took {unreached:?}");
    }
}

#[test]
fn elementwise_operators() {
    operators_pass(Family::Elementwise);
}

#[test]
fn row_operators() {
    operators_pass(Family::Rows);
}

#[test]
fn norms() {
    operators_pass(Family::Norms);
}

#[test]
fn indexing_operators() {
    operators_pass(Family::Indexing);
}

#[test]
fn dense_products() {
    operators_pass(Family::Products);
}

#[test]
fn sparse_products() {
    operators_pass(Family::Sparse);
}

#[test]
fn attention() {
    operators_pass(Family::Attention);
}
