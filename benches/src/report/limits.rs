//! The limits that CI holds counts to.

use anyhow::{Result, ensure};
use benches::Table;

/// Each limit's name, the count, and the most that it may be.
#[derive(Default)]
pub struct Limits(Vec<(String, f64, f64)>);

impl Limits {
    /// There is no count for a row that needs patched code where there is none.
    pub fn add(&mut self, name: String, count: Option<f64>, limit: impl Into<f64>) {
        self.0
            .extend(count.map(|count| (name, count, limit.into())));
    }

    /// Prints the limits, and fails if a count is over its own.
    pub fn enforce(&self) -> Result<()> {
        print!("{}", self.table());
        let all_met = self.0.iter().all(|(_, count, limit)| count <= limit);
        ensure!(all_met, "a count is over its limit");
        Ok(())
    }

    fn table(&self) -> Table {
        let mut table = Table::new(["Target", "Measured", "At most", "Result"]);
        for (name, count, limit) in &self.0 {
            let result = if count <= limit { "met" } else { "MISSED" };
            table.row([name, &count.to_string(), &limit.to_string(), result]);
        }
        table
    }
}
