//! Tuning, and its file. The file's tests use the host, which compiles nothing.

use std::ops::ControlFlow;
use std::path::{Path as FilePath, PathBuf};
use std::process::Stdio;
use std::{fs, thread};

use manymat::blas::Gemm;
use manymat::tuning::{Report, Search};
use manymat::{Batch, DType, Device, Error, Order, Path, Precision, Queue, Result, Side, Uplo};
use manymat_testkit::{Arrangement, Case, FLOATS, Routine, Storage};
use serde_json::{Value, json};

use crate::common::{counting, devices, full, rows};
use crate::process::this_test;

const CHILDS_FOLDER: &str = "MANYMAT_TEST_CHILDS_TUNING";

fn host_with(folder: &FilePath) -> Queue {
    Device::open("host").unwrap().with_tuning(Some(folder)).queue().unwrap()
}

fn file_of(queue: &Queue) -> PathBuf {
    queue.device().tuning_file().unwrap().into()
}

fn read(file: &FilePath) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

fn square(queue: &Queue, n: usize) -> Gemm<f32> {
    let a = Batch::<f32>::zeros(queue, [3, n, n], Order::ColMajor).unwrap();
    Gemm::new(&a, &a, &a)
}

fn tune(queue: &Queue, n: usize) -> Result<Report> {
    square(queue, n).tune(queue, Search::new())
}

fn explain(queue: &Queue, n: usize) -> String {
    square(queue, n).plan(queue).unwrap().explain()
}

