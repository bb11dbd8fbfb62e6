//! Plots of the share of the roofline against size, with a panel for each routine, form and type.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use plotters::coord::Shift;
use plotters::prelude::*;
use serde::Deserialize;

const PANEL: (u32, u32) = (460, 300);
const TITLE_HEIGHT: u32 = 36;
const FONT: &str = "sans-serif";
/// Our colour, then the peers'. They can be told apart with colour blindness.
const COLORS: [RGBColor; 5] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(90, 90, 90),
];

/// The options of `manymat plot`.
#[derive(clap::Args)]
pub struct Options {
    /// The file to write
    #[arg(value_name = "FILE.svg")]
    path: PathBuf,
}

/// The fields of a row of `--json` that a plot needs.
#[derive(Deserialize)]
pub struct Point {
    device: String,
    routine: String,
    #[serde(rename = "type")]
    dtype: String,
    output_type: String,
    size: String,
    form: String,
    count: usize,
    clock: String,
    seconds: f64,
    roofline_seconds: f64,
    peers: BTreeMap<String, f64>,
}

impl Point {
    fn panel_title(&self) -> String {
        let Self { routine, dtype, output_type, form, count, .. } = self;
        let output = if dtype == output_type { String::new() } else { format!("→{output_type}") };
        let count = if self.clock == "wall" { format!(", count {count}") } else { String::new() };
        format!("{routine} {dtype}{output}, {form}{count}")
    }

    /// The percentage of the roofline that `peer` reached, or that we did if there is no `peer`.
    fn percent(&self, peer: Option<&str>) -> Option<f64> {
        let seconds = peer.map_or(Some(&self.seconds), |peer| self.peers.get(peer))?;
        Some(100.0 * self.roofline_seconds / seconds)
    }
}

/// `manymat plot`
pub fn run(options: &Options) -> Result<()> {
    let points: Vec<Point> = serde_json::from_reader(io::stdin().lock())
        .context("the standard input is not the output of `manymat bench --json`")?;
    draw(&points, &options.path)
}

/// Lets a benchmark fail before its measurements, rather than after them, if it cannot write `path`.
pub fn check_writable(path: &Path) -> Result<()> {
    let existed = path.exists();
    let opened = OpenOptions::new().append(true).create(true).open(path);
    opened.with_context(|| format!("cannot write {}", path.display()))?;
    if !existed {
        fs::remove_file(path)?;
    }
    Ok(())
}

pub fn draw(points: &[Point], path: &Path) -> Result<()> {
    ensure!(!points.is_empty(), "there are no rows to plot");
    let panels: Vec<_> = points.chunk_by(|a, b| a.panel_title() == b.panel_title()).collect();
    let (down, across) = (panels.len().div_ceil(2), panels.len().min(2));
    let mut svg = String::new();
    {
        let size = (PANEL.0 * across as u32, PANEL.1 * down as u32 + TITLE_HEIGHT);
        let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        page.fill(&WHITE)?;
        let body = page.titled(&points[0].device, (FONT, 20))?;
        for (area, points) in body.split_evenly((down, across)).iter().zip(panels) {
            draw_panel(area, points)?;
        }
        page.present()?;
    }
    fs::write(path, svg).with_context(|| format!("cannot write {}", path.display()))
}

fn draw_panel(area: &DrawingArea<SVGBackend<'_>, Shift>, points: &[Point]) -> Result<()> {
    let highest = points.iter().filter_map(|point| point.percent(None)).fold(100.0, f64::max);
    // Markers would hide a line of many points.
    let marker_size = if points.len() > 32 { 0 } else { 3 };
    let mut chart = ChartBuilder::on(area)
        .caption(points[0].panel_title(), (FONT, 17))
        .margin(10)
        .x_label_area_size(36)
        .y_label_area_size(48)
        .build_cartesian_2d(0..(points.len() - 1).max(1), 0.0..highest * 1.05)?;
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.1))
        .label_style((FONT, 14))
        .x_labels(12)
        .y_labels(6)
        .x_label_formatter(&|&index| {
            points.get(index).map(|point| point.size.clone()).unwrap_or_default()
        })
        .y_label_formatter(&|percent| format!("{percent:.0}"))
        .x_desc("size")
        .y_desc("% of roofline")
        .draw()?;
    let peers = BTreeSet::from_iter(points.iter().flat_map(|point| point.peers.keys()));
    let names = [None].into_iter().chain(peers.into_iter().map(|peer| Some(peer.as_str())));
    for (peer, color) in names.zip(COLORS) {
        let line = (0..).zip(points).filter_map(|(x, point)| Some((x, point.percent(peer)?)));
        chart
            .draw_series(
                LineSeries::new(line, color.filled().stroke_width(2)).point_size(marker_size),
            )?
            .label(peer.unwrap_or("manymat"))
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], color.stroke_width(2)));
    }
    let mut legend = chart.configure_series_labels();
    Ok(legend.position(SeriesLabelPosition::LowerRight).label_font((FONT, 14)).draw()?)
}
