//! Runs the dispatch matrix and presents its figures.
//!
//! The matrix is every way of calling modules, with each number of modules. These files time it or
//! count its instructions, hold the counts to their limits, and print the manual's tables and chart.

mod chart;
mod core_costs;
pub mod counts;
mod limits;
mod paths;
pub mod times;

use crate::dispatch::{Body, Cell, Dispatcher, Shape};
use benches::{Case, Table};

fn cases(cells: &[Cell]) -> Vec<Case<'_>> {
    let name = |cell: &Cell| format!("{}, {}", cell.dispatcher, cell.shape);
    cells
        .iter()
        .map(|cell| Case::new(name(cell), |iterations| cell.run(iterations)))
        .collect()
}

/// One measurement for each cell of the matrix.
struct Grid<T>(Vec<(Dispatcher, Shape, T)>);

impl<T> Grid<T> {
    fn new(cells: &[Cell], measurements: Vec<T>) -> Self {
        let pairs = cells.iter().zip(measurements);
        Self(
            pairs
                .map(|(cell, value)| (cell.dispatcher, cell.shape, value))
                .collect(),
        )
    }

    fn get(&self, dispatcher: Dispatcher, shape: Shape) -> Option<&T> {
        let found = self
            .0
            .iter()
            .find(|cell| (cell.0, cell.1) == (dispatcher, shape));
        found.map(|cell| &cell.2)
    }

    fn iter(&self) -> impl Iterator<Item = (Dispatcher, Shape, &T)> {
        self.0.iter().map(|cell| (cell.0, cell.1, &cell.2))
    }

    fn bodies(&self) -> Vec<Body> {
        distinct(self.0.iter().map(|cell| cell.1.body))
    }

    fn shapes(&self, body: Body) -> Vec<Shape> {
        let shapes = self.0.iter().map(|cell| cell.1);
        distinct(shapes.filter(|shape| shape.body == body))
    }

    /// A row for each dispatcher, and a column for each shape with this body.
    fn table(&self, title: &str, body: Body, text: impl Fn(Shape, &T) -> String) -> Table {
        let dispatchers = distinct(self.0.iter().map(|cell| cell.0));
        let rows = dispatchers.into_iter().map(|row| (row.to_string(), row));
        table(title, rows, &self.shapes(body), |dispatcher, shape| {
            Some(text(shape, self.get(dispatcher, shape)?))
        })
    }
}

/// The named rows against the shapes. Rows with no text are left out.
fn table<R: Copy>(
    title: &str,
    rows: impl Iterator<Item = (String, R)>,
    shapes: &[Shape],
    text: impl Fn(R, Shape) -> Option<String>,
) -> Table {
    let columns = shapes.iter().map(Shape::to_string);
    let mut table = Table::new([title.to_owned()].into_iter().chain(columns));
    for (name, row) in rows {
        let cells: Vec<_> = shapes.iter().map(|&shape| text(row, shape)).collect();
        if cells.iter().any(Option::is_some) {
            let cells = cells.into_iter().map(Option::unwrap_or_default);
            table.row([name].into_iter().chain(cells));
        }
    }
    table
}

fn distinct<T: PartialEq>(values: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for value in values {
        if !seen.contains(&value) {
            seen.push(value);
        }
    }
    seen
}
