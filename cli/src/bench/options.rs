use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::EnumValueParser;
use manymat::Path;

use super::peers::PeerName;
use super::shapes::Shapes;
use crate::names::{Forgiving, one_of};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub(super) shapes: Shapes,
    /// Take the winners of `manymat tune`, and not the defaults
    #[arg(long, conflicts_with_all = ["path", "implementations"])]
    pub(super) tuned: bool,
    /// Libraries to time on the same data. They are loaded at run time, and for any product run
    /// gemm of its shape
    #[arg(long, value_delimiter = ',', value_name = "PEER", value_parser = Forgiving(EnumValueParser::<PeerName>::new()))]
    pub(super) against: Vec<PeerName>,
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
    /// Plan each cell and print the implementation that it takes, without timing anything
    #[arg(long, conflicts_with_all = ["implementations", "plot", "json"])]
    pub(super) plans: bool,
}

impl Options {
    /// How many of a cell's `listed` implementations are timed. With none, planning the first says why.
    pub(super) fn implementations_of(&self, listed: usize) -> usize {
        self.implementations.map_or(1, usize::from).min(listed.max(1))
    }
}
