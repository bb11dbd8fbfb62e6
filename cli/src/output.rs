//! Tables on standard output, and progress on standard error.

use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressStyle};

/// A bar that is drawn only on a terminal.
pub fn progress(what: &'static str, steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {bar:40} {pos}/{len} {wide_msg}");
    let bar = ProgressBar::new(steps as u64).with_prefix(what);
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

/// Formats a time in milliseconds, or in microseconds where those would show too few digits.
pub fn duration(seconds: f64) -> String {
    if seconds < 1e-4 {
        format!("{:.2} µs", seconds * 1e6)
    } else {
        format!("{:.3} ms", seconds * 1e3)
    }
}

/// Prints rows in aligned columns: the first `labels` columns to the left, and the rest to the right.
pub fn print_table(rows: &[Vec<String>], labels: usize) -> io::Result<()> {
    let width =
        |column: usize| rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    rows.iter().try_for_each(|row| print_row(row, &widths, labels))
}

/// Prints one row of a table whose columns have these `widths`.
pub fn print_row(row: &[String], widths: &[usize], labels: usize) -> io::Result<()> {
    let cells = row.iter().zip(widths).enumerate().map(|(column, (cell, &width))| {
        if column < labels { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
    });
    writeln!(io::stdout(), "{}", cells.collect::<Vec<_>>().join("  ").trim_end())
}
