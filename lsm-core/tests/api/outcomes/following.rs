//! `Inspector::ended`.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use lsm_core::inspect::{Arguments, Inspecting, Inspector};
use lsm_core::{Stack, Switch};

use super::fixture::{Directory, Host, builder, call, observed, on_every_back_end, told};

const RULE: &str = match cfg!(feature = "std") {
    true => r#"Denied { module: "rules", part: Some("r") }"#,
    false => r#"Denied { module: "rules", part: None }"#,
};

fn set(switches: &[Switch], on: bool) {
    switches.iter().for_each(|switch| switch.set(on).unwrap());
}

fn each_call_ends_once(host: Host) {
    for (script, ending) in [
        ("", "Passed"),
        ("try=r", "Passed"),
        ("early:wait late:wait", "Passed"),
        ("early:deny", r#"Denied { module: "early", part: None }"#),
        ("early:answer", r#"Answered { module: "early" }"#),
        ("early:wait deny=r", RULE),
        (
            "late:wait late:deny",
            r#"Denied { module: "late", part: None }"#,
        ),
        ("late:answer", r#"Answered { module: "late" }"#),
    ] {
        let plain = call!(host, find(script));
        assert_eq!(plain.is_err(), ending.starts_with("Denied"));
        assert_eq!(call!(host, fetch(script).await), plain);
        let expected = ["find", "fetch"].map(|hook| format!("{hook}({script}) {ending}"));
        assert_eq!(told(), expected);
    }
    call!(host, note(""));
    assert_eq!(call!(host, label("")), None);
    assert_eq!(told(), ["note() Passed", "label() Passed"]);
}

fn none_ends(host: Host) {
    assert!(call!(host, find("")).is_ok() && call!(host, fetch("").await).is_ok());
    assert!(call!(host, find("early:deny")).is_err() && call!(host, find("late:deny")).is_err());
    assert_eq!(told(), [""; 0]);
}

#[test]
fn a_follower_learns_each_ending_while_both_its_switches_are_on() {
    on_every_back_end(builder(false), |host| {
        let rules = host.rules();
        none_ends(host);
        set(&rules.endings, true);
        each_call_ends_once(host);
        set(&rules.calls, false);
        none_ends(host);
        set(&rules.calls, true);
        each_call_ends_once(host);
        set(&rules.endings, false);
        none_ends(host);
    });
}

#[test]
fn a_hook_can_be_followed_from_boot() {
    on_every_back_end(builder(true), each_call_ends_once);
}

#[test]
fn a_lone_follower_is_told() {
    on_every_back_end(builder(true).order("rules"), |host| {
        assert!(call!(host, check("")).is_ok() && call!(host, check("deny=r")).is_err());
        assert_eq!(told(), ["check() Passed", &format!("check(deny=r) {RULE}")]);
    });
}

#[test]
fn the_name_of_a_denial_that_was_not_followed_goes_to_no_later_one() {
    on_every_back_end(builder(false), |host| {
        assert!(call!(host, check("deny=old")).is_err());
        assert!(call!(host, fetch("deny=old").await).is_err());
        set(&host.rules().endings, true);
        assert!(call!(host, check("unnamed")).is_err());
        let ending = r#"check(unnamed) Denied { module: "rules", part: None }"#;
        assert_eq!(told(), [ending]);
    });
}

#[test]
fn a_permissive_denial_is_not_the_ending() {
    on_every_back_end(observed(builder(true)).permissive("early"), |host| {
        assert!(call!(host, check("early:deny")).is_ok());
        let stop = r#"early would deny check(script="early:deny"): "early""#;
        assert_eq!(told(), [stop, "check(early:deny) Passed"]);
    });
}

#[test]
fn switching_under_load_changes_no_verdict_and_tells_no_call_twice() {
    on_every_back_end(builder(false), |host| {
        let done = AtomicBool::new(false);
        thread::scope(|threads| {
            threads.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    set(&host.rules().endings, true);
                    set(&host.rules().endings, false);
                }
            });
            let scripts = ["", "early:deny", "deny=r", "late:deny"].into_iter();
            let is_right = |script: &str| {
                call!(host, check(script)).is_ok() == script.is_empty() && told().len() <= 1
            };
            let all_right = scripts.cycle().take(4000).all(is_right);
            done.store(true, Ordering::Relaxed);
            assert!(all_right);
        });
    });
}

#[test]
fn following_without_saying_so_fails_the_boot() {
    struct Deaf;

    impl Inspector<Directory> for Deaf {
        const NAME: &str = "deaf";
        type Denial = super::fixture::Denial;

        fn check<A: Arguments<Directory>>(&self, _: &A) -> Result<(), Self::Denial> {
            Ok(())
        }
    }

    let builder = Stack::<Directory>::builder().module_with(|cx| {
        cx.follow(Directory::CHECK, true);
        Ok::<_, Infallible>(Inspecting(Deaf))
    });
    assert!(
        builder
            .build()
            .unwrap_err()
            .to_string()
            .contains("`FOLLOWS`")
    );
}
