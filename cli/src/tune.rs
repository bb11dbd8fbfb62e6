//! `manymat tune`

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use manymat::tuning::{Report, Search, Trial};
use manymat::{Device, DeviceError, Error, Path, Queue};

use crate::bench::{Cell, Shapes};
use crate::names::one_of;
use crate::output::{duration, progress};

#[derive(clap::Args)]
#[command(mut_arg("routine", |arg| arg.help("Products, as named in manymat::blas").long_help(None)))]
#[command(mut_arg("form", |arg| arg.help("How the operands are laid out and scaled: the products' forms in `manymat bench --help`").hide_possible_values(true)))]
#[command(mut_arg("dtype", |arg| arg.help("Types: f32, f64, c32, c64, f16, bf16 [default: the first four, as far as the device has them]")))]
#[command(mut_arg("size", |arg| arg.help("Sizes: N, a range FIRST-LAST, or MxNxK [default: 2 to 32]").long_help(None)))]
#[command(mut_arg("tf32", |arg| arg.help("Tune for queues that let products round f32 and c32 inputs to tf32")))]
#[command(mut_arg("count", |arg| arg.help("Numbers of items, in place of filling --mebibytes").long_help(None)))]
pub struct Options {
    #[command(flatten)]
    shapes: Shapes,
    /// Try only this path against the default
    #[arg(long, value_parser = |text: &str| one_of(text, Path::ALL))]
    path: Option<Path>,
    /// Try each path's first N implementations [default: 12]
    #[arg(long, value_name = "N")]
    implementations: Option<NonZeroUsize>,
}

/// A line on the device's tuning file.
pub fn status(device: &Device) -> String {
    match (device.tuning_file(), device.tuned_problems()) {
        (None, _) => "tuning is off".into(),
        (_, Err(error)) => format!("ignoring {error}"),
        (Some(file), Ok(count)) => format!("tuned problems: {count}, in {}", file.display()),
    }
}

pub fn warn_if_ignored(device: &Device) {
    if device.tuned_problems().is_err() {
        eprintln!("warning: {}", status(device));
    }
}

pub fn run(device: &Device, options: &Options) -> Result<()> {
    let all = options.shapes.cells(device)?;
    let cells = &all.routines;
    ensure!(
        cells.len() == all.len() && cells.iter().all(Cell::is_product),
        "only the products of manymat::blas can be tuned, such as gemm and syrk"
    );
    ensure!(
        device.tuning_file().is_some(),
        "tuning is off, so nothing could be saved: set MANYMAT_TUNING_DIR to a folder"
    );
    warn_if_ignored(device);
    options.shapes.print_seed();

    let (queue, mut out, mut failures) =
        (device.queue()?.with_precision(options.shapes.precision()), io::stdout(), Vec::new());
    writeln!(out, "{device}; {}", device.info().driver)?;
    for (index, cell) in cells.iter().enumerate() {
        let bar = progress("tuning", 1).with_message(format!(
            "{cell} ({} of {})",
            index + 1,
            cells.len()
        ));
        bar.tick();
        let already_aside = device.tuning_file_set_aside();
        let outcome = tune(&queue, cell, options, &bar);
        bar.finish_and_clear();
        if let Some(path) =
            device.tuning_file_set_aside().filter(|path| Some(path) != already_aside.as_ref())
        {
            eprintln!("warning: the old tuning file was set aside as {}", path.display());
        }
        match outcome {
            Ok(report) => {
                writeln!(out, "{cell}: {}", summary(&report))?;
                failures.extend(report.trials.iter().filter_map(|trial| match &trial.time {
                    // Only compiling shows that an implementation needs larger groups than it may have.
                    Ok(_) | Err(Error::Device(DeviceError::GroupTooLarge { .. })) => None,
                    Err(error) => Some(format!("{cell}, {}: {error}", trial.implementation)),
                }));
            }
            // No later problem could be saved either.
            Err(error) if matches!(error.downcast_ref(), Some(Error::TuningFile { .. })) => {
                bail!(error)
            }
            Err(error) => failures.push(format!("{cell}: {error:#}")),
        }
    }
    writeln!(out, "{}", status(device))?;
    ensure!(failures.is_empty(), "these failed, and were not saved:\n{}", failures.join("\n"));
    Ok(())
}

fn tune(queue: &Queue, cell: &Cell, options: &Options, bar: &ProgressBar) -> Result<Report> {
    let mut search = Search::new().on_trial(|trial: &Trial| {
        bar.inc(1);
        bar.set_length(bar.position() + trial.remaining as u64);
        ControlFlow::Continue(())
    });
    if let Some(count) = options.implementations {
        search = search.per_path(count.get());
    }
    let described = cell.case.describe(queue)?.context("it is no product")?;
    Ok(described.tune(queue, options.path, search)?)
}

fn summary(Report { winner, time, default_time, trials, .. }: &Report) -> String {
    let seconds = time.as_secs_f64();
    let verdict = match default_time {
        None => "in place of the default, which failed".into(),
        Some(_) if *winner == trials[0].implementation => "the default".into(),
        Some(default) => format!("{:.2}× the default", default.as_secs_f64() / seconds),
    };
    format!("{}, {verdict}, of {} tried\n    {winner}", duration(seconds), trials.len())
}
