//! The options of `manymat bench`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::EnumValueParser;
use manymat::Path;

use super::peers::PeerName;
use super::shapes::Shapes;
use crate::names::{CaseInsensitive, one_of, part};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub(super) shapes: Shapes,
    /// Use the implementations that `manymat tune` saved, instead of the defaults
    #[arg(long, conflicts_with_all = ["path", "implementations"])]
    pub(super) tuned: bool,
    /// Libraries to time on the same data. They are loaded at run time. For any product, they run
    /// the gemm of the same shape
    #[arg(long, value_delimiter = ',', value_name = "PEER", value_parser = CaseInsensitive(EnumValueParser::<PeerName>::new()))]
    pub(super) against: Vec<PeerName>,
    /// Force a path, through a plan
    #[arg(long, value_parser = |text: &str| one_of(text, Path::ALL))]
    pub(super) path: Option<Path>,
    /// Time each cell's first N implementations, through plans
    #[arg(long, value_name = "N")]
    pub(super) implementations: Option<NonZeroUsize>,
    /// Plot the share of the roofline against size
    #[arg(long, value_name = "FILE.svg")]
    pub(super) plot: Option<PathBuf>,
    /// Print a JSON list with a row for each cell, in place of the table
    #[arg(long)]
    pub(super) json: bool,
    /// Plan each cell and print the implementation that it takes, without timing anything
    #[arg(long, conflicts_with_all = ["implementations", "plot", "json"])]
    pub(super) plans: bool,
    /// Only compile the K-th of N parts of the cells into the kernel cache, so that processes can share that work
    #[arg(long, value_name = "K/N", value_parser = part, conflicts_with_all = ["plans", "plot", "json"])]
    pub(super) precompile: Option<(usize, usize)>,
}

impl Options {
    /// How many of a cell's `listed` implementations are timed. If none is listed, one is tried anyway, so
    /// that planning reports the reason.
    pub(super) fn implementations_of(&self, listed: usize) -> usize {
        self.implementations.map_or(1, usize::from).min(listed.max(1))
    }
}
