//! % of roofline against size: a panel for each routine, form and type.

use std::fs::{self, OpenOptions};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use manymat::Device;
use plotters::coord::Shift;
use plotters::prelude::*;

use super::report::{Row, peer_names};
use super::timing::Clock;

const PANEL: (u32, u32) = (460, 300);
const TITLE_HEIGHT: u32 = 36;
const FONT: &str = "sans-serif";
/// Ours, then the peers'. They stay apart under colour blindness.
const COLORS: [RGBColor; 5] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(90, 90, 90),
];

pub struct Plot(PathBuf);

impl Plot {
    /// Fails now, rather than after the measurements, if `path` cannot be written.
    pub fn create(path: &Path) -> Result<Self> {
        let existed = path.exists();
        let opened = OpenOptions::new().append(true).create(true).open(path);
        opened.with_context(|| format!("cannot write {}", path.display()))?;
        if !existed {
            fs::remove_file(path)?;
        }
        Ok(Self(path.into()))
    }

    pub fn draw(self, device: &Device, rows: &[Row]) -> Result<()> {
        let title = |Row { work, .. }: &Row| {
            let count = (work.clock == Clock::Wall).then(|| format!(", count {}", work.count));
            format!("{} {}, {}{}", work.routine, work.types(), work.form, count.unwrap_or_default())
        };
        let panels: Vec<_> = rows.chunk_by(|a, b| title(a) == title(b)).collect();
        let (down, across) = (panels.len().div_ceil(2), panels.len().min(2));
        let mut svg = String::new();
        {
            let size = (PANEL.0 * across as u32, PANEL.1 * down as u32 + TITLE_HEIGHT);
            let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
            page.fill(&WHITE)?;
            let body = page.titled(&device.to_string(), (FONT, 20))?;
            for (area, rows) in body.split_evenly((down, across)).iter().zip(panels) {
                draw_panel(area, &title(&rows[0]), rows)?;
            }
            page.present()?;
        }
        fs::write(&self.0, svg).with_context(|| format!("cannot write {}", self.0.display()))
    }
}

fn draw_panel(area: &DrawingArea<SVGBackend<'_>, Shift>, title: &str, rows: &[Row]) -> Result<()> {
    let highest = rows.iter().map(|row| row.percent_of_roofline(row.seconds)).fold(100.0, f64::max);
    let mut chart = ChartBuilder::on(area)
        .caption(title, (FONT, 17))
        .margin(10)
        .x_label_area_size(36)
        .y_label_area_size(48)
        .build_cartesian_2d(0..(rows.len() - 1).max(1), 0.0..highest * 1.05)?;
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.1))
        .label_style((FONT, 14))
        .x_labels(12)
        .y_labels(6)
        .x_label_formatter(&|&index| {
            rows.get(index).map(|row| row.work.size.clone()).unwrap_or_default()
        })
        .y_label_formatter(&|percent| format!("{percent:.0}"))
        .x_desc("size")
        .y_desc("% of roofline")
        .draw()?;
    let names = [None].into_iter().chain(peer_names(rows).into_iter().map(Some));
    for (peer, color) in names.zip(COLORS) {
        let seconds =
            |row: &Row| peer.map_or(Some(row.seconds), |peer| row.peers.get(peer).copied());
        let points = rows
            .iter()
            .enumerate()
            .filter_map(|(index, row)| Some((index, row.percent_of_roofline(seconds(row)?))));
        chart
            .draw_series(LineSeries::new(points, color.filled().stroke_width(2)).point_size(3))?
            .label(peer.unwrap_or("manymat"))
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], color.stroke_width(2)));
    }
    let mut legend = chart.configure_series_labels();
    Ok(legend.position(SeriesLabelPosition::LowerRight).label_font((FONT, 14)).draw()?)
}
