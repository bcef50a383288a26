//! The shapes of hook and module that must work, with each option.

#![forbid(unsafe_code, deprecated)]

use std::cell::RefCell;
use std::fmt::{self, Debug, Formatter, Write};
use std::sync::Arc;

use lsm_core::{HookId, HookKind, Stack, hooks, module};

use crate::fixture::{best_backend, in_own_process};

type Verdict = Result<(), String>;

struct Context<'a> {
    user: &'a str,
}

/// These have `Debug` only when `'static`, which a hook's arguments need not be.
trait Secret {}
impl Secret for u8 {}
struct Static<'a>(&'a u8);

impl Debug for dyn Secret {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("secret")
    }
}

impl Debug for Static<'static> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

macro_rules! declare_hooks {
    ($($options:tt)*) => {
        #[hooks(Shapes, $($options)*)]
        trait Hooks: Send + Sync {
            fn mutable(&self, count: &mut u32, out: &mut dyn Write);
            fn nested(&self, context: &Context<'_>, names: &RefCell<Vec<&str>>) -> Verdict;
            fn collect<'a>(&self, name: &'a str, names: &mut Vec<&'a str>);
            fn longer<'a, 'b: 'a>(&'a self, other: &'b str) -> Option<&'a str>;
            fn callbacks(&self, _: fn(&str) -> &str, _: &dyn Fn(&str) -> usize) -> Option<usize>;
            fn by_value(&self, small: u8, wide: u128, many: [u64; 9], real: f64) -> Option<[u128; 4]>;
            #[hook(unlikely)]
            fn optional(&self, count: Option<&mut u32>, out: Option<&mut dyn Write>) -> Verdict;
            fn unprintable(&self, secret: &(dyn Secret + '_), only: &Static<'_>) -> Option<&dyn Secret>;
            #[cfg(false)]
            fn compiled_out(&self, missing: Missing);
            #[cfg(true)]
            fn r#move(&self, r#in: Option<&str>) -> Verdict;
        }
    };
}
super::with_shape_options!(declare_hooks);

#[hooks(Second)]
trait SecondHooks {
    fn mutable(&self, count: &mut u32);
}

struct Generic<T>(T);

#[module(name = "generic")]
impl<T: AsRef<str>> Hooks for Generic<T> {
    fn mutable(&self, count: &mut u32, out: &mut dyn Write) {
        *count += 1;
        out.write_str(self.0.as_ref()).unwrap();
    }

    fn nested(&self, context: &Context<'_>, names: &RefCell<Vec<&str>>) -> Verdict {
        names.borrow_mut().push("seen");
        Err(context.user.into())
    }

    fn collect<'a>(&self, name: &'a str, names: &mut Vec<&'a str>) {
        names.push(name);
    }

    fn longer<'a, 'b: 'a>(&'a self, other: &'b str) -> Option<&'a str> {
        [self.0.as_ref(), other].into_iter().max_by_key(|s| s.len())
    }

    fn callbacks(&self, trim: fn(&str) -> &str, size: &dyn Fn(&str) -> usize) -> Option<usize> {
        Some(size(trim(" abc ")))
    }

    fn by_value(&self, small: u8, wide: u128, many: [u64; 9], real: f64) -> Option<[u128; 4]> {
        Some([small.into(), wide, many[8].into(), real as u128])
    }

    fn optional(&self, count: Option<&mut u32>, out: Option<&mut dyn Write>) -> Verdict {
        if let (Some(count), Some(out)) = (count, out) {
            Hooks::mutable(self, count, out);
        }
        Ok(())
    }

    fn unprintable(&self, _: &dyn Secret, only: &Static<'_>) -> Option<&dyn Secret> {
        (*only.0 == 1).then_some(&1)
    }

    #[cfg(false)]
    fn compiled_out(&self, missing: Missing) {}

    fn r#move(&self, r#in: Option<&str>) -> Verdict {
        r#in.map_or(Ok(()), |name| Err(name.into()))
    }
}

