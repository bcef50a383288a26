//! Runs the dispatch matrix and presents its figures.

mod chart;
mod core_costs;
pub mod counts;
pub mod times;

use crate::dispatch::{Cell, Dispatcher, Shape};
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

    fn dispatchers(&self) -> Vec<Dispatcher> {
        distinct(self.0.iter().map(|cell| cell.0))
    }

    fn shapes(&self) -> Vec<Shape> {
        distinct(self.0.iter().map(|cell| cell.1))
    }

    /// A row for each dispatcher and a column for each shape. Rows with no text are left out.
    fn table(&self, title: &str, text: impl Fn(Dispatcher, Shape, &T) -> Option<String>) -> Table {
        let shapes = self.shapes();
        let mut table = Table::new(
            [title.to_owned()]
                .into_iter()
                .chain(shapes.iter().map(Shape::to_string)),
        );
        for dispatcher in self.dispatchers() {
            let cell = |&shape| text(dispatcher, shape, self.get(dispatcher, shape)?);
            let cells: Vec<_> = shapes.iter().map(cell).collect();
            if cells.iter().any(Option::is_some) {
                let cells = cells.into_iter().map(Option::unwrap_or_default);
                table.row([dispatcher.to_string()].into_iter().chain(cells));
            }
        }
        table
    }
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
