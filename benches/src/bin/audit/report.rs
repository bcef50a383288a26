//! The two tables, and the targets that the counts must meet.

use benches::callgrind::Counts;
use benches::timing::Samples;
use benches::{Table, machine};

pub const COLUMNS: [&str; 6] = [
    "List",
    "Aligned compact rules",
    "Unlikely mask, unswitched",
    "Lock-free daemon test",
    "Index, watches first",
    "Module",
];
const LIST: usize = 0;
const MODULE: usize = COLUMNS.len() - 1;

/// For one call, with the measuring loop taken off the instructions.
#[derive(Default)]
pub struct Figures {
    instructions: f64,
    l1d_misses: f64,
    mispredictions: f64,
    bytes: usize,
    time: Option<Samples>,
}

impl Figures {
    pub fn new(bytes: usize) -> Self {
        Self {
            bytes,
            ..Self::default()
        }
    }
}

pub struct Row<'a> {
    pub name: &'a str,
    pub real: bool,
    pub size: usize,
    pub workload: &'static str,
    pub calls: f64,
    /// By the module, while it filtered.
    pub allocations: usize,
    pub columns: Vec<Figures>,
}

impl Row<'_> {
    /// One for each column, and then one for the loop alone.
    pub fn set_counts(&mut self, counts: &[Counts]) {
        // The empty filter's `ret` is part of every other filter, not of the loop.
        let overhead = counts[COLUMNS.len()].instructions - self.calls;
        for (figures, counts) in self.columns.iter_mut().zip(counts) {
            figures.instructions = (counts.instructions - overhead) / self.calls;
            figures.l1d_misses = counts.l1d_misses.max(0.0) / self.calls;
            figures.mispredictions = counts.mispredictions.max(0.0) / self.calls;
        }
    }

    pub fn set_times(&mut self, times: Vec<Samples>) {
        for (figures, time) in self.columns.iter_mut().zip(times) {
            figures.time = Some(time);
        }
    }

    pub fn missed_targets(&self) -> Vec<String> {
        let (list, module) = (&self.columns[LIST], &self.columns[MODULE]);
        let opens = self.workload == "opens";
        let targets = [
            (
                opens || module.instructions <= 15.0,
                "at most 15 instructions",
            ),
            (
                self.size > 0 || module.instructions <= 2.0,
                "a hook that is switched off",
            ),
            (
                module.instructions <= list.instructions,
                "no more instructions than the list",
            ),
            (
                !(opens && self.real) || 5.0 * module.instructions <= list.instructions,
                "a fifth of the list's instructions",
            ),
            (
                module.bytes <= 512 * self.size + (16 << 10),
                "512 bytes a rule plus 16 KiB",
            ),
            (self.allocations == 0, "no allocation"),
        ];
        (targets.iter().filter(|(met, _)| !met))
            .map(|(_, target)| format!("{}, {}: expected {target}", self.name, self.workload))
            .collect()
    }

    fn nanos(&self, figures: &Figures) -> String {
        let time = figures.time.as_ref();
        time.map_or("-".into(), |time| {
            format!("{:.1}", time.nanos() / self.calls)
        })
    }
}

pub fn print(rows: &[Row<'_>]) {
    println!(
        "{}\n\nEach cell is for one call: the list / the module.\n",
        machine()
    );
    let mut table = Table::new([
        "Call",
        "Rules",
        "Instructions",
        "L1D misses",
        "Branch misses",
        "ns",
        "List's time over module's",
        "Bytes held",
    ]);
    for row in rows {
        let (list, module) = (&row.columns[LIST], &row.columns[MODULE]);
        let both = |cell: &dyn Fn(&Figures) -> String| format!("{} / {}", cell(list), cell(module));
        let times = list.time.as_ref().zip(module.time.as_ref());
        table.row([
            row.workload.into(),
            row.name.into(),
            both(&|figures| format!("{:.0}", figures.instructions)),
            both(&|figures| format!("{:.1}", figures.l1d_misses)),
            both(&|figures| format!("{:.1}", figures.mispredictions)),
            both(&|figures| row.nanos(figures)),
            times.map_or("-".into(), |(list, module)| {
                list.ratio_to(module).to_string()
            }),
            both(&|figures| figures.bytes.to_string()),
        ]);
    }
    println!(
        "{table}\nEach idea alone, added to the list: instructions / L1D misses / branch misses / ns.\n"
    );

    let mut table = Table::new(["Call", "Rules"].iter().chain(&COLUMNS));
    for row in rows.iter().filter(|row| row.size > 0) {
        let cells = row.columns.iter().map(|figures| {
            let Figures {
                instructions,
                l1d_misses,
                mispredictions,
                ..
            } = figures;
            let nanos = row.nanos(figures);
            format!("{instructions:.0} / {l1d_misses:.1} / {mispredictions:.1} / {nanos}")
        });
        table.row(
            [row.workload.into(), row.name.into()]
                .into_iter()
                .chain(cells),
        );
    }
    println!("{table}");
}
