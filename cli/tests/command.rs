//! The `manymat` command, as a user runs it.

use std::process::Command;

struct Outcome {
    succeeded: bool,
    out: String,
    errors: String,
}

fn manymat(arguments: &str, variables: &[(&str, &str)]) -> Outcome {
    run(arguments.split_whitespace(), variables)
}

fn run<'a>(arguments: impl Iterator<Item = &'a str>, variables: &[(&str, &str)]) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_manymat"));
    command
        .args(arguments)
        .env_remove("MANYMAT_DEVICE")
        .env("MANYMAT_TUNING_DIR", "")
        .envs(variables.iter().copied());
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome {
        succeeded: output.status.success(),
        out: text(output.stdout),
        errors: text(output.stderr),
    }
}

/// Whether there is an OpenCL device. CI requires one.
fn has_opencl() -> bool {
    let Outcome { succeeded, errors, .. } = manymat("devices --device opencl", &[]);
    assert!(succeeded || std::env::var_os("MANYMAT_TEST_NEEDS_OPENCL").is_none(), "{errors}");
    succeeded
}

#[test]
fn devices_accounts_for_every_back_end() {
    let Outcome { succeeded, out, .. } = manymat("devices", &[]);
    assert!(succeeded && out.matches("[chosen]").count() == 1, "{out}");
    for backend in ["cuda", "opencl", "host"] {
        assert!(out.lines().any(|line| line.starts_with(backend)), "{out}");
    }
}

#[test]
fn the_host_is_listed_and_chosen_before_an_opencl_cpu() {
    let out = manymat("devices", &[]).out;
    let (before, host) = out.split_once("host (").unwrap();
    assert!(!before.contains("    Cpu; ") && host.contains("needs no driver"), "{out}");
    assert_eq!(host.lines().next().unwrap().ends_with("[chosen]"), before.is_empty(), "{out}");

    let out = manymat("devices --device host:portable", &[]).out;
    assert!(out.contains("portable code)  [chosen]"), "{out}");
}

