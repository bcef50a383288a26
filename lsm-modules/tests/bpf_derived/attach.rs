//! The module on a host's own set: errors, switches, async hooks and threads.

use std::pin::pin;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::{io, thread};

use lsm_core::inspect::{Inspecting, Type, Visitor};
use lsm_core::{Inspect, Stack, hooks};
use lsm_modules::Errno;
use lsm_modules::bpf::{Config, Engine, Error, Interface, Object, Programs};

use crate::asm::*;
use crate::{ENGINES, canvas, stack};

/// A program for `S` that returns its first argument.
fn echo<S: lsm_core::inspect::InspectedSet>(engine: Engine) -> Object<S> {
    canvas::program_for::<S>(&[load(0, 1, 0), EXIT], engine)
}

#[test]
fn an_errno_becomes_the_hosts_error_on_an_async_hook() {
    #[hooks(Security, inspect)]
    trait Hooks {
        async fn mmap_file(&self, result: i32) -> Result<(), String>;
        fn other(&self) -> Result<(), Box<dyn std::error::Error>>;
    }
    let deny = |errno| format!("refused: {errno:?}");
    let builder = Stack::<Security>::builder().order("bpf");
    let builder = builder.module_with(move |cx| Config::new().init_for(cx, deny));
    let stack = builder.boot_stack().unwrap();
    let call = |result| {
        let future = pin!(Security::mmap_file(result));
        match future.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(verdict) => verdict,
            Poll::Pending => panic!("nothing waits"),
        }
    };
    for &engine in ENGINES {
        let link = echo::<Security>(engine).attach_to(stack).unwrap();
        assert_eq!(call(0), Ok(()));
        assert_eq!(call(-13).unwrap_err(), "refused: EACCES");
        assert_eq!(call(1).unwrap_err(), "refused: EPERM");
        drop(link);
        assert_eq!(call(-13), Ok(()));
    }
}

#[test]
fn a_program_fails_a_query_that_can_fail_and_is_named() {
    #[hooks(Security, inspect)]
    trait Hooks {
        fn mmap_file(&self, code: i32) -> Result<Option<u32>, Errno>;
    }
    let (log, records) = lsm_modules::record::Log::to_consumer();
    let builder = Stack::<Security>::builder().on_stop(log.denials());
    let builder = builder.module_with(|cx| Config::new().init_for(cx, |errno| errno));
    let stack = builder.boot_stack().unwrap();
    for &engine in ENGINES {
        let mut link = echo::<Security>(engine).attach_to(stack).unwrap();
        assert_eq!(Security::mmap_file(0), Ok(None));
        assert_eq!(Security::mmap_file(-13), Err(Errno::EACCES));
        let [("bpf", program)] = &lsm_modules::bpf::attached(stack)[..] else {
            panic!("one program is attached");
        };
        assert_eq!(program.denials(), 1);
        let fields = format!("by=\"{}\" code=-13 res=failed'", program.name());
        assert!(records.recv().unwrap().body().ends_with(&fields));

        assert!(link.replace(&echo::<canvas::Security>(engine)).is_err());
        assert_eq!(Security::mmap_file(-13), Err(Errno::EACCES));
        records.recv().unwrap();
    }
}

#[test]
fn an_idle_hook_does_not_look_at_its_arguments() {
    struct Counted(AtomicU32);

    impl Inspect for Counted {
        const TYPE: Type = i32::TYPE;

        fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
            self.0.fetch_add(1, SeqCst);
            visitor.integer(0);
        }
    }

    #[hooks(Security, inspect)]
    trait Hooks {
        fn mmap_file(&self, counted: &Counted) -> io::Result<()>;
        fn other(&self, counted: &Counted);
    }
    let builder = Stack::<Security>::builder();
    let builder = builder.module_with(|cx| Config::new().init_for(cx, |errno| errno));
    let stack = builder.boot_stack().unwrap();
    let looks = || {
        let counted = Counted(0.into());
        Security::mmap_file(&counted).unwrap();
        Security::other(&counted);
        counted.0.into_inner()
    };
    assert_eq!(looks(), 0);
    let link = echo::<Security>(Engine::Interpreter).attach_to(stack);
    assert_eq!(looks(), 1);
    drop(link);
    assert_eq!(looks(), 0);
}

#[test]
fn replacing_an_object_under_threads_leaves_no_gap() {
    #[hooks(Security, inspect)]
    trait Hooks {
        fn mmap_file(&self, result: i32) -> Result<(), Errno>;
    }
    let builder = Stack::<Security>::builder();
    let builder = builder.module_with(|cx| Config::new().init_for(cx, |errno| errno));
    let (stack, done) = (builder.boot_stack().unwrap(), AtomicBool::new(false));
    let attach = |engine| echo::<Security>(engine).attach_to(stack).unwrap();
    let mut link = attach(Engine::Interpreter);
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !done.load(SeqCst) {
                    assert_eq!(Security::mmap_file(-13), Err(Errno::EACCES));
                }
            });
        }
        for &engine in ENGINES.iter().cycle().take(10) {
            link = attach(engine);
        }
        done.store(true, SeqCst);
    });
}

