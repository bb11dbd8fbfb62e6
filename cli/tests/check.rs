//! `manymat check`, as a user runs it: its selection of families, and its output as it goes.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

fn manymat(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_manymat"));
    command.args(arguments.split(' ')).env_remove("MANYMAT_DEVICE").env("MANYMAT_TUNING_DIR", "");
    command
}

/// Returns the standard output of a run that succeeds, and the standard error of one that fails.
fn run(arguments: &str) -> Result<String, String> {
    let output = manymat(arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// The first column of the final table.
fn routines(out: &str) -> Vec<&str> {
    let rows = out.lines().skip_while(|line| !line.starts_with("routine")).skip(1);
    let rows = rows.take_while(|line| !line.starts_with("paths:"));
    rows.map(|row| row.split(' ').next().unwrap()).collect()
}

#[test]
fn bad_selections_fail_with_a_reason() {
    let unknown = run("check --family sparse").unwrap_err();
    assert!(unknown.contains("products, solvers, operators, fused, ragged"), "{unknown}");
    let disjoint = run("check --family fused,ragged --routine gemm").unwrap_err();
    assert!(disjoint.contains("none of those routines belongs"), "{disjoint}");
}

#[test]
fn families_routines_paths_and_parts_select_cases() {
    let ragged = run("check --brief --family ragged --path generic --part 1/8").unwrap();
    assert_eq!(routines(&ragged), ["ragged_gemm", "ragged_trmm"], "{ragged}");
    assert!(ragged.contains("paths: generic\n2 passed, 0 failed"), "{ragged}");
    let fused = run("check --brief --family fused --routine fused,gemm --part 1/9").unwrap();
    assert_eq!(routines(&fused), ["fused"], "{fused}");
}

#[test]
fn results_reach_a_pipe_while_the_check_is_still_running() {
    let mut command = manymat("check --brief --family ragged --routine ragged_gemm --fuzz 600");
    let mut child = command.args(["--seed", "1"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let interim = lines.find(|line| line.starts_with('['));
    let is_running = child.try_wait().unwrap().is_none();
    child.kill().unwrap();
    child.wait().unwrap();
    let interim = interim.unwrap();
    assert!(is_running, "{interim}");
    assert!(
        interim.contains("3 cases, 0 failed") && interim.contains("ragged_gemm 0."),
        "{interim}"
    );
}