#[cfg(target_os = "linux")]
#[test]
fn without_platforms_or_gpus_the_host_is_left_and_the_remedy_is_named() {
    let empty = tempfile::tempdir().unwrap();
    let empty = empty.path().to_str().unwrap();
    let hidden =
        [("OCL_ICD_VENDORS", empty), ("OCL_ICD_FILENAMES", ""), ("CUDA_VISIBLE_DEVICES", "")];
    let Outcome { succeeded, out, .. } = manymat("devices", &hidden);
    assert!(succeeded && out.starts_with("host") && out.contains("[chosen]"), "{out}");
    assert!(out.contains("cuda is missing: ") && out.contains("PoCL"), "{out}");
    let Outcome { succeeded, errors, .. } = manymat("check --device opencl", &hidden);
    assert!(!succeeded && errors.contains("PoCL"), "{errors}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_driver_without_a_compiler_and_a_broken_loader_leave_the_host() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("libOpenCL.so.1"), "").unwrap();
    let stub = concat!(env!("CARGO_MANIFEST_DIR"), "/../device/tests/stubs/driver.rs");
    let mut rustc = Command::new("rustc");
    rustc
        .args([stub, "--edition=2024", "--crate-type=cdylib", "-o"])
        .arg(folder.path().join("libcuda.so.1"))
        .env("VERSION", "13000");
    assert!(rustc.status().unwrap().success());

    // No NVRTC can compile for this GPU.
    let libraries = [("LD_LIBRARY_PATH", folder.path().to_str().unwrap()), ("GPU_ARCH", "11")];
    let Outcome { succeeded, out, .. } = manymat("devices", &libraries);
    assert!(succeeded && out.starts_with("host"), "{out}");
    assert!(out.contains("cuda is missing: NVRTC") && out.contains("no OpenCL loader"), "{out}");
}

#[test]
fn bad_requests_fail_with_a_reason() {
    let requests = [
        ("devices --device gpu", "does not name a device"),
        ("check --part 3/2", "K from 1 to N"),
        ("check --fuzz 0", "--fuzz"),
        ("check --fuzz 1 --full", "cannot be used with"),
        ("check --seed 1", "--fuzz"),
        ("check --replay 1", "--seed"),
        ("bench --routine gem", "choose from gemm, gemv"),
        ("bench --type f8", "choose from f32"),
        ("bench --size 0", "sizes from 1"),
        ("bench --size 4x4", "MxNxK"),
        ("tune --routine softmax", "only the products"),
        ("tune --routine fill", "only the products"),
        ("tune", "tuning is off"),
        ("bench --size 100000", "too large"),
        ("bench --count 0", "--count"),
        ("bench --precompile 3/2", "K from 1 to N"),
        ("plot unwritten.svg", "is not the output of"),
        ("bench --seed 1", "--random"),
        ("bench --type f64 --output f32 --device host", "cannot give f32 from f64"),
        ("bench --routine softmax --count 3", "for the routines"),
        ("bench --routine kalman --size 6", "STATExMEASUREMENT"),
        ("bench --routine ragged_gemm --size 1000", "no side may exceed"),
        ("check --routine softmin", "log_softmax"),
        ("bench --routine softmax --size 4x4", "the width of a row"),
        ("bench --routine softmax --form causal", "none of these forms"),
        ("bench --routine softmax --type c32", "real types"),
        ("bench --routine group_norm --size 48x2x2", "multiple of 32"),
        ("bench --device host --against cublas", "needs a CUDA device"),
        ("bench --device host --against clblast", "needs an OpenCL device"),
        ("bench --device host --type f32 --mebibytes 1 --path packed", "runs no kernels"),
        ("bench --device host --routine group_gemm --size 3", "`opencl:cpu`"),
        ("bench --device host --plot no/such/folder/plot.svg", "cannot write"),
    ];
    for (arguments, reason) in requests {
        let Outcome { succeeded, errors, .. } = manymat(arguments, &[]);
        assert!(!succeeded && errors.contains(reason), "{arguments}: {errors}");
    }
}

#[test]
fn every_list_and_name_ignores_case_and_spaces() {
    let plain = "bench --device host --type f32 --size 3 --mebibytes 1 --json".split(' ');
    let sloppy = ["--form", "plain, Shared-A", "--against", " FAER", "--count", "1, 2"];
    let Outcome { out, errors, .. } = run(plain.chain(sloppy), &[]);
    let rows: Vec<serde_json::Value> = serde_json::from_str(&out).expect(&errors);
    let cells =
        rows.iter().map(|row| format!("{} {}", row["form"].as_str().unwrap(), row["count"]));
    assert_eq!(Vec::from_iter(cells), ["plain 1", "plain 2", "shared-a 1", "shared-a 2"]);
    assert!(rows.iter().all(|row| row["peers"]["faer"].is_f64()), "{out}");

    let errors = manymat("bench --device host --against cuBLAS", &[]).errors;
    assert!(errors.contains("needs a CUDA device"), "{errors}");
    assert!(manymat("bench --help", &[]).out.contains("One A for the whole batch"));
}

#[test]
fn check_reports_its_cases_on_the_best_device() {
    let Outcome { succeeded, out, errors } = manymat("check --brief --part 1/1000", &[]);
    assert!(
        succeeded && out.contains("gemm") && out.contains(" passed, 0 failed"),
        "{out}{errors}"
    );
}

#[test]
fn bench_gives_a_row_for_each_cell_as_json_a_table_and_a_plot() {
    let folder = tempfile::tempdir().unwrap();
    let (plot, cells) = (
        folder.path().join("plot.svg"),
        "bench --type f32 --size 8,3x4x5 --against faer --mebibytes 1",
    );
    let json =
        manymat(&format!("{cells} --form plain,row-major --json --plot {}", plot.display()), &[]);
    let rows: Vec<serde_json::Value> = serde_json::from_str(&json.out).expect(&json.errors);
    assert_eq!(
        rows.iter().map(|row| row["size"].as_str().unwrap()).collect::<Vec<_>>(),
        ["8", "3x4x5"].repeat(2)
    );
    for row in &rows {
        assert!(
            row["seconds"].as_f64() > Some(0.0) && row["peers"]["faer"].as_f64() > Some(0.0),
            "{row}"
        );
    }
    assert!(std::fs::read_to_string(plot).unwrap().contains("gemm f32, row-major"));

    let table = manymat(cells, &[]).out;
    assert!(
        ["roofline", "speed-up", "3x4x5", "geometric mean"].iter().all(|word| table.contains(word)),
        "{table}"
    );
}

#[test]
fn bench_prints_a_line_of_json_for_each_row_and_plot_draws_them() {
    let folder = tempfile::tempdir().unwrap();
    let [rows, direct, later] = ["rows", "direct", "later"].map(|name| folder.path().join(name));
    let cells = "bench --device host --type f32 --size 2,3 --mebibytes 1 --json";
    let Outcome { out, errors, .. } = manymat(&format!("{cells} --plot {}", direct.display()), &[]);
    let lines = Vec::from_iter(out.lines());
    assert!(lines.len() == 4 && (lines[0], lines[3]) == ("[", "]"), "{out}{errors}");
    for (line, size) in lines[1..3].iter().zip(["2", "3"]) {
        let row: serde_json::Value = serde_json::from_str(line.trim_start_matches(',')).unwrap();
        assert!(row["size"] == size && row["driver"].is_string(), "{row}");
    }

    std::fs::write(&rows, &out).unwrap();
    let mut plot = Command::new(env!("CARGO_BIN_EXE_manymat"));
    plot.arg("plot").arg(&later).stdin(std::fs::File::open(rows).unwrap());
    assert!(plot.status().unwrap().success());
    assert_eq!(std::fs::read_to_string(later).unwrap(), std::fs::read_to_string(direct).unwrap());
}

#[test]
fn bench_lists_plans_and_precompiles_without_timing() {
    let cells =
        "bench --device host --routine gemm,potrf,softmax --type f32 --size 4 --mebibytes 1";
    let Outcome { succeeded, out, errors } = manymat(&format!("{cells} --plans"), &[]);
    assert!(succeeded && out.lines().count() == 3, "{out}{errors}");
    for (line, routine) in out.lines().zip(["gemm", "potrf", "softmax"]) {
        let (cell, implementation) = line.split_once('\t').unwrap();
        assert!(cell.starts_with(routine) && implementation.starts_with("host"), "{line}");
    }

    for (part, count) in [("1/2", "to compile: 2"), ("2/2", "to compile: 1")] {
        let Outcome { succeeded, out, errors } =
            manymat(&format!("{cells} --precompile {part}"), &[]);
        assert!(succeeded && out.is_empty() && errors.contains(count), "{out}{errors}");
    }
}

#[test]
fn bench_takes_counts_random_sizes_long_sums_and_wider_outputs() {
    let rows = |arguments: &str| -> Vec<serde_json::Value> {
        let common = "bench --device host --type f16 --output f32 --mebibytes 1 --json";
        let Outcome { succeeded, out, errors } = manymat(&format!("{common} {arguments}"), &[]);
        assert!(succeeded && errors.contains("--seed 7"), "{errors}");
        serde_json::from_str(&out).unwrap()
    };
    let first = rows("--size 2x3x70000 --count 1,3 --random 1 --seed 7");
    let counts: Vec<_> = first.iter().map(|row| row["count"].as_u64().unwrap()).collect();
    assert_eq!(counts, [1, 1, 3, 3]);
    assert_eq!(first[0]["bytes"], f64::from(5 * 70_000 * 2 + 6 * 4));
    assert!(first.iter().all(|row| row["clock"] == "wall" && row["output_type"] == "f32"));

    let again = &rows("--random 1 --seed 7")[0];
    assert!(again["size"] == first[1]["size"] && again["clock"] == "device", "{again}");
    assert!(again["memory_floor_seconds"].as_f64() <= again["roofline_seconds"].as_f64());
}

#[test]
fn check_takes_only_the_routines_and_operators_that_are_named() {
    let Outcome { succeeded, out, errors } = manymat("check --brief --routine fill,iota", &[]);
    assert!(succeeded, "{errors}");
    let rows = ["fill", "iota", "gemm"].map(|name| out.lines().any(|line| line.starts_with(name)));
    assert_eq!(rows, [true, true, false], "{out}");
}

#[test]
fn check_takes_only_the_paths_that_are_named() {
    let check =
        |path| manymat(&format!("check --brief --routine gemm --device opencl --path {path}"), &[]);
    let Outcome { succeeded, out, errors } = check("generic");
    assert_eq!(succeeded && out.contains("paths: generic\n"), has_opencl(), "{out}{errors}");
    assert!(!check("host").succeeded);
}

#[test]
fn check_fuzzes_for_a_while_and_replays_a_round() {
    let check = |how| manymat(&format!("check --brief --routine axpby --seed 5 {how}"), &[]);
    let Outcome { succeeded, out, errors } = check("--fuzz 1");
    assert!(succeeded, "{errors}");
    assert!(out.contains("--seed 5\n") && out.contains(" passed, 0 failed"), "{out}");
    let [first, again, next] = ["--replay 7", "--replay 7", "--replay 8"].map(|how| check(how).out);
    assert!(first.contains("\n3 passed") && first == again && first != next, "{first}{next}");
}

/// This runs on the host, which compiles nothing. A row appears only if its sample was read from the right place.
#[test]
fn bench_times_and_verifies_every_operator_in_every_form() {
    let requests = [
        (
            "eltwise,add,sub,mul,div,compare,select,iota,dropout,dropout_with_mask,reduce,argmax,softmax,\
             log_softmax,softmax_backward,log_softmax_backward,dynamic_quant,layer_norm,rms_norm,\
             layer_norm_backward,rms_norm_backward,gather,scatter_add",
            "33 --form plain,broadcast,transposed,chain,cast,columns",
            42,
        ),
        ("gather,scatter_add", "3000x2000x3 --form plain,presorted,skewed", 4),
        ("group_norm", "64x3x5 --form nchw,nhwc", 2),
        ("transpose_matmul,linear,dynamic_quant_matmul", "20x48x32", 3),
        ("linear", "48x32 --form one-row,one-row-kn", 2),
        ("sparse_matmul,layernormalized_spmm", "20x96x64 --form 4x1,16x1,1x16,16x16", 8),
        (
            "mha_dense,transpose_mha,attention_block,mha_dense_backward,rope,rope_with_tables,kv_append",
            "9x8x20x6 --form plain,causal,decode,decode-grouped",
            13,
        ),
    ];
    for (routines, rest, count) in requests {
        let common = "bench --device host --type bf16 --mebibytes 1 --json";
        let json = manymat(&format!("{common} --routine {routines} --size {rest}"), &[]);
        let rows: Vec<serde_json::Value> = serde_json::from_str(&json.out).expect(&json.errors);
        assert!(json.succeeded && rows.len() == count, "{} rows; {}", rows.len(), json.errors);
        for row in rows {
            assert!(
                row["roofline_seconds"].as_f64() > Some(0.0)
                    && row["outputs"][0]["shape"].is_array(),
                "{row}"
            );
            assert_eq!(row["peers"]["dense"].is_f64(), row["routine"] == "sparse_matmul", "{row}");
        }
    }
}

#[test]
fn bench_times_and_verifies_every_workload_beside_separate_calls() {
    let requests = [
        ("kalman,galerkin --size 3x2 --device host --type c32", 2, true),
        ("ragged_gemm,ragged_invert --size 5 --device host --type f64", 2, false),
        ("group_gemm --size 3 --device opencl --type f32", 1, true),
    ];
    for (request, count, has_peer) in requests {
        if request.contains("opencl") && !has_opencl() {
            continue;
        }
        let json = manymat(
            &format!("bench --mebibytes 1 --json --against separate --routine {request}"),
            &[],
        );
        let rows: Vec<serde_json::Value> = serde_json::from_str(&json.out).expect(&json.errors);
        assert!(json.succeeded && rows.len() == count, "{} rows; {}", rows.len(), json.errors);
        assert!(rows.iter().all(|row| row["peers"]["separate"].is_f64() == has_peer), "{rows:?}");
    }
}

#[test]
fn bench_times_and_verifies_the_peers_on_the_host_that_need_no_library() {
    let cells = "--routine gemm,trsm,potrf,getrf,gesv,invert,geqrf,heev,gesvd --type f64 --size 9";
    let common = "bench --device host --against faer,one-thread --mebibytes 1 --json";
    let Outcome { out, errors, .. } = manymat(&format!("{common} {cells}"), &[]);
    let rows: Vec<serde_json::Value> = serde_json::from_str(&out).expect(&errors);
    let is_timed = |row: &&serde_json::Value| row["peers"].as_object().unwrap().len() == 2;
    assert_eq!(rows.iter().filter(is_timed).count(), 9, "{out}{errors}");
}

#[test]
fn bench_keeps_the_other_rows_when_an_operator_fails() {
    let arguments =
        "bench --device host --routine rope --type f32 --size 1x1x2x3,1x1x2x4 --mebibytes 1";
    let Outcome { succeeded, out, errors } = manymat(arguments, &[]);
    assert!(!succeeded && errors.contains("1x1x2x3") && errors.contains("whole pairs"), "{errors}");
    assert!(out.contains("1x1x2x4") && !out.contains("1x1x2x3"), "{out}");
}

#[test]
fn tune_saves_winners_that_only_a_tuned_bench_reads() {
    let folder = tempfile::tempdir().unwrap();
    let there = [("MANYMAT_TUNING_DIR", folder.path().to_str().unwrap())];
    let shapes = "--device host --type f32 --size 3,4x5x6 --count 2 --mebibytes 1";
    let Outcome { succeeded, out, errors } = manymat(&format!("tune {shapes}"), &there);
    assert!(succeeded && out.contains("gemm f32 4x5x6") && errors.is_empty(), "{out}{errors}");
    assert!(manymat("devices --device host", &there).out.contains("tuned problems: 2"));

    let file = out.lines().last().unwrap().split_once(", in ").unwrap().1;
    std::fs::write(file, "{").unwrap();
    for (command, warns) in
        [("bench", false), ("bench --tuned", true), ("tune", true), ("tune", false)]
    {
        let Outcome { succeeded, errors, .. } = manymat(&format!("{command} {shapes}"), &there);
        assert!(succeeded && errors.contains("it is damaged") == warns, "{command}: {errors}");
        let notice = format!("set aside as {}\n", file.replace(".json", ".ignored-1"));
        assert_eq!(
            errors.matches(&notice).count(),
            usize::from(warns && command == "tune"),
            "{errors}"
        );
    }
}

#[test]
fn a_report_has_every_step_and_replaces_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("my report.txt");
    let report = || {
        let arguments = "report --device host --brief --family fused".split(' ');
        run(arguments.chain(file.to_str()), &[])
    };
    let Outcome { succeeded, errors, .. } = report();
    let text = std::fs::read_to_string(&file).unwrap();
    assert!(succeeded, "{errors}{text}");
    for expected in
        ["[chosen]", "passed, 0 failed", "$ manymat bench --routine kalman", "0 of 3 steps failed"]
    {
        assert!(text.contains(expected), "{expected}: {text}");
    }

    let Outcome { succeeded, errors, .. } = report();
    assert!(!succeeded && errors.contains("cannot create"), "{errors}");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), text);
}
