//! Markdown tables that also read well in a terminal.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;

/// A Markdown table. The first column is aligned left and the others right.
#[derive(Debug)]
pub struct Table {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A table with these column titles.
    pub fn new(header: impl IntoIterator<Item: ToString>) -> Self {
        Self {
            header: cells(header),
            rows: Vec::new(),
        }
    }

    /// Appends a row. Cells missing from its end are blank.
    ///
    /// # Panics
    ///
    /// If the row has more cells than the header.
    pub fn row(&mut self, row: impl IntoIterator<Item: ToString>) -> &mut Self {
        let mut row = cells(row);
        assert!(row.len() <= self.header.len(), "too many cells: {row:?}");
        row.resize(self.header.len(), String::new());
        self.rows.push(row);
        self
    }

    fn width(&self, column: usize) -> usize {
        let lines = self.rows.iter().chain([&self.header]);
        lines
            .map(|line| line[column].chars().count())
            .fold(3, usize::max)
    }
}

fn cells(values: impl IntoIterator<Item: ToString>) -> Vec<String> {
    values
        .into_iter()
        .map(|value| value.to_string().replace('|', "\\|"))
        .collect()
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: Vec<_> = (0..self.header.len()).map(|c| self.width(c)).collect();
        let rule = widths
            .iter()
            .enumerate()
            .map(|(column, &width)| match column {
                0 => "-".repeat(width),
                _ => format!("{:->width$}", ":"),
            })
            .collect();
        for line in [&self.header, &rule].into_iter().chain(&self.rows) {
            for (column, (cell, &width)) in line.iter().zip(&widths).enumerate() {
                match column {
                    0 => write!(f, "| {cell:<width$} ")?,
                    _ => write!(f, "| {cell:>width$} ")?,
                }
            }
            writeln!(f, "|")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pads_short_rows_and_escapes_bars() {
        let mut table = Table::new(["Case", "ns"]);
        table.row(["a|b", "12.5"]).row(["c"]);
        let expected = "| Case |   ns |\n| ---- | ---: |\n| a\\|b | 12.5 |\n| c    |      |\n";
        assert_eq!(table.to_string(), expected);
    }
}
