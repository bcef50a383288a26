//! `Reporter`.

use std::convert::Infallible;
use std::thread;

use lsm_core::{Reporter, Stack, module};

use super::fixture::{Directory, Hooks, Refused, builder, call, observed, on_every_back_end, told};

/// What follows the result in each line.
fn parts() -> Vec<String> {
    let part = |line: String| line.rsplit_once("): ").unwrap().1.to_owned();
    told().into_iter().map(part).collect()
}

#[test]
fn a_denial_names_its_part_and_no_other_denial_does() {
    on_every_back_end(observed(builder(false)), |host| {
        assert!(call!(host, check("deny=a")).is_err());
        assert_eq!(
            told(),
            [r#"rules denied check(script="deny=a"): "rules" by a"#]
        );
        assert!(call!(host, fetch("early:wait deny=b").await).is_err());
        assert!(call!(host, check("unnamed")).is_err());
        assert!(call!(host, check("late:deny")).is_err());
        assert_eq!(parts(), [r#""rules" by b"#, r#""rules""#, r#""late""#]);
    });
}

#[test]
fn a_part_that_is_not_enforced_is_reported_and_the_call_goes_on() {
    on_every_back_end(observed(builder(false)), |host| {
        assert_eq!(call!(host, find("try=a late:answer")), Ok(Some("late")));
        let line = r#"rules would deny find(script="try=a late:answer"): "rules" by a"#;
        assert_eq!(told()[0], line);
        assert!(call!(host, fetch("try=a try=b deny=c").await).is_err());
        assert_eq!(
            parts(),
            ["a", "b", "c"].map(|part| format!("\"rules\" by {part}"))
        );
        assert_eq!(call!(host, label("try=a")), None);
        assert_eq!(told(), [""; 0]);
    });
}

#[test]
fn a_hook_that_is_called_on_the_way_out_keeps_its_own_name() {
    on_every_back_end(observed(builder(false)), |host| {
        assert!(call!(host, check("nest=outer")).is_err());
        assert_eq!(parts(), [r#""rules" by inner"#, r#""rules" by outer"#]);
    });
}

#[test]
fn threads_keep_their_own_names() {
    let stack = &observed(builder(false)).build().unwrap();
    thread::scope(|threads| {
        for name in ["a", "b", "c"] {
            threads.spawn(move || {
                for _ in 0..500 {
                    assert!(stack.hooks().check(&format!("deny={name}")).is_err());
                    assert_eq!(parts(), [format!("\"rules\" by {name}")]);
                }
            });
        }
    });
}

#[test]
fn a_name_stays_one_bounded_word() {
    let stack = observed(builder(false)).build().unwrap();
    let long = "é".repeat(100);
    for (name, shown) in [
        ("a\nb\"\u{1b}", r#""a\nb\"\u{1b}""#.to_owned()),
        ("", r#""""#.to_owned()),
        (&long, format!("\"{}...\"", &long[..128])),
    ] {
        assert!(
            stack
                .hooks()
                .check(&format!("try={name} deny={name}"))
                .is_err()
        );
        assert_eq!(parts(), vec![format!("\"rules\" by {shown}"); 2]);
    }
}

/// Names a denial, which it makes only if the script is not empty.
struct Fickle(Reporter);

#[module(name = "fickle")]
impl Hooks for Fickle {
    fn check(&self, script: &str) -> Result<(), Refused> {
        self.0.blame(script);
        script.is_empty().then_some(()).ok_or(Refused("fickle"))
    }
}

struct Wrapper(Fickle);

#[module(name = "wrapper")]
impl Hooks for Wrapper {
    fn check(&self, script: &str) -> Result<(), Refused> {
        _ = self.0.check(script);
        Err(Refused("wrapper"))
    }
}

#[test]
fn a_name_that_is_left_behind_goes_to_no_other_module() {
    let fickle = |cx: &mut lsm_core::Init<Directory>| Fickle(cx.reporter::<Fickle>());
    let stack = observed(Stack::builder())
        .module_with(move |cx| Ok::<_, Infallible>(fickle(cx)))
        .module_with(move |cx| Ok::<_, Infallible>(Wrapper(fickle(cx))));
    let stack = stack.build().unwrap();
    for _ in 0..10 {
        assert!(stack.hooks().check("").is_err());
        assert_eq!(parts(), [r#""wrapper""#]);
    }
    assert!(stack.hooks().check("a").is_err());
    assert_eq!(parts(), [r#""fickle" by a"#]);
}
