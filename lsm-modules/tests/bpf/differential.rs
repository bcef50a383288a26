//! The JIT against the interpreter, on seeded programs. `LSM_BPF_SEEDS` sets how many.

use crate::generate::{Choose, compare_functions, compare_in_hook};
use crate::host::{object_file, stack};

fn for_each_seed(compare: impl Fn(Choose<'_>) -> bool) {
    let seeds = std::env::var("LSM_BPF_SEEDS").map_or(100, |seeds| seeds.parse().unwrap());
    let finishes = |&seed: &u64| {
        let mut rng = fastrand::Rng::with_seed(seed);
        compare(&mut |limit| rng.u64(..limit))
    };
    let finished = (0..seeds).filter(finishes).count() as u64;
    // Both ends must be exercised for the comparison to mean anything.
    assert!(
        seeds / 3 < finished && finished < seeds,
        "{finished} of {seeds} finished"
    );
}

#[test]
fn functions_on_bare_memory() {
    for_each_seed(compare_functions);
}

#[test]
fn programs_with_arguments_maps_and_helpers() {
    let (canvas, stack) = (object_file("canvas"), stack());
    for_each_seed(|choose| compare_in_hook(choose, &canvas, &stack));
}
