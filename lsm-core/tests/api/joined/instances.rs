//! A module that serves several sets.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;

use lsm_core::inspect::{Arguments, InspectedSet, Inspecting, Inspector};
use lsm_core::{Error, Init, Stack, Switch, hooks, module};

use super::{Conn, Http, HttpHooks, Kv, KvHooks, Mail, NO_STATE, Quota, Verdict};
use super::{error, http, kv, order};

fn assert_one<M: HttpHooks + KvHooks>(stack: &Stack<Http>) -> &M {
    let module = stack.module::<M>().unwrap();
    assert!(ptr::eq(
        module,
        stack.joined::<Kv>().unwrap().module().unwrap()
    ));
    module
}

#[test]
fn three_sets_share_an_instance_and_its_state_however_they_are_nested() {
    let web = || http().module_joined::<Quota>();
    let store = || kv().module_joined::<Quota>();
    let mail = || Stack::<Mail>::builder().module_with(Quota::init);
    for joined in [
        web().and(store()).and(mail()),
        web().and(store().and(mail())),
    ] {
        let stack = joined.build().unwrap();
        assert_one::<Quota>(&stack);
        let (store, mail) = (
            stack.joined::<Kv>().unwrap(),
            stack.joined::<Mail>().unwrap(),
        );
        let conn = Conn(store.blobs().unwrap());
        assert_eq!(stack.hooks().request(&conn, "home"), Ok(()));
        assert_eq!(store.hooks().set(&conn, "key"), Ok(()));
        assert_eq!(mail.hooks().send(&conn), Err("quota"));
    }
}

#[test]
fn of_two_set_ups_only_the_first_runs_and_the_report_says_so() {
    let web = http().module_from(|cx| Ok(Quota(cx.blob())));
    let store = kv().module_with(|_| -> Result<Quota, Error> { panic!("set up twice") });
    let stack = web.and(store).build().unwrap();
    assert_one::<Quota>(&stack);
    let line = "; serves Http, Kv; the set-up given to Kv did not run\n";
    assert!(
        stack.report().to_string().contains(line),
        "{}",
        stack.report()
    );
}

#[test]
fn a_module_with_no_fields_can_be_given_to_each_builder() {
    struct Plain;
    #[module(name = "plain")]
    impl HttpHooks for Plain {}
    #[module(name = "plain")]
    impl KvHooks for Plain {}

    let joined = http().module(Plain).and(kv().module(Plain));
    assert_one::<Plain>(&joined.build().unwrap());
}

#[derive(Default)]
struct Limit(u32);

#[module(name = "limit")]
impl HttpHooks for Limit {}
#[module(name = "limit")]
impl KvHooks for Limit {}

#[test]
fn a_module_that_is_already_made_is_never_thrown_away() {
    let web = || http().module(Limit(100));
    let rivals = [
        kv().module(Limit(1)),
        kv().module_shared(Arc::new(Limit(1))),
        kv().module_from(|_| Ok(Limit(1))),
    ];
    for store in rivals {
        assert!(matches!(
            web().and(store).build(),
            Err(Error::MadeTwice { .. })
        ));
    }
    let stack = web().and(kv().module_joined::<Limit>()).build().unwrap();
    assert_eq!(assert_one::<Limit>(&stack).0, 100);

    let limit = Arc::new(Limit(1));
    let joined = (http().module_shared(limit.clone())).and(kv().module_shared(limit.clone()));
    assert!(ptr::eq(
        assert_one::<Limit>(&joined.build().unwrap()),
        &*limit
    ));
}

#[test]
fn a_joined_module_follows_each_of_its_names() {
    let web = http()
        .module_as("soft", Limit(1))
        .module_as("hard", Limit(2));
    let store = kv().module_joined::<Limit>().module_joined::<Limit>();
    let stack = web.and(store).build().unwrap();
    let limits = stack.joined::<Kv>().unwrap().modules::<Limit>();
    let limits: Vec<_> = limits.map(|(name, limit)| (name, limit.0)).collect();
    assert_eq!(limits, [("soft", 1), ("hard", 2)]);

    let nobody = (http().module_joined::<Limit>()).and(kv().module_joined::<Limit>());
    assert_eq!(
        error(nobody),
        "`Http` takes module `limit` from a joined builder, but none offers it"
    );
}

#[test]
fn leaving_a_module_out_of_a_set_has_to_be_meant() {
    let web = || http().module(Limit(1));
    if cfg!(feature = "register") {
        assert_eq!(
            error(web().and(kv())),
            "module `limit` has hooks for `Kv` too, which would not run; \
             call `module_joined` on that builder, or `without` if that is meant"
        );
    }
    assert_eq!(order(web().and(kv()).order("cors,lock")), "cors,lock");
    let apart = web().and(kv().module_as("kv-limit", Limit(2)));
    assert_eq!(order(apart), "cors,limit,lock,kv-limit");
    let stack = web().and(kv().without::<Limit>()).build().unwrap();
    assert_eq!(stack.report().modules()[1].sets(), ["Http"]);
}

