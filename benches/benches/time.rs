//! The dispatch matrix and every path under criterion. An iteration calls each of a shape's hooks once.

#[path = "../src/dispatch/mod.rs"]
mod dispatch;

use criterion::{Bencher, BenchmarkId, Criterion, Throughput};
use std::time::{Duration, Instant};

fn main() -> anyhow::Result<()> {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(700))
        .nresamples(10_000)
        .configure_from_args();
    let mut group = criterion.benchmark_group("dispatch");
    for cell in dispatch::matrix()?.cells {
        let dispatch::Shape {
            hooks,
            modules,
            body,
        } = cell.shape;
        let id = BenchmarkId::new(
            format!("{:?}", cell.dispatcher),
            format!("{hooks}x{modules} {body:?}"),
        );
        group.throughput(Throughput::Elements(hooks.into()));
        group.bench_function(id, |bencher| time(bencher, |n| cell.run(n)));
    }
    group.finish();
    let mut group = criterion.benchmark_group("paths");
    for pair in dispatch::paths::boot()?.pairs {
        for (side, calls) in [("ours", &pair.ours), ("peer", &pair.peer)] {
            let id = BenchmarkId::new(
                format!("{:?}", pair.path),
                format!("{} {side}", pair.modules),
            );
            group.bench_function(id, |bencher| time(bencher, |n| calls.run(n)));
        }
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}

fn time(bencher: &mut Bencher<'_>, run: impl Fn(u64)) {
    bencher.iter_custom(|iterations| {
        let start = Instant::now();
        run(iterations);
        start.elapsed()
    });
}
