//! The tables: whole operations, their hooks alone, and the targets.

use benches::Table;
use benches::timing::{Estimate, Ratio, Samples};

/// One workload's times in the four columns.
pub struct Columns {
    pub no_hooks: Samples,
    pub list: Samples,
    pub retpolines: Samples,
    pub static_calls: Samples,
}

pub struct Row {
    pub name: &'static str,
    pub whole: Columns,
    /// Absent for an operation that has no hook.
    pub hooks_alone: Option<Columns>,
    /// The most time that the hooks alone should take, against the list without retpolines.
    pub target: Option<f64>,
}

/// The mean covers `rows`; the `others` follow it.
pub fn whole_operations(rows: &[Row], others: &[Row]) -> Table {
    let mut table = Table::new([
        "Whole operation",
        "No hooks, ns",
        "Linked list",
        "With retpolines",
        "Booted stack",
        "Its gain on retpolines",
    ]);
    let cells = |name: &str, nanos: String, [list, retpolines, ours, gain]: [Ratio; 4]| {
        let times = [list, retpolines, ours].map(|ratio| format!("{ratio:.3}"));
        [name.to_owned(), nanos]
            .into_iter()
            .chain(times)
            .chain([percent_gain(gain)])
    };
    let line = |row: &Row| {
        cells(
            row.name,
            format!("{:.0}", row.whole.no_hooks.nanos()),
            ratios(&row.whole),
        )
    };
    let means = std::array::from_fn(|column| {
        geometric_mean(rows.iter().map(|row| ratios(&row.whole)[column]))
    });
    let mean = cells("**Geometric mean**", String::new(), means);
    for line in rows
        .iter()
        .map(line)
        .chain([mean])
        .chain(others.iter().map(line))
    {
        table.row(line);
    }
    table
}

fn ratios(times: &Columns) -> [Ratio; 4] {
    [
        times.list.ratio_to(&times.no_hooks),
        times.retpolines.ratio_to(&times.no_hooks),
        times.static_calls.ratio_to(&times.no_hooks),
        times.retpolines.ratio_to(&times.static_calls),
    ]
}

/// The gain in operations per second, which is what UnixBench scores.
fn percent_gain(ratio: Ratio) -> String {
    if ratio.within_noise() {
        return "within noise".to_owned();
    }
    let Estimate { value, low, high } = ratio.0;
    let [value, low, high] = [value, low, high].map(|ratio| (ratio - 1.0) * 100.0);
    format!("{value:+.1}% ({low:+.1} to {high:+.1})")
}

/// Rows are measured apart, so the errors of their logarithms add in quadrature.
fn geometric_mean(ratios: impl ExactSizeIterator<Item = Ratio>) -> Ratio {
    let count = ratios.len() as f64;
    let (mut sum, mut below, mut above) = (0.0, 0.0, 0.0);
    for Ratio(Estimate { value, low, high }) in ratios {
        sum += value.ln();
        below = (value / low).ln().hypot(below);
        above = (high / value).ln().hypot(above);
    }
    let [value, low, high] = [sum, sum - below, sum + above].map(|log| (log / count).exp());
    Ratio(Estimate { value, low, high })
}

pub fn hooks_alone<'a>(rows: impl Iterator<Item = &'a Row>) -> Table {
    let mut table = Table::new([
        "Hooks alone, ns",
        "No hooks",
        "Linked list",
        "With retpolines",
        "Booted stack",
        "Against the list",
        "Retpoline list's cost removed, %",
    ]);
    for row in rows {
        let Some(times) = &row.hooks_alone else {
            continue;
        };
        let removed = percent_removed(times);
        let columns = [
            &times.no_hooks,
            &times.list,
            &times.retpolines,
            &times.static_calls,
        ];
        let nanos = columns.map(|time| format!("{:.1}", time.nanos()));
        let against_list = times.static_calls.ratio_to(&times.list).to_string();
        let comparisons = [against_list, format!("{removed:.1}")];
        table.row(
            [row.name.to_owned()]
                .into_iter()
                .chain(nanos)
                .chain(comparisons),
        );
    }
    table
}

pub fn targets(rows: &[Row]) -> Table {
    let mut table = Table::new([
        "Target: hooks alone, against the list",
        "Measured",
        "At most",
        "Result",
    ]);
    for row in rows {
        let (Some(times), Some(limit)) = (&row.hooks_alone, row.target) else {
            continue;
        };
        let ratio = times.static_calls.ratio_to(&times.list);
        let result = if ratio.0.value <= limit {
            "met"
        } else {
            "MISSED"
        };
        table.row([row.name, &ratio.to_string(), &format!("{limit}x"), result]);
    }
    table
}

/// Of what the retpoline list adds to a host with no hooks, the share that static calls do not.
fn percent_removed(times: &Columns) -> Estimate {
    let [none, retpolines, ours] =
        [&times.no_hooks, &times.retpolines, &times.static_calls].map(Samples::rounds);
    let share =
        |round: usize| (retpolines[round] - ours[round]) / (retpolines[round] - none[round]);
    Estimate::median_of((0..none.len()).map(|round| 100.0 * share(round)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_of_four_rows_has_half_their_error() {
        let ratio = |value: f64| {
            Ratio(Estimate {
                value,
                low: value / 1.21,
                high: value * 1.21,
            })
        };
        let Ratio(mean) = geometric_mean([1.0, 2.0, 2.0, 4.0].map(ratio).into_iter());
        assert_eq!(mean.to_string(), "2.00 (1.82 to 2.20)");
    }

    #[test]
    fn the_share_removed_leaves_out_the_hosts_own_time() {
        let time = |nanos| Samples::new("", [nanos]);
        let times = Columns {
            no_hooks: time(10.0),
            list: time(20.0),
            retpolines: time(30.0),
            static_calls: time(15.0),
        };
        assert_eq!(percent_removed(&times).value, 75.0);
    }
}
