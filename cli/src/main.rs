//! The `manymat` command.

mod bench;
mod check;
mod devices;
mod names;
mod output;
mod report;
mod tune;

use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::{Parser, Subcommand};
use manymat::Device;

/// Batched BLAS, LAPACK and ML operators on CUDA, OpenCL and CPUs: list devices, check accuracy, measure speed, tune.
#[derive(Parser)]
#[command(name = "manymat", version)]
struct Arguments {
    /// The device: cuda, cuda:N, opencl, opencl:N, opencl:gpu, opencl:cpu, host, or host:avx2 and the like [default: the best]
    #[arg(long, global = true, env = "MANYMAT_DEVICE", value_name = "SELECTOR")]
    device: Option<String>,
    /// Log each kernel that is compiled or planned, and the library's warnings, to standard error
    #[arg(long, global = true)]
    verbose: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the devices that were found, and why any back end is missing
    Devices,
    /// Compare every routine, operator and path with the reference
    Check(check::Options),
    /// Time routines and operators against the roofline and other libraries
    Bench(bench::Options),
    /// Plot the output of `bench --json`, which it reads from standard input
    Plot(bench::plot::Options),
    /// Time the implementations of routines on your shapes, and save the fastest for all programs
    Tune(tune::Options),
    /// Run `devices`, `check` and `bench`, and write all that they print to one file, to send to the developers
    Report(report::Options),
}

/// Turns a panic into an error, so that the cell or round that it came from can be named.
fn isolated<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("it panicked")))
}

fn run(arguments: Arguments) -> Result<()> {
    if arguments.verbose {
        tracing_subscriber::fmt()
            .with_max_level(tracing::Level::DEBUG)
            .with_writer(io::stderr)
            .without_time()
            .init();
    }
    let open = || match arguments.device.as_deref() {
        None | Some("") => Device::best(),
        Some(selector) => Device::open(selector),
    };
    match &arguments.command {
        Command::Devices => devices::run(open()),
        Command::Check(options) => check::run(&open()?.with_tuning(None), options),
        Command::Bench(options) => bench::run(&open()?, options),
        Command::Plot(options) => bench::plot::run(options),
        Command::Tune(options) => tune::run(&open()?, options),
        Command::Report(options) => report::run(&open()?, options),
    }
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // A reader such as `head` may stop early, and needs no message about it.
            if error
                .downcast_ref::<io::Error>()
                .is_none_or(|error| error.kind() != ErrorKind::BrokenPipe)
            {
                eprintln!("error: {error:#}");
            }
            ExitCode::FAILURE
        }
    }
}