#[module(name = "generic")]
impl<T> SecondHooks for Generic<T> {
    fn mutable(&self, count: &mut u32) {
        *count += 100;
    }
}

#[test]
fn every_shape_works_patched_and_built() {
    macro_rules! check {
        ($($hooks:tt)*) => {
            let (mut count, mut text) = (0, String::new());
            $($hooks)*mutable(&mut count, &mut text);
            assert_eq!((count, &*text), (2, "onetwo"));

            let user = String::from("ann");
            let names = RefCell::new(vec![&*user]);
            assert_eq!($($hooks)*nested(&Context { user: &user }, &names), Err(user.clone()));
            $($hooks)*collect(&text, &mut names.borrow_mut());
            assert_eq!(names.take(), ["ann", "seen", "onetwo", "onetwo"]);

            assert_eq!($($hooks)*longer(&text), Some("onetwo"));
            assert_eq!($($hooks)*longer(""), Some("one"));
            assert_eq!($($hooks)*callbacks(str::trim, &str::len), Some(3));
            assert_eq!($($hooks)*by_value(1, !0, [3; 9], 4.0), Some([1, !0, 3, 4]));
            $($hooks)*optional(Some(&mut count), Some(&mut text)).unwrap();
            $($hooks)*optional(None, None).unwrap();
            assert_eq!((count, &*text), (4, "onetwoonetwo"));
            assert!($($hooks)*unprintable(&0, &Static(&(count as u8 - 3))).is_some());
            assert_eq!($($hooks)*r#move(None), Ok(()));
            assert_eq!($($hooks)*r#move(Some("x")), Err("x".into()));
        };
    }
    in_own_process(|| {
        let builder = || {
            let builder = Stack::<Shapes>::builder().module(Generic("one"));
            builder.module_as("second", Generic(Arc::<str>::from("two")))
        };
        let stack = builder().build().unwrap();
        check!(stack.hooks().);
        assert_eq!(*builder().boot().unwrap().backend(), best_backend());
        check!(Shapes::);

        let second = Stack::<Second>::builder()
            .module(Generic(()))
            .boot()
            .unwrap();
        assert_eq!(*second.backend(), best_backend());
        let mut count = 0;
        Second::mutable(&mut count);
        assert_eq!(count, 100);
    });
}

#[test]
fn hooks_know_their_names_and_kinds() {
    let names: Vec<_> = HookId::<Shapes>::all().map(HookId::name).collect();
    assert_eq!(
        names,
        [
            "mutable",
            "nested",
            "collect",
            "longer",
            "callbacks",
            "by_value",
            "optional",
            "unprintable",
            "move"
        ]
    );
    assert_eq!(
        ["move", "compiled_out"].map(HookId::from_name),
        [Some(Shapes::MOVE), None]
    );
    let kinds = [Shapes::MOVE, Shapes::LONGER, Shapes::MUTABLE].map(HookId::kind);
    assert_eq!(kinds, [HookKind::Decide, HookKind::Query, HookKind::Notify]);
}

/// Only hook traits are refused as supertraits, whatever is in scope.
#[test]
fn ordinary_supertraits_reach_a_module() {
    use lsm_core::Module;

    trait Named<T>: Debug {
        fn name(&self) -> T;
    }

    #[hooks(Bounded, inspect)]
    trait BoundedHooks: 'static + std::any::Any + for<'a> Named<&'a str>
    where
        Self: Send + Unpin,
    {
    }

    #[derive(Debug)]
    struct Plain;

    impl<'a> Named<&'a str> for Plain {
        fn name(&self) -> &'a str {
            "plain"
        }
    }

    #[module(name = "plain")]
    impl BoundedHooks for Plain {}

    fn name(module: &impl BoundedHooks) -> &str {
        let _: &dyn Module<Bounded> = module;
        module.name()
    }
    assert_eq!(name(&Plain), "plain");
}