#[cfg(feature = "register")]
#[test]
fn a_registered_module_is_one_instance_which_the_host_can_replace() {
    #[hooks(Left)]
    trait LeftHooks {}
    #[hooks(Right)]
    trait RightHooks {}
    #[module(name = "limit", register)]
    impl LeftHooks for Limit {}
    #[module(name = "limit", register)]
    impl RightHooks for Limit {}

    let (left, right) = (Stack::<Left>::builder, Stack::<Right>::builder);
    let cases = [
        (left().and(right()).order("limit"), 0),
        (left().and(right().module(Limit(7))), 7),
        (
            left()
                .module_joined::<Limit>()
                .and(right().module_joined::<Limit>())
                .order("limit"),
            0,
        ),
    ];
    for (joined, expected) in cases {
        let stack = joined.build().unwrap();
        let limit = stack.module::<Limit>().unwrap();
        assert!(ptr::eq(
            limit,
            stack.joined::<Right>().unwrap().module().unwrap()
        ));
        assert_eq!(limit.0, expected);
    }
    let unlisted = left().and(right()).build().unwrap();
    assert_eq!(unlisted.report().order().count(), 0);
    let renamed = left().module_as("burst", Limit(1)).and(right());
    assert!(matches!(renamed.build(), Err(Error::NotOffered { .. })));
}

/// Has a switch in each set.
pub(super) struct Freeze(pub(super) [Switch; 2]);

impl Freeze {
    pub(super) fn init(cx: &mut Init<Http>) -> Result<Self, &'static str> {
        assert!(cx.joined::<Mail>().is_none() && cx.joined::<Http>().is_some());
        let sets = cx.joined::<Kv>().ok_or("no store")?.switch(Kv::SET, false);
        Ok(Self([cx.switch(Http::REQUEST, false), sets]))
    }
}

#[module(name = "freeze")]
impl HttpHooks for Freeze {
    fn request(&self, _: &Conn, _: &str) -> Verdict {
        Err("freeze")
    }
}

#[module(name = "freeze")]
impl KvHooks for Freeze {
    fn set(&self, _: &Conn, _: &str) -> Verdict {
        Err("freeze")
    }
}

#[test]
fn one_set_up_gets_switches_in_each_set() {
    // Its place differs from set to set.
    let web = Stack::builder().module_with(Freeze::init);
    let stack = web.and(kv().module_joined::<Freeze>()).build().unwrap();
    let store = stack.joined::<Kv>().unwrap().hooks();
    let verdicts = || {
        [
            stack.hooks().request(&NO_STATE, ""),
            store.set(&NO_STATE, ""),
        ]
    };
    assert_eq!(verdicts(), [Ok(()); 2]);
    assert_one::<Freeze>(&stack).0[1].set(true).unwrap();
    assert_eq!(verdicts(), [Ok(()), Err("freeze")]);
}

#[test]
fn an_inspector_has_an_instance_for_each_set_under_one_name() {
    #[hooks(Left, inspect)]
    trait LeftHooks {
        fn left(&self) -> Verdict;
    }
    #[hooks(Right, inspect)]
    trait RightHooks {
        fn right(&self) -> Verdict;
    }
    struct Own;
    #[module(name = "rules", per_set)]
    impl KvHooks for Own {}

    struct Rules<S>(PhantomData<fn() -> S>);
    impl<S: InspectedSet> Inspector<S> for Rules<S> {
        const NAME: &str = "rules";
        type Denial = &'static str;

        fn check<A: Arguments<S>>(&self, _: &A) -> Verdict {
            Err(A::HOOK.name())
        }
    }
    type Log = Rc<RefCell<Vec<bool>>>;
    fn rules<S: InspectedSet>(
        log: Log,
    ) -> impl FnOnce(&mut Init<S>) -> Result<Inspecting<Rules<S>>, Error> {
        move |cx| {
            log.borrow_mut().push(cx.is_last_instance());
            Ok(Inspecting(Rules(PhantomData)))
        }
    }

    let log = Log::default();
    let joined = (Stack::<Left>::builder().module_with(rules(log.clone())))
        .and(kv().module(Own))
        .and(Stack::<Right>::builder().module_with(rules(log.clone())));
    let stack = joined.order("rules,lock").build().unwrap();
    assert_eq!(stack.hooks().left(), Err("left"));
    assert_eq!(
        stack.joined::<Right>().unwrap().hooks().right(),
        Err("right")
    );
    assert_eq!(stack.report().modules()[0].sets(), ["Left", "Kv", "Right"]);
    assert_eq!(*log.borrow(), [false, true]);
}
