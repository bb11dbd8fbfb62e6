//! Tests that need their own process, because they depend on a driver's first use, the environment or memory use.

use std::process::Command;
use std::sync::Barrier;
use std::thread;

use manymat::{Batch, Buffer, Device, Error, Order, Queue, Specialize, blas, survey};
use manymat_testkit::{Case, Route, Routine, trial};

use crate::common::{FIRST_ENVIRONMENT, announce, counting, devices, full, is_gpu, is_host, rows};

/// Holds the name of the device that the child must test.
const IS_CHILD: &str = "MANYMAT_TEST_CHILD";

/// A command that reruns the calling test.
pub fn this_test() -> Command {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--include-ignored", "--exact", thread::current().name().unwrap()]);
    child.envs(FIRST_ENVIRONMENT.iter().cloned());
    child
}

/// Reruns the calling test in a new process for each `wanted` device. In those processes, it calls `test`.
pub fn in_new_process(
    wanted: fn(&Device) -> bool,
    variables: &[(&str, &str)],
    test: impl FnOnce(),
) {
    if let Ok(device) = std::env::var(IS_CHILD) {
        test();
        return assert_eq!(Device::best().unwrap().info().name, device);
    }
    let name = thread::current().name().unwrap().to_owned();
    if !devices().iter().any(wanted) {
        announce(&format!("not covered, for want of a device that suits it: {name}"));
    }
    for device in devices().iter().filter(|device| wanted(device)) {
        let mut child = this_test();
        child.env(IS_CHILD, &device.info().name).env("MANYMAT_DEVICE", &device.info().id);
        child.env("MANYMAT_TUNING_DIR", "");
        let output = child.envs(variables.iter().copied()).output().unwrap();
        let text =
            String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && text.contains("1 passed"), "on {device}:\n{text}");
    }
}

/// Like [`in_new_process`], with an empty disk cache of kernels, whose folder is passed to `test`.
pub fn with_own_cache(wanted: fn(&Device) -> bool, test: impl FnOnce(&str)) {
    const FOLDER: &str = "MANYMAT_CACHE_DIR";
    let cache = tempfile::tempdir().unwrap();
    let variables = [(FOLDER, cache.path().to_str().unwrap())];
    in_new_process(wanted, &variables, || test(&std::env::var(FOLDER).unwrap()));
}

pub fn new_queue() -> Queue {
    Device::best().unwrap().queue().unwrap()
}

fn square_something(queue: &Queue) {
    let (a, mut c) = (counting(queue, [1, 2, 2]), full(queue, [1, 2, 2], f32::NAN));
    blas::gemm(queue, 1.0, &a, &a, 0.0, &mut c).unwrap();
    assert_eq!(rows(queue, &c), [2.0, 3.0, 6.0, 11.0]);
}

/// The resident set size on Linux. Elsewhere it is zero, so only device memory is checked.
pub fn resident_kib() -> i64 {
    status_kib("VmRSS:")
}

/// A size from Linux's status of this process. Elsewhere it is zero.
pub fn status_kib(field: &str) -> i64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    line.map_or(0, |line| line.trim_end_matches("kB").trim().parse().unwrap())
}

#[test]
fn threads_that_race_to_first_use_see_the_same_devices() {
    in_new_process(
        |_| true,
        &[],
        || {
            let start = Barrier::new(16);
            let first_use = || {
                start.wait();
                square_something(&new_queue());
                survey().clone()
            };
            let surveys = thread::scope(|scope| {
                [(); 16].map(|()| scope.spawn(first_use)).map(|thread| thread.join().unwrap())
            });
            assert!(surveys.iter().all(|survey| *survey == surveys[0]));
        },
    );
}

#[test]
fn opening_using_and_dropping_a_device_leaks_nothing() {
    with_own_cache(
        |_| true,
        |_| {
            // Keep a GPU open, or every cycle would create a new driver context, which takes 0.3 s.
            let kept = is_gpu(&Device::best().unwrap()).then(|| {
                square_something(&new_queue());
                Device::best().unwrap()
            });
            let cycles = |count| {
                for _ in 0..count {
                    let queue = new_queue();
                    let large = full(&queue, [1 << 18, 1, 1], 1.0f32);
                    square_something(&queue);
                    drop(large);
                }
                (resident_kib(), kept.as_ref().map_or(0, Device::reserved_bytes))
            };
            let (early, late) = (cycles(20), cycles(180));
            assert!(late.0 - early.0 < 64 << 10 && late.1 == early.1, "from {early:?} to {late:?}");
        },
    );
}

#[test]
fn unsynchronised_calls_do_not_accumulate_memory() {
    in_new_process(
        |_| true,
        &[],
        || {
            let queue = new_queue();
            let (one, mut total) =
                (full(&queue, [1, 1, 1], 1.0f32), full(&queue, [1, 1, 1], 0.0f32));
            let mut calls = |count| {
                for _ in 0..count {
                    let mut scratch =
                        manymat::Batch::<f32>::zeros(&queue, [1, 1, 1], Order::ColMajor).unwrap();
                    blas::gemm(&queue, 1.0, &one, &one, 0.0, &mut scratch).unwrap();
                    blas::gemm(&queue, 1.0, &one, &scratch, 1.0, &mut total).unwrap();
                }
                (resident_kib(), queue.device().reserved_bytes())
            };
            let (early, late) = (calls(5_000), calls(45_000));
            assert!(late.0 - early.0 < 16 << 10 && late.1 == early.1, "from {early:?} to {late:?}");
            assert_eq!(rows(&queue, &total), [50_000.0]);
        },
    );
}

