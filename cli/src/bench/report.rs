//! The results as a table or as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use anyhow::Result;
use manymat::{DType, Device, Implementation};
use serde::Serialize;

use super::roofline::Roofline;
use super::timing::Clock;
use crate::output::{duration, print_table};

/// What a cell computes, and the least that it takes.
#[derive(Serialize)]
pub struct Work {
    pub routine: String,
    #[serde(rename = "type")]
    pub dtype: String,
    #[serde(rename = "output_type")]
    pub output: String,
    pub size: String,
    #[serde(flatten)]
    pub dimensions: Dimensions,
    pub form: String,
    pub count: usize,
    pub clock: Clock,
    pub bytes: f64,
    pub flops: f64,
    /// The type whose peak rate bounds it, if any does.
    #[serde(skip)]
    pub peak: Option<DType>,
}

impl Work {
    /// The type, and the output's if it is another.
    pub fn types(&self) -> String {
        let Self { dtype, output, .. } = self;
        if dtype == output { dtype.clone() } else { format!("{dtype}→{output}") }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Dimensions {
    Product {
        m: usize,
        n: usize,
        k: usize,
    },
    /// An operator's: enough for another program to repeat the cell.
    Tensors {
        inputs: BTreeMap<String, Tensor>,
        outputs: Vec<Tensor>,
    },
}

#[derive(Serialize)]
pub struct Tensor {
    #[serde(rename = "type")]
    pub dtype: String,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
}

/// One measurement. Its fields are those of `--json`, which later releases keep.
#[derive(Serialize)]
pub struct Row {
    pub device: String,
    #[serde(flatten)]
    pub work: Work,
    pub path: Option<String>,
    pub implementation: Option<String>,
    pub seconds: f64,
    pub roofline_seconds: f64,
    /// The part of the roofline that memory alone sets.
    pub memory_floor_seconds: f64,
    pub error_ratio: f64,
    pub peers: BTreeMap<&'static str, f64>,
}

impl Row {
    pub fn new(
        device: &Device,
        work: Work,
        implementation: Option<Implementation>,
        seconds: f64,
        error_ratio: f64,
        roofline: &Roofline,
        peers: BTreeMap<&'static str, f64>,
    ) -> Self {
        Self {
            device: device.to_string(),
            path: implementation.as_ref().map(|implementation| implementation.path().to_string()),
            implementation: implementation.as_ref().map(Implementation::to_string),
            seconds,
            roofline_seconds: roofline.seconds(&work),
            memory_floor_seconds: roofline.memory_floor(&work),
            work,
            error_ratio,
            peers,
        }
    }

    pub fn percent_of_roofline(&self, seconds: f64) -> f64 {
        100.0 * self.roofline_seconds / seconds
    }
}

pub fn peer_names(rows: &[Row]) -> BTreeSet<&'static str> {
    rows.iter().flat_map(|row| row.peers.keys().copied()).collect()
}

pub fn print_json(rows: &[Row]) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(rows)?)?)
}

pub fn print(device: &Device, roofline: &Roofline, rows: &[Row], shows_tiles: bool) -> Result<()> {
    let mut out = io::stdout();
    writeln!(out, "{device}; {}", device.info().driver)?;
    write!(out, "roofline: copy {:.1} GB/s", roofline.copy_rate / 1e9)?;
    for peak in &roofline.peaks {
        write!(out, "; {} {:.0} GFLOP/s ({})", peak.dtype, peak.flops_rate / 1e9, peak.reached_by)?;
    }
    writeln!(out, "\n")?;

    let peers = peer_names(rows);
    let header =
        ["routine", "type", "size", "form", "path", "count", "time", "roofline"].map(String::from);
    let peer_headers = peers.iter().flat_map(|peer| [peer.to_string(), "speed-up".into()]);
    let mut table = vec![header.into_iter().chain(peer_headers).collect::<Vec<_>>()];
    for row in rows {
        let path =
            if shows_tiles { &row.implementation } else { &row.path }.clone().unwrap_or("-".into());
        let mut line = vec![
            row.work.routine.clone(),
            row.work.types(),
            row.work.size.clone(),
            row.work.form.clone(),
            path,
        ];
        line.extend([row.work.count.to_string(), duration(row.seconds)]);
        line.push(format!("{:.1}%", row.percent_of_roofline(row.seconds)));
        line.extend(peers.iter().flat_map(|peer| match row.peers.get(peer) {
            Some(&seconds) => [duration(seconds), format!("{:.2}×", seconds / row.seconds)],
            None => ["-".into(), "-".into()],
        }));
        table.push(line);
    }
    let mut means = vec![String::new(); 7];
    means[4] = "geometric mean".into();
    means.push(format!(
        "{:.1}%",
        geometric_mean(rows.iter().map(|row| row.percent_of_roofline(row.seconds)))
    ));
    for peer in &peers {
        let speed_ups = rows.iter().filter_map(|row| Some(row.peers.get(peer)? / row.seconds));
        means.extend([String::new(), format!("{:.2}×", geometric_mean(speed_ups))]);
    }
    table.push(means);
    Ok(print_table(&table, 5)?)
}

fn geometric_mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.fold((0.0, 0.0), |(sum, count), value| (sum + value.ln(), count + 1.0));
    f64::exp(sum / count)
}
