//! `manymat report`
//!
//! Each step is a process of its own, so that a driver that crashes in one of them does not end the report.

use std::env::consts::{ARCH, OS};
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use manymat::Device;
use manymat_testkit::Family;

use crate::names;

#[derive(clap::Args)]
pub struct Options {
    /// The file to write, which must not exist yet
    #[arg(default_value = "manymat-report.txt")]
    file: PathBuf,
    /// Check only a few small cases, and time only small batches
    #[arg(long)]
    brief: bool,
    /// Only these families: products, solvers, operators, fused, ragged [default: all]
    #[arg(long, value_delimiter = ',', value_parser = |text: &str| names::one_of(text, &Family::ALL))]
    family: Vec<Family>,
}

/// The cells that stand for the speed of a family.
fn cells(family: Family) -> &'static str {
    match family {
        Family::Products => "--routine gemm --size 4,8,16,32,64,256",
        Family::Solvers => "--routine potrf,gesv,geqrf,heev --size 4,16,32,64",
        Family::Operators => "--routine softmax,layer_norm,mha_dense --size 128",
        Family::Fused => "--routine kalman",
        Family::Ragged => "--routine ragged_gemm --size 32",
    }
}

impl Options {
    /// The arguments of each command. All checks come first, since they matter more.
    fn steps(&self) -> Vec<String> {
        let families =
            Family::ALL.into_iter().filter(|it| self.family.is_empty() || self.family.contains(it));
        let (depth, batch) =
            if self.brief { (" --brief", " --type f32 --mebibytes 4") } else { ("", "") };
        let checks = families.clone().map(|family| format!("check --family {family}{depth}"));
        let benchmarks = families.map(|family| format!("bench {}{batch} --verbose", cells(family)));
        ["devices".into()].into_iter().chain(checks).chain(benchmarks).collect()
    }
}

pub fn run(device: &Device, options: &Options) -> Result<()> {
    let (path, steps) = (options.file.display(), options.steps());
    let mut file =
        File::create_new(&options.file).with_context(|| format!("cannot create {path}"))?;
    writeln!(file, "manymat {} on {ARCH} {OS}, with {device}", env!("CARGO_PKG_VERSION"))?;
    let mut failures = 0;
    for step in &steps {
        writeln!(io::stdout(), "manymat {step}")?;
        writeln!(file, "\n$ manymat {step}")?;
        let status = Command::new(std::env::current_exe()?)
            .args(["--device", &device.info().id])
            .args(step.split(' '))
            .stdout(file.try_clone()?)
            .stderr(file.try_clone()?)
            .status()?;
        if !status.success() {
            writeln!(file, "FAILED, with {status}")?;
            failures += 1;
        }
    }
    let summary = format!("{failures} of {} steps failed", steps.len());
    writeln!(file, "\n{summary}")?;
    ensure!(failures == 0, "{summary}: see {path}");
    Ok(writeln!(io::stdout(), "wrote {path}")?)
}
