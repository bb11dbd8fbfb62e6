//! Printing each measurement as soon as it is made, in a table or as JSON.

use std::io::{self, Write};

use anyhow::Result;
use manymat::Device;

use super::Options;
use super::roofline::Roofline;
use super::row::{Row, Work};
use crate::output::{duration, print_row};

/// The columns of the table before this one are aligned to the left.
const FIRST_FIGURE: usize = 5;
/// Rows are printed before all are known, so these columns have fixed widths.
const PATH_WIDTH: usize = "register-tiled".len();
const TIME_WIDTH: usize = "1234.567 ms".len();

pub struct Report {
    /// `None` for JSON.
    table: Option<Table>,
    rows: Vec<Row>,
}

impl Report {
    /// Prints the heading for cells that do these `works`, and are compared with these `peers`.
    pub fn start(
        device: &Device,
        roofline: &Roofline,
        works: &[Work],
        peers: Vec<&'static str>,
        options: &Options,
    ) -> Result<Self> {
        if options.json {
            writeln!(io::stdout(), "[")?;
            return Ok(Self { table: None, rows: Vec::new() });
        }
        writeln!(io::stdout(), "{device}; {}\nroofline: {roofline}\n", device.info().driver)?;
        let table = Table::start(works, peers, options.implementations.is_some())?;
        Ok(Self { table: Some(table), rows: Vec::new() })
    }

    /// In JSON, each row is one line that begins with its comma, so a reader can take the rows as they come.
    pub fn add(&mut self, row: Row) -> Result<()> {
        match &self.table {
            Some(table) => table.print(&row)?,
            None => {
                let separator = if self.rows.is_empty() { ' ' } else { ',' };
                writeln!(io::stdout(), "{separator}{}", serde_json::to_string(&row)?)?;
            }
        }
        self.rows.push(row);
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<Row>> {
        match &self.table {
            Some(table) => table.print_means(&self.rows)?,
            None => writeln!(io::stdout(), "]")?,
        }
        Ok(self.rows)
    }
}

struct Table {
    widths: Vec<usize>,
    peers: Vec<&'static str>,
    shows_tilings: bool,
}

fn labels(work: &Work, path: &str) -> Vec<String> {
    let Work { routine, size, form, count, .. } = work;
    vec![routine.clone(), work.types(), size.clone(), form.clone(), path.into(), count.to_string()]
}

impl Table {
    fn start(works: &[Work], peers: Vec<&'static str>, shows_tilings: bool) -> io::Result<Self> {
        let mut header =
            vec!["routine", "type", "size", "form", "path", "count", "time", "roofline"];
        let mut widths = vec![0, 0, 0, 0, PATH_WIDTH, 0, TIME_WIDTH, 0];
        for peer in &peers {
            header.extend([peer, "speed-up"]);
            widths.extend([TIME_WIDTH, 0]);
        }
        let header = Vec::from_iter(header.into_iter().map(String::from));
        for line in works.iter().map(|work| labels(work, "")).chain([header.clone()]) {
            for (width, text) in widths.iter_mut().zip(line) {
                *width = text.chars().count().max(*width);
            }
        }
        print_row(&header, &widths, FIRST_FIGURE)?;
        Ok(Self { widths, peers, shows_tilings })
    }

    fn print(&self, row: &Row) -> io::Result<()> {
        let mut line = labels(&row.work, row.path.as_deref().unwrap_or("-"));
        line.extend([duration(row.seconds), format!("{:.1}%", row.percent_of_roofline())]);
        line.extend(self.peers.iter().flat_map(|peer| match row.peers.get(peer) {
            Some(&seconds) => [duration(seconds), format!("{:.2}×", seconds / row.seconds)],
            None => ["-".into(), "-".into()],
        }));
        print_row(&line, &self.widths, FIRST_FIGURE)?;
        match &row.implementation {
            Some(tiling) if self.shows_tilings => writeln!(io::stdout(), "    {tiling}"),
            _ => Ok(()),
        }
    }

    fn print_means(&self, rows: &[Row]) -> io::Result<()> {
        let Some(share) = geometric_mean(rows.iter().map(Row::percent_of_roofline)) else {
            return Ok(());
        };
        let mut line = Vec::from(["", "", "", "", "geometric mean", "", ""].map(String::from));
        line.push(format!("{share:.1}%"));
        for peer in &self.peers {
            let speed_ups = rows.iter().filter_map(|row| Some(row.peers.get(peer)? / row.seconds));
            let mean = geometric_mean(speed_ups).map_or("-".into(), |mean| format!("{mean:.2}×"));
            line.extend([String::new(), mean]);
        }
        print_row(&line, &self.widths, FIRST_FIGURE)
    }
}

fn geometric_mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let logarithms = Vec::from_iter(values.map(f64::ln));
    let count = logarithms.len() as f64;
    (count > 0.0).then(|| f64::exp(logarithms.iter().sum::<f64>() / count))
}
