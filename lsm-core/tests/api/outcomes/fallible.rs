//! `Result<Option<T>, E>`.

use lsm_core::HookKind;

use super::fixture::{Directory, Host, Refused, builder, call, observed, on_every_back_end, told};
use crate::fixture::{block_on, in_own_process};

/// The result of the plain hook, which the async one must give too, whoever waits.
fn both(host: Host, script: &str) -> Result<Option<&'static str>, Refused> {
    let plain = call!(host, find(script));
    let lines = told();
    for waits in ["", " early:wait", " late:wait"] {
        let script = format!("{script}{waits}");
        assert_eq!(call!(host, fetch(&script).await), plain);
        assert_eq!(told().len(), lines.len());
    }
    plain
}

#[test]
fn the_first_error_or_answer_ends_the_chain() {
    on_every_back_end(builder(false), |host| {
        assert_eq!(both(host, ""), Ok(None));
        assert_eq!(both(host, "late:answer"), Ok(Some("late")));
        assert_eq!(both(host, "late:deny"), Err(Refused("late")));
        assert_eq!(both(host, "early:answer late:deny"), Ok(Some("early")));
        assert_eq!(both(host, "early:deny late:answer"), Err(Refused("early")));
        assert_eq!(both(host, "unnamed late:answer"), Err(Refused("rules")));
    });
}

#[test]
fn a_permissive_error_is_reported_and_its_answer_counts() {
    on_every_back_end(observed(builder(false)).permissive("early"), |host| {
        assert_eq!(both(host, "early:deny"), Ok(None));
        assert_eq!(both(host, "early:deny late:deny"), Err(Refused("late")));
        assert_eq!(both(host, "early:answer late:deny"), Ok(Some("early")));

        assert_eq!(
            call!(host, find("early:deny late:answer")),
            Ok(Some("late"))
        );
        assert!(call!(host, fetch("late:deny").await).is_err());
        let expected = [
            r#"early would deny find(script="early:deny late:answer"): "early""#,
            r#"late answered find(script="early:deny late:answer"): "late""#,
            r#"late denied fetch(script="late:deny"): "late""#,
        ];
        assert_eq!(told(), expected);
    });
}

#[test]
fn a_stop_tells_an_error_from_an_answer() {
    let (sender, stops) = std::sync::mpsc::channel();
    let stack = builder(false).on_stop(move |stop| sender.send(stop.is_denial()).unwrap());
    let stack = stack.build().unwrap();
    assert!(stack.hooks().find("late:deny").is_err());
    assert!(stack.hooks().find("late:answer").is_ok());
    assert_eq!(stops.try_iter().collect::<Vec<_>>(), [true, false]);
    assert_eq!(Directory::FIND.kind(), HookKind::FallibleQuery);
}

#[test]
fn before_boot_there_is_no_answer() {
    in_own_process(|| {
        assert_eq!(Directory::find("early:deny"), Ok(None));
        assert_eq!(block_on(Directory::fetch("early:deny")), Ok(None));
    });
}

#[cfg(feature = "metrics")]
#[test]
fn stops_are_counted_by_module_hook_and_outcome() {
    use metrics_util::debugging::{DebugValue, DebuggingRecorder};

    let stack = builder(false).on_stop(lsm_core::count_stop);
    let stack = stack.permissive("early").build().unwrap();
    let recorder = DebuggingRecorder::new();
    metrics::with_local_recorder(&recorder, || {
        for script in ["", "early:deny late:deny", "late:deny", "late:answer"] {
            _ = stack.hooks().find(script);
        }
    });
    let counters = recorder.snapshotter().snapshot().into_vec();
    let counts = counters.iter().map(|(key, _, _, value)| {
        let labels = key.key().labels();
        let labels: Vec<_> = labels
            .map(|l| format!("{}={}", l.key(), l.value()))
            .collect();
        assert_eq!(key.key().name(), "lsm_stops_total");
        let DebugValue::Counter(count) = value else {
            panic!("{value:?}");
        };
        format!("{} {count}", labels.join(" "))
    });
    let expected = [
        "set=Directory module=early hook=find outcome=would_deny 1",
        "set=Directory module=late hook=find outcome=denied 2",
        "set=Directory module=late hook=find outcome=answered 1",
    ];
    assert_eq!(counts.collect::<Vec<_>>(), expected);
}
