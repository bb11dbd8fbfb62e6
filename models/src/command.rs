//! Command-line code that `embed` and `generate` share.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use manymat::{Device, Queue, Specialize};
use serde::de::DeserializeOwned;

/// The option that chooses a device.
#[derive(clap::Args)]
pub struct DeviceOption {
    /// The device: cuda, cuda:N, opencl, opencl:N, opencl:gpu, opencl:cpu or host [default: the best]
    #[arg(long, env = "MANYMAT_DEVICE", value_name = "SELECTOR")]
    device: Option<String>,
}

impl DeviceOption {
    /// Opens a queue on the chosen device, and prints the device's name to standard error.
    pub fn queue(&self) -> Result<Queue> {
        let device = match self.device.as_deref() {
            None | Some("") => Device::best()?,
            Some(selector) => Device::open(selector)?,
        };
        eprintln!("device: {device}");
        // A model repeats the same few shapes in every layer, so it pays to specialise kernels even for small
        // ones.
        Ok(device.queue()?.specializing(Specialize::Always))
    }
}

/// The contents of a text file.
pub fn read_text(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// The contents of a file that `pytorch.py expected` wrote.
pub fn read_expected<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_text(path)?)
        .with_context(|| format!("{} does not hold this program's expected values", path.display()))
}

/// Prints any error with its causes, and returns the exit code.
pub fn report(outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    // A reader such as `head` may close the pipe early, which is not worth a message.
    if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) {
        eprintln!("error: {error:#}");
    }
    ExitCode::FAILURE
}
