use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use manymat::{DType, Device, DeviceKind, Path};
use manymat_suite::{FLOATS, Routine};

use super::cell::{Cell, Form};
use super::peers::PeerName;
use crate::names::one_of;

/// Keeps products of sizes far from overflow.
const LARGEST_SIZE: usize = 1 << 16;

#[derive(clap::Args)]
pub struct Options {
    /// Routines, as named in manymat::blas
    #[arg(long, value_delimiter = ',', default_value = "gemm", value_parser = routine)]
    routine: Vec<Routine>,
    /// Types: f32, f64, c32, c64, f16, bf16 [default: the first four, as far as the device has them]
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',', value_parser = |text: &str| one_of(text, &FLOATS))]
    dtype: Vec<DType>,
    /// Sizes: N, a range FIRST-LAST, or MxNxK
    #[arg(long, value_delimiter = ',', default_value = "2,3,4,6,8,12,16,20,24,32", value_parser = sizes)]
    size: Vec<Sizes>,
    /// How the operands are laid out and scaled
    #[arg(long, value_delimiter = ',', default_value = "plain")]
    form: Vec<Form>,
    /// Libraries to time on the same data. They are loaded at run time, and run gemm of each shape
    #[arg(long, value_delimiter = ',', value_name = "PEER")]
    pub(super) against: Vec<PeerName>,
    /// The size of each cell's operands together [default: 768 on a GPU, 192 on a CPU]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    mebibytes: Option<u32>,
    /// Force a path, through a plan
    #[arg(long, value_parser = |text: &str| one_of(text, Path::ALL))]
    pub(super) path: Option<Path>,
    /// Time each cell's first N implementations, through plans
    #[arg(long, value_name = "N")]
    pub(super) implementations: Option<NonZeroUsize>,
    /// Draw % of roofline against size, as SVG
    #[arg(long, value_name = "FILE.svg")]
    pub(super) plot: Option<PathBuf>,
    /// Print a JSON list with a row for each cell, in place of the table
    #[arg(long)]
    pub(super) json: bool,
}

#[derive(Clone)]
struct Sizes(Vec<[usize; 3]>);

fn routine(text: &str) -> Result<Routine, String> {
    // A result for the whole batch cannot be checked from a sample of it.
    let all = Routine::PRODUCTS.into_iter().chain(Routine::HOUSEKEEPING);
    one_of(text, &all.filter(|routine| !routine.is_over_batch()).collect::<Vec<_>>())
}

fn sizes(text: &str) -> Result<Sizes, String> {
    let size =
        |part: &str| part.trim().parse().ok().filter(|size| (1..=LARGEST_SIZE).contains(size));
    let parts =
        |separators: &[char]| text.split(separators).map(size).collect::<Option<Vec<usize>>>();
    match (parts(&['x', 'X', '×']).as_deref(), parts(&['-']).as_deref()) {
        (Some(&[n]), _) => Ok(Sizes(vec![[n; 3]])),
        (Some(&[m, n, k]), _) => Ok(Sizes(vec![[m, n, k]])),
        (_, Some(&[first, last])) if first <= last => {
            Ok(Sizes((first..=last).map(|n| [n; 3]).collect()))
        }
        _ => Err(format!("give N, FIRST-LAST or MxNxK, with sizes from 1 to {LARGEST_SIZE}")),
    }
}

impl Options {
    /// Far more than the caches hold, but within the device's memory.
    pub(super) fn bytes(&self, device: &Device) -> usize {
        let info = device.info();
        let usual = if info.kind == DeviceKind::Gpu { 768 << 20 } else { 192 << 20 };
        let fitting = (info.max_allocation / 2).min(usual);
        self.mebibytes.map_or(fitting, |mebibytes| u64::from(mebibytes) << 20) as usize
    }

    pub(super) fn cells(&self, device: &Device) -> Result<Vec<Cell>> {
        let usual: Vec<_> =
            FLOATS[..4].iter().copied().filter(|&dtype| device.supports(dtype)).collect();
        let mut cells = Vec::new();
        for &routine in &self.routine {
            for &form in &self.form {
                for &dtype in if self.dtype.is_empty() { &usual } else { &self.dtype } {
                    ensure!(device.supports(dtype), "{device} has no {dtype}");
                    let sizes = self.size.iter().flat_map(|sizes| &sizes.0);
                    cells.extend(
                        sizes.map(|&sizes| {
                            Cell::new(routine, dtype, sizes, form, self.bytes(device))
                        }),
                    );
                }
            }
        }
        Ok(cells)
    }
}