#[test]
fn products_allocate_nothing_and_trim_empties_the_pool() {
    in_new_process(
        |_| true,
        &[],
        || {
            let queue = new_queue().specializing(Specialize::Always);
            let (a, mut c) = (full(&queue, [100, 4, 4], 1.0f32), full(&queue, [100, 4, 4], 0.0f32));
            blas::gemm(&queue, 1.0, &a, a.t(), 0.0, &mut c).unwrap();
            assert_eq!(queue.device().reserved_bytes(), 2 * 6400);
            drop((a, c));
            queue.device().trim();
            assert_eq!(queue.device().reserved_bytes(), 0);
        },
    );
}

#[test]
fn growing_sizes_keep_the_pool_within_three_times_the_peak() {
    const STEP: usize = 64 << 10;
    in_new_process(
        |_| true,
        &[],
        || {
            let queue = new_queue();
            for step in 1..=140 {
                let both = [(); 2].map(|()| Buffer::<u8>::zeros(&queue, step * STEP).unwrap());
                let (reserved, in_use) =
                    (queue.device().reserved_bytes() as usize, 2 * both[0].len());
                assert!(reserved <= (3 * in_use).max(16 << 20), "{reserved} bytes for {in_use}");
            }
        },
    );
}

#[test]
fn small_shapes_share_a_few_kernels_and_a_damaged_cache_file_is_replaced() {
    with_own_cache(
        |device| !is_host(device),
        |folder| {
            let queue = new_queue();
            let files = || {
                std::fs::read_dir(folder)
                    .unwrap()
                    .map(|entry| entry.unwrap().path())
                    .collect::<Vec<_>>()
            };
            let empty = || files().iter().for_each(|file| std::fs::remove_file(file).unwrap());
            empty();
            for n in 1..40 {
                trial(
                    &queue,
                    &Case::new(Routine::PRODUCTS[n % 10], manymat::DType::F32, [n, 3, 41 - n], 2),
                    Route::OneLine,
                )
                .unwrap();
            }
            // A GPU has generic kernels for small and large k, each with and without structured operands.
            let max_kernels = if is_gpu(queue.device()) { 4 } else { 1 };
            assert!((1..=max_kernels).contains(&files().len()), "{:?}", files());

            empty();
            queue.device().clear_cache();
            square_something(&queue);
            let [file] = &files()[..] else { panic!("{:?}", files()) };
            let whole = std::fs::read(file).unwrap();
            for kept in [whole.len(), whole.len() / 2] {
                std::fs::write(file, &whole[..kept]).unwrap();
                queue.device().clear_cache();
                square_something(&queue);
                assert!(std::fs::metadata(file).unwrap().len() as usize > whole.len() / 2);
            }
        },
    );
}

/// Not even root can create a folder under `/dev/null`.
#[cfg(unix)]
#[test]
fn calls_need_no_home_folder() {
    let nowhere = "/dev/null/home";
    let for_pocl = tempfile::tempdir().unwrap();
    let variables = [
        ("HOME", nowhere),
        ("XDG_CACHE_HOME", nowhere),
        ("XDG_DATA_HOME", nowhere),
        ("POCL_CACHE_DIR", for_pocl.path().to_str().unwrap()),
    ];
    in_new_process(
        |_| true,
        &variables,
        || {
            for variable in ["MANYMAT_CACHE_DIR", "MANYMAT_TUNING_DIR"] {
                // SAFETY: this process runs one test, which has started no thread.
                unsafe { std::env::remove_var(variable) };
            }
            let queue = new_queue();
            assert!(queue.device().tuning_file().unwrap().starts_with(nowhere));
            square_something(&queue);
        },
    );
}

#[test]
fn a_device_with_small_groups_gets_plans_that_fit() {
    let is_pocl = |device: &Device| device.info().driver.contains("PoCL");
    in_new_process(is_pocl, &[("POCL_MAX_WORK_GROUP_SIZE", "32")], || {
        let queue = new_queue();
        assert_eq!(queue.device().info().limits.max_group_size, 32);
        for route in crate::common::paths(&queue).into_iter().map(Route::on) {
            trial(&queue, &Case::new(Routine::Gemm, manymat::DType::F32, [32; 3], 5), route)
                .unwrap();
        }
    });
}

#[test]
fn precompiled_calls_compute_nothing_and_later_compile_nothing() {
    with_own_cache(
        |device| !is_host(device),
        |folder| {
            let queue = new_queue().specializing(Specialize::Always);
            let kernels = || std::fs::read_dir(folder).unwrap().count();
            let ones = [2, 3].map(|n| full(&queue, [5, n, n], 1.0f32));
            let mut results = [2, 3].map(|n| full(&queue, [5, n, n], 0.0f32));
            let square_all = |queue: &Queue, results: &mut [Batch<f32>; 2]| {
                ones.iter().zip(results).try_for_each(|(a, c)| blas::gemm(queue, 1.0, a, a, 0.0, c))
            };
            let before = kernels();
            queue.precompile(|queue| square_all(queue, &mut results)).unwrap();
            assert_eq!((kernels(), rows(&queue, &results[1])), (before + 2, vec![0.0; 45]));
            square_all(&queue, &mut results).unwrap();
            assert_eq!((kernels(), rows(&queue, &results[1])), (before + 2, vec![3.0; 45]));

            let [c, _] = &mut results;
            let mismatched =
                queue.precompile(|queue| blas::gemm(queue, 1.0, &ones[1], &ones[1], 0.0, c));
            assert!(matches!(mismatched, Err(Error::Shape { .. })), "{mismatched:?}");
        },
    );
}
