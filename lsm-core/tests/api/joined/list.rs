//! One list, and the other options, over all the names.

use std::sync::{Arc, Mutex};

use lsm_core::{Error, Stack, module};

use super::{Conn, Http, HttpHooks, Kv, KvHooks, Lock, Mail, NO_STATE, Quota};
use super::{both, error, http, kv, order};

#[test]
fn one_list_orders_every_set_and_catches_a_typo() {
    let stack = both().order("lock,quota,cors").build().unwrap();
    let expected = "order: lock,quota,cors\n\
        module lock: on (listed); serves Kv\n\
        module quota: on (listed); serves Http, Kv\n\
        module cors: on (listed); serves Http\n\
        hook Http::request: quota,cors\n\
        hook Kv::set: lock,quota\n\
        hooks with no module: 1\n\
        back end: portable (this stack was built, not booted)";
    assert_eq!(stack.report().to_string(), expected);
    assert_eq!(stack.report().sets(), ["Http", "Kv"]);
    assert_eq!(stack.joined::<Kv>().unwrap().report(), stack.report());
    assert!(stack.joined::<Mail>().is_none());

    assert!(error(both().order("cors,lokc")).starts_with(
        "unknown module `lokc` (did you mean `lock`?); this program has: cors, lock, quota"
    ));
    assert_eq!(
        error(both().order("cors").require("lock")),
        "module `lock` is required, but is off (not listed)"
    );
}

#[test]
fn with_no_list_each_builder_keeps_its_own_order() {
    assert_eq!(order(both()), "cors,quota,lock");
    let web = Stack::builder().module_with(Quota::init);
    assert_eq!(order(web.and(kv().module_joined::<Quota>())), "lock,quota");

    // Only the third builder has both.
    let mail = Stack::<Mail>::builder().module_with_as("late", Quota::init);
    let joined = (Stack::builder().module_with_as("early", Quota::init))
        .and(Stack::<Kv>::builder().module_with_as("late", Quota::init))
        .and(mail.module_with_as("early", Quota::init));
    assert_eq!(order(joined), "late,early");

    let web = Stack::builder().module_with_as("a", Quota::init);
    let store = Stack::<Kv>::builder().module_with_as("b", Quota::init);
    let disagreeing =
        (web.module_with_as("b", Quota::init)).and(store.module_with_as("a", Quota::init));
    assert_eq!(order(disagreeing), "a,b");
}

#[test]
fn a_permissive_module_is_so_in_every_set_and_each_set_has_its_observers() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let note = |set| {
        let seen = Arc::clone(&seen);
        move |enforced| seen.lock().unwrap().push((set, enforced))
    };
    let (in_http, in_kv) = (note("http"), note("kv"));
    let web = http().module_with(Quota::init);
    let store = kv().module_joined::<Quota>();
    let joined = (web.on_stop(move |stop| in_http(stop.enforced())))
        .and(store.on_stop(move |stop| in_kv(stop.enforced())));
    let stack = joined.permissive("quota").build().unwrap();
    let conn = Conn(stack.blobs().unwrap());
    for _ in 0..2 {
        assert_eq!(stack.hooks().request(&conn, "home"), Ok(()));
        assert_eq!(stack.joined::<Kv>().unwrap().hooks().set(&conn, ""), Ok(()));
    }
    assert_eq!(*seen.lock().unwrap(), [("http", false), ("kv", false)]);
}

#[test]
fn options_given_before_the_join_hold_for_all() {
    assert_eq!(order(http().order("lock,cors").and(kv())), "lock,cors");
    assert_eq!(order(http().and(kv().order("cors"))), "cors");
    assert_eq!(order(http().order("cors").and(kv().order("cors"))), "cors");
    let lenient = http().and(kv().ignore_unknown());
    assert_eq!(order(lenient.order("yama,lock,cors")), "lock,cors");
    let demanding = http().and(kv().require("lock")).order("cors");
    assert!(matches!(
        demanding.build(),
        Err(Error::RequiredModuleOff { .. })
    ));
    let trial = http().and(kv().permissive("lock")).build().unwrap();
    let store = trial.joined::<Kv>().unwrap();
    assert_eq!(store.hooks().set(&NO_STATE, "locked"), Ok(()));
}

#[test]
fn an_option_given_before_the_join_cannot_weaken_another_set() {
    assert_eq!(
        error(http().order("cors").and(kv())),
        "`order` was called before `Kv` was joined, and would keep module `lock` from enforcing \
         there; call it after `and` if that is meant"
    );
    assert!(error(http().and(kv().order("lock"))).contains("module `cors`"));
    let trial = || {
        let web = http().module_with(Quota::init).permissive("Quota");
        web.and(kv().module_joined::<Quota>())
    };
    assert!(error(trial()).starts_with("`permissive` was called before `Kv` was joined"));
    trial().permissive("quota").build().unwrap();

    let lenient = || http().and(kv().ignore_unknown());
    let typo = || lenient().order("cosr,lock");
    assert!(error(typo()).starts_with("`ignore_unknown` was called before `Http` was joined"));
    assert_eq!(order(typo().ignore_unknown()), "lock");
    assert_eq!(order(lenient().order("lock")), "lock");

    let two_lists = || http().order("cors").and(kv().order("lock"));
    assert!(matches!(two_lists().build(), Err(Error::TwoLists)));
    assert_eq!(order(two_lists().order("lock")), "lock");
}

#[test]
fn a_set_is_joined_once() {
    let twice = || http().and(kv()).and(Stack::<Kv>::builder());
    let message = "two builders for `Kv` are joined; give all its modules to one";
    assert_eq!(error(twice()), message);
    assert_eq!(twice().boot().unwrap_err().to_string(), message);
    assert!(matches!(
        http().and(http()).build(),
        Err(Error::DuplicateSet { .. })
    ));
}

struct Mac;
struct Labels;
struct Edge;
struct Wavering;

#[module(name = "mac", exclusive)]
impl HttpHooks for Mac {}
#[module(name = "labels", exclusive)]
impl KvHooks for Labels {}
#[module(name = "closing", last)]
impl HttpHooks for Edge {}
#[module(name = "opening", first)]
impl KvHooks for Edge {}
#[module(name = "wavering", first)]
impl HttpHooks for Wavering {}
#[module(name = "wavering")]
impl KvHooks for Wavering {}

#[test]
fn exclusive_first_and_last_span_the_sets() {
    let joined = || {
        let store = Stack::<Kv>::builder().module(Labels).module(Edge);
        http().module(Mac).module(Edge).and(store)
    };
    let list = "labels,cors,mac";
    assert_eq!(order(joined().order(list)), "opening,labels,cors,closing");
    assert!(matches!(
        joined().build(),
        Err(Error::ExclusiveWithoutList { .. })
    ));

    let wavering = http().module(Wavering).and(kv().module(Wavering));
    assert!(matches!(
        wavering.build(),
        Err(Error::DeclaredDifferently { .. })
    ));
}

#[test]
fn unrelated_modules_cannot_share_a_name() {
    let store = Stack::<Kv>::builder().module_as("cors", Lock(""));
    let joined = Stack::<Http>::builder().module(super::Cors).and(store);
    assert!(error(joined).starts_with("two modules are named `cors`"));
}