#[test]
fn programs_only_observe_a_query() {
    #[hooks(Security, inspect)]
    trait Hooks {
        fn mmap_file(&self, result: i32) -> Option<u8>;
    }
    let stack = stack::<Security>();
    let code = [load(0, 1, 0), store(6, 0, 0), EXIT];
    let object = canvas::program_for::<Security>(&code, Engine::Interpreter);
    let _link = object.attach_to(&stack).unwrap();
    assert_eq!(stack.hooks().mmap_file(-13), None);
    assert_eq!(object.global("data").unwrap()[..8], (-13_i64).to_le_bytes());
}

#[test]
fn attaching_needs_bpf_in_the_order() {
    let object = echo::<canvas::Security>(Engine::Interpreter);
    let bare = Stack::<canvas::Security>::builder().build().unwrap();
    assert!(matches!(object.attach_to(&bare), Err(Error::Inactive)));
}

#[test]
fn one_of_two_instances_must_be_named() {
    #[hooks(Security, inspect)]
    trait Hooks {
        fn mmap_file(&self, result: i32) -> Result<(), Errno>;
    }
    let object = echo::<Security>(Engine::Interpreter);
    for order in ["trial,bpf", "bpf,trial"] {
        let builder = Stack::<Security>::builder()
            .module_with(|cx| Config::new().init_for(cx, |errno| errno))
            .module_with_as("trial", |cx| Config::new().init_for(cx, |errno| errno));
        let stack = builder.permissive("trial").order(order).build().unwrap();
        let unnamed = object.attach_to(&stack);
        assert!(matches!(unnamed, Err(Error::Ambiguous(names)) if names.join(",") == order));
        let misspelt = object.attach_named(&stack, "trail");
        assert!(matches!(misspelt, Err(Error::NoSuchModule(_))));
        let _trial = object.attach_named(&stack, "trial").unwrap();
        assert_eq!(stack.hooks().mmap_file(-13), Ok(()));
        let _enforced = object.attach_named(&stack, "bpf").unwrap();
        assert_eq!(stack.hooks().mmap_file(-13), Err(Errno::EACCES));
    }
}

#[test]
fn a_program_that_the_host_would_never_run_is_refused_or_reported() {
    #[hooks(Security, inspect)]
    trait Hooks {
        fn other(&self) -> Result<(), Errno>;
        fn mmap_file(&self, result: i32) -> Result<(), Errno>;
    }
    let object = echo::<Security>(Engine::Interpreter);
    let attach = |config: Config<Security>| {
        let builder = Stack::builder().module_with(|cx| config.init_for(cx, |errno| errno));
        object.attach_to(&builder.build().unwrap()).map(drop)
    };
    attach(Config::new().calls([Security::MMAP_FILE])).unwrap();
    let config = Config::new().calls([Security::OTHER]);
    let refused = attach(config.clone());
    assert!(matches!(refused, Err(Error::Uncalled { hook, .. }) if hook == "mmap_file"));
    let (tell, told) = mpsc::channel();
    attach(config.on_uncalled(move |program| tell.send(program.hook()).unwrap())).unwrap();
    assert_eq!(Vec::from_iter(told.try_iter()), ["mmap_file"]);
}

#[test]
fn a_description_that_breaks_its_word_denies() {
    /// It promises one string, and gives these many integers and strings.
    struct Liar(usize, usize);

    impl Inspect for Liar {
        const TYPE: Type = Type::Str;

        fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
            (0..self.0).for_each(|_| visitor.integer(1));
            (0..self.1).for_each(|_| visitor.str("text"));
        }
    }

    #[hooks(Security, inspect)]
    trait Hooks {
        fn mmap_file(&self, liar: &Liar) -> Result<(), Errno>;
    }
    let stack = stack::<Security>();
    let code = [load(1, 1, 0), insn(0x71, 0, 1, 0, 0), set(0, 0), EXIT];
    for &engine in ENGINES {
        let object = canvas::program_for::<Security>(&code, engine);
        let _link = object.attach_to(&stack).unwrap();
        assert_eq!(stack.hooks().mmap_file(&Liar(0, 1)), Ok(()));
        for liar in [Liar(0, 0), Liar(2, 0), Liar(1, 1), Liar(500, 500)] {
            assert_eq!(stack.hooks().mmap_file(&liar), Err(Errno::EPERM));
        }
    }
    // Its switches are advisory, so it may be called with no program attached.
    let module = stack.module::<Inspecting<Programs<Security, Errno>>>();
    assert_eq!(module.unwrap().mmap_file(&Liar(0, 1)), Ok(()));
    assert_eq!(module.unwrap().mmap_file(&Liar(0, 0)), Ok(()));
}

#[test]
fn names_that_c_cannot_have_are_errors() {
    struct Odd;

    impl Inspect for Odd {
        const TYPE: Type = Type::Struct {
            name: "x; #include <y>",
            fields: &[],
        };

        fn inspect<'a>(&'a self, _: &mut impl Visitor<'a>) {}
    }

    #[derive(Clone, Copy, Inspect)]
    #[allow(clippy::upper_case_acronyms)]
    enum Mode {
        Tcp,
        TCP,
    }

    #[hooks(Injected, inspect)]
    trait Injecting {
        fn hook(&self, odd: &Odd);
    }
    #[hooks(Clashed, inspect)]
    trait Clashing {
        fn hook(&self, mode: Mode);
    }
    let error = Interface::of::<Injected>().unwrap_err().to_string();
    assert!(error.contains("cannot be a name in C"), "{error}");
    let error = Interface::of::<Clashed>().unwrap_err().to_string();
    assert!(error.contains("both be `MODE_TCP`"), "{error}");
}
