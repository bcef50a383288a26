//! The dispatch matrix under criterion. An iteration calls each of a shape's hooks once.

#[path = "../src/dispatch/mod.rs"]
mod dispatch;

use criterion::{BenchmarkId, Criterion, Throughput};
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
        group.bench_function(id, |bencher| {
            bencher.iter_custom(|iterations| {
                let start = Instant::now();
                cell.run(iterations);
                start.elapsed()
            });
        });
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}