#[test]
fn a_search_leaves_the_operands_alone_and_its_winner_is_found_again() {
    for device in devices() {
        let folder = tempfile::tempdir().unwrap();
        let open = || device.with_tuning(Some(folder.path())).queue().unwrap();
        let (queue, mut seen) = (open(), 0);
        let (a, mut c) = (counting(&queue, [1, 2, 2]), full(&queue, [1, 2, 2], 7.0f32));
        let search = Search::new().per_path(1).on_trial(|_| {
            seen += 1;
            if seen < 2 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        let report = Gemm::new(&a, &a, &c).tune(&queue, search).unwrap();
        assert!(
            report.trials.len() == seen && report.trials.iter().all(|trial| trial.time.is_ok())
        );
        assert_eq!((rows(&queue, &a), rows(&queue, &c)), (vec![0., 1., 2., 3.], vec![7.; 4]));

        let queue = open();
        let plan = Gemm::new(&a, &a, &c).plan(&queue).unwrap();
        assert!(*plan.implementation() == report.winner && plan.explain().contains("\n  tuned: "));
        plan.run(&queue, 1.0, &a, &a, 0.0, &mut c).unwrap();
        assert_eq!(rows(&queue, &c), [2., 3., 6., 11.]);
    }
}

/// Every routine, in layouts that between them use every word of a key.
fn stored_cases() -> impl Iterator<Item = Case> {
    Routine::PRODUCTS.into_iter().enumerate().map(|(index, routine)| {
        let dtype = FLOATS[[0, 4, 1, 2, 5, 3, 0, 3, 1, 2][index]];
        let mut case = Case::new(routine, dtype, [3, 4, 5], 1 << index);
        if dtype == DType::F16 {
            (case.output, case.batch) = (DType::F32, vec![2, 3]);
            case.storages[0] = Storage { shared: 1, offset: 2, ..Storage::default() };
        }
        if index % 3 == 2 {
            (case.side, case.uplo, case.diag) = (Side::Right, Uplo::Upper, manymat::Diag::Unit);
            case.storages[2] =
                Storage { reversed: 5, gaps: [0, 1, 2], ..Storage::dense(Arrangement::RowMajor) };
        }
        if routine == Routine::Syrk {
            case.precision = Precision::Tf32;
        }
        case
    })
}

/// The file was written by release 0.1.0, on PoCL. It must never be edited.
#[test]
fn a_file_of_version_1_opens_and_its_problems_keep_their_keys() {
    let folder = tempfile::tempdir().unwrap();
    let queue = host_with(folder.path());
    for case in stored_cases() {
        let queue = queue.with_precision(case.precision);
        case.describe(&queue).unwrap().unwrap().tune(&queue, None, Search::new()).unwrap();
    }
    let (today, text) = (read(&file_of(&queue)), include_str!("../data/tuning-version-1.json"));
    let mut old: Value = serde_json::from_str(text).unwrap();
    let keys = |file: &Value| Vec::from_iter(file["winners"].as_object().unwrap().keys().cloned());
    assert_eq!(keys(&today), keys(&old));

    old["device"] = today["device"].clone();
    fs::write(file_of(&queue), old.to_string()).unwrap();
    assert_eq!(host_with(folder.path()).device().tuned_problems(), Ok(Routine::PRODUCTS.len()));
}

#[test]
fn a_damaged_or_foreign_file_is_ignored_and_then_set_aside() {
    let folder = tempfile::tempdir().unwrap();
    let file = file_of(&host_with(folder.path()));
    tune(&host_with(folder.path()), 2).unwrap();
    let good = fs::read_to_string(&file).unwrap();
    let edited = |pointer: &str, value: Value| {
        let mut document: Value = serde_json::from_str(&good).unwrap();
        *document.pointer_mut(pointer).unwrap() = value;
        document.to_string()
    };
    let faults = [
        (String::new(), "damaged"),
        (good[..good.len() / 2].into(), "damaged"),
        (r#"["manymat tuning", 1]"#.into(), "damaged"),
        (edited("/winners", json!([])), "damaged"),
        (edited("/format", json!("a list of cheeses")), "not a tuning file"),
        (edited("/device/name", json!("an abacus")), "another device, \"an abacus"),
    ];
    for (number, (text, reason)) in (1..).zip(faults) {
        fs::write(&file, &text).unwrap();
        let queue = host_with(folder.path());
        assert!(
            queue.device().tuned_problems().unwrap_err().to_string().contains(reason),
            "{text}"
        );
        assert!(explain(&queue, 2).contains(reason), "{text}");
        tune(&queue, 3).unwrap();
        assert_eq!(host_with(folder.path()).device().tuned_problems(), Ok(1));
        let aside = file.with_extension(format!("ignored-{number}"));
        assert_eq!(fs::read_to_string(&aside).unwrap(), text);
        assert_eq!(queue.device().tuning_file_set_aside(), Some(aside));
    }

    fs::write(&file, format!("\u{feff}{}", good.replace('\n', "\r\n"))).unwrap();
    assert!(explain(&host_with(folder.path()), 2).contains("\n  tuned: "));
}

#[test]
fn what_a_later_release_wrote_is_never_lost() {
    let folder = tempfile::tempdir().unwrap();
    let file = file_of(&host_with(folder.path()));
    tune(&host_with(folder.path()), 2).unwrap();
    let mut later = read(&file);
    later["operators"] = json!({ "softmax": 1 });
    let entry = later["winners"].as_object_mut().unwrap().values_mut().next().unwrap();
    (entry["winner"]["implementation"], entry["watts"]) = (json!("quantum: one tile"), json!(3));
    (entry["seconds"], entry["default_seconds"]) = (json!(0.5), json!(1.0));
    fs::write(&file, later.to_string()).unwrap();

    let queue = host_with(folder.path());
    assert!(explain(&queue, 2).contains("(quantum: one tile) is passed over"));
    tune(&queue, 3).unwrap();
    let mut merged = read(&file);
    merged["winners"].as_object_mut().unwrap().retain(|key, _| !key.contains("3x3x3"));
    assert_eq!(merged, later);

    let newer = r#"{ "format": "manymat tuning", "version": 2, "winners": "elsewhere" }"#;
    fs::write(&file, newer).unwrap();
    let queue = host_with(folder.path());
    assert!(explain(&queue, 2).contains("needs a later manymat"));
    assert!(matches!(tune(&queue, 2), Err(Error::TuningFile { .. })));
    assert_eq!(fs::read_to_string(&file).unwrap(), newer);
}

#[test]
fn tuning_a_problem_again_keeps_its_unknown_fields() {
    let folder = tempfile::tempdir().unwrap();
    let file = file_of(&host_with(folder.path()));
    tune(&host_with(folder.path()), 2).unwrap();
    let mut later = read(&file);
    let entry = later["winners"].as_object_mut().unwrap().values_mut().next().unwrap();
    (entry["watts"], entry["default"]["stages"]) = (json!(3), json!([4]));
    entry["release"] = json!("later");
    fs::write(&file, later.to_string()).unwrap();

    tune(&host_with(folder.path()), 2).unwrap();
    let saved = read(&file);
    let entry = saved["winners"].as_object().unwrap().values().next().unwrap();
    assert_eq!([&entry["watts"], &entry["default"]["stages"]], [&json!(3), &json!([4])]);
    assert_eq!(entry["release"], env!("CARGO_PKG_VERSION"));
}

#[cfg(unix)]
#[test]
fn a_save_goes_to_the_target_of_a_symbolic_link() {
    let root = tempfile::tempdir().unwrap();
    let (own, target) = (root.path().join("own"), root.path().join("team/winners.json"));
    let link = file_of(&host_with(&own));
    fs::create_dir(&own).unwrap();
    std::os::unix::fs::symlink("../team/winners.json", &link).unwrap();
    let tune_and_count = |n| {
        tune(&host_with(&own), n).unwrap();
        assert!(link.is_symlink());
        read(&target)["winners"].as_object().unwrap().len()
    };
    // At first the target does not exist.
    assert_eq!([2, 3].map(tune_and_count), [1, 2]);

    fs::write(&target, "{").unwrap();
    assert_eq!(tune_and_count(4), 1);
    assert_eq!(fs::read_to_string(target.with_extension("ignored-1")).unwrap(), "{");

    // Another device's file is left where it is, and the link is set aside.
    let mut foreign = read(&target);
    foreign["device"]["name"] = json!("an abacus");
    fs::write(&target, foreign.to_string()).unwrap();
    tune(&host_with(&own), 5).unwrap();
    assert!(read(&target) == foreign && link.with_extension("ignored-1").is_symlink());
    assert_eq!(host_with(&own).device().tuned_problems(), Ok(1));
}

#[test]
fn handles_that_save_at_once_lose_nothing_and_see_the_others_after_clearing() {
    let folder = tempfile::tempdir().unwrap();
    let onlooker = host_with(folder.path());
    assert_eq!(onlooker.device().tuned_problems(), Ok(0));
    thread::scope(|scope| {
        for n in 1..=8 {
            let queue = host_with(folder.path());
            scope.spawn(move || tune(&queue, n).unwrap());
        }
    });
    assert!(!explain(&onlooker, 2).contains("tuned"));
    onlooker.device().clear_cache();
    assert!(explain(&onlooker, 2).contains("\n  tuned: "));
    assert_eq!(onlooker.device().tuned_problems(), Ok(8));
}

#[test]
fn no_cut_or_flipped_bit_changes_a_result() {
    let folder = tempfile::tempdir().unwrap();
    let queue = host_with(folder.path());
    let (a, mut c) = (counting(&queue, [1, 2, 2]), full(&queue, [1, 2, 2], 0.0f32));
    Gemm::new(&a, &a, &c).tune(&queue, Search::new()).unwrap();
    let good = fs::read(file_of(&queue)).unwrap();
    for at in 0..good.len() {
        let mut flipped = good.clone();
        flipped[at] ^= 1 << (at % 8);
        for damaged in [&good[..at], &flipped] {
            fs::write(file_of(&queue), damaged).unwrap();
            let queue = host_with(folder.path());
            let plan = Gemm::new(&a, &a, &c).plan(&queue).unwrap();
            plan.run(&queue, at as f32, &a, &a, 0.0, &mut c).unwrap();
            assert_eq!(
                rows(&queue, &c),
                [2., 3., 6., 11.].map(|it| it * at as f32),
                "{}",
                plan.explain()
            );
        }
    }
}

/// The tuning folder that a test gave to the process that it started.
fn childs_folder() -> Option<PathBuf> {
    std::env::var_os(CHILDS_FOLDER).map(PathBuf::from)
}

#[test]
fn eight_processes_that_save_at_once_lose_nothing() {
    if let Some(folder) = childs_folder() {
        let first: usize = std::env::var("FIRST_SIZE").unwrap().parse().unwrap();
        return (first..first + 3).for_each(|n| drop(tune(&host_with(&folder), n).unwrap()));
    }
    let folder = tempfile::tempdir().unwrap();
    let start = |process: usize| {
        let mut child = this_test();
        child.env(CHILDS_FOLDER, folder.path()).env("FIRST_SIZE", (1 + 3 * process).to_string());
        child.stdout(Stdio::null()).spawn().unwrap()
    };
    let children: [_; 8] = std::array::from_fn(start);
    assert_eq!(children.map(|mut child| child.wait().unwrap().success()), [true; 8]);
    assert_eq!(host_with(folder.path()).device().tuned_problems(), Ok(24));
}

/// A limit on the size of files fails a write as a full disk does, or by default kills the writer.
#[cfg(unix)]
#[test]
fn a_full_disk_a_killed_writer_and_a_read_only_file_lose_no_winner() {
    use std::os::unix::process::ExitStatusExt;

    if let Some(folder) = childs_folder() {
        let limit = |bytes| libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
        for action in [libc::SIG_IGN, libc::SIG_DFL] {
            // SAFETY: these change only how this process meets the limits.
            unsafe {
                libc::setrlimit(libc::RLIMIT_CORE, &limit(0));
                libc::setrlimit(libc::RLIMIT_FSIZE, &limit(100));
                libc::signal(libc::SIGXFSZ, action);
            }
            assert!(matches!(tune(&host_with(&folder), 3), Err(Error::TuningFile { .. })));
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let queue = host_with(folder.path());
    tune(&queue, 2).unwrap();
    let good = fs::read(file_of(&queue)).unwrap();
    let child = this_test().env(CHILDS_FOLDER, folder.path()).output().unwrap();
    assert_eq!(child.status.signal(), Some(libc::SIGXFSZ), "{child:?}");
    assert_eq!(fs::read(file_of(&queue)).unwrap(), good);
    // The dead writer holds no lock.
    tune(&queue, 4).unwrap();

    let mut permissions = fs::metadata(file_of(&queue)).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(file_of(&queue), permissions).unwrap();
    assert!(matches!(tune(&queue, 5), Err(Error::TuningFile { .. })));
    assert_eq!(host_with(folder.path()).device().tuned_problems(), Ok(2));
}

#[test]
fn a_search_that_is_refused_saves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let queue = host_with(&folder.path().join("new"));
    assert!(matches!(tune(&queue, 0), Err(Error::Shape { .. })));
    let on_no_path = square(&queue, 2).path(Path::Packed).tune(&queue, Search::new());
    assert!(matches!(on_no_path, Err(Error::NoImplementation { .. })));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);

    fs::write(folder.path().join("new"), "a file, where the folder should be").unwrap();
    assert!(matches!(tune(&queue, 2), Err(Error::TuningFile { .. })));
    assert!(!explain(&queue, 2).contains("\n  tuned: "));
}
