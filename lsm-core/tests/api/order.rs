//! The `lsm=` list.

use lsm_core::{Builder, Error, Stack, Status, hooks, module};

#[hooks(Security)]
trait Hooks {}

macro_rules! modules {
    ($($module:ident($($options:tt)*))*) => {$(
        #[derive(Default)]
        struct $module;

        #[module($($options)*)]
        impl Hooks for $module {}
    )*};
}

modules! {
    Capability(name = "capability", first)
    Selinux(name = "selinux", exclusive)
    AppArmor(name = "apparmor", exclusive)
    Bpf(name = "bpf")
    Audit(name = "audit", last)
    Sealed(name = "sealed", last, exclusive)
}

fn builder() -> Builder<Security> {
    let builder = Stack::builder().module(Audit).module(Bpf).module(Selinux);
    builder.module(AppArmor).module(Capability)
}

fn order(builder: Builder<Security>) -> String {
    let stack = builder.build().unwrap();
    stack.report().order().collect::<Vec<_>>().join(",")
}

fn error(list: &str) -> Error {
    builder().order(list).build().unwrap_err()
}

fn status(builder: Builder<Security>, name: &str) -> Status {
    let stack = builder.build().unwrap();
    let mut modules = stack.report().modules().iter();
    modules.find(|m| m.name() == name).unwrap().status().clone()
}

#[test]
fn with_no_list_modules_run_as_given() {
    let builder = || {
        let builder = Stack::builder().module(Audit).module(Bpf).module(Selinux);
        builder.module(Capability)
    };
    assert_eq!(order(builder()), "capability,bpf,selinux,audit");
    assert_eq!(status(builder(), "bpf"), Status::Given);
}

#[test]
fn two_exclusive_modules_need_a_list() {
    assert_eq!(
        builder().build().unwrap_err().to_string(),
        "modules `selinux`, `apparmor` are exclusive, so only one can run; choose it with a list"
    );
    let beside_one_that_always_runs = Stack::<Security>::builder()
        .module(Selinux)
        .module(Sealed)
        .build();
    assert!(matches!(
        beside_one_that_always_runs,
        Err(Error::ExclusiveWithoutList { .. })
    ));
}

#[test]
fn lists_as_people_write_them_equal_the_clean_one() {
    for list in [
        "selinux,bpf",
        " Capability, SELinux ,,bpf",
        "lsm=selinux,bpf",
        "LSM = selinux,\tbpf,",
        "\"selinux,bpf\"",
        "'selinux,bpf'",
        "lsm=\"selinux,bpf\"",
        "\"lsm=selinux,bpf\"\r\n",
        "\u{feff}selinux,\r\nbpf\r\n",
        "selinux,\u{a0}bpf",
        "selinux,bpf,selinux",
        "audit,selinux,bpf,capability",
    ] {
        assert_eq!(
            order(builder().order(list)),
            "capability,selinux,bpf,audit",
            "{list:?}"
        );
    }
}

#[test]
fn none_leaves_only_first_and_last() {
    assert_eq!(order(builder().order(" None\n")), "capability,audit");
    assert_eq!(
        status(builder().order("none"), "selinux"),
        Status::NotListed
    );
    assert!(matches!(error("none,selinux"), Error::NoneAmongNames));
}

#[test]
fn an_empty_list_is_an_error_even_when_lenient() {
    for list in ["", " ", " , ,", "lsm=", "\"\"", "\r\n"] {
        let result = builder().order(list).ignore_unknown().build();
        assert!(matches!(result, Err(Error::EmptyList)), "{list:?}");
    }
}

#[test]
fn an_odd_character_is_shown_even_when_lenient() {
    for (list, odd) in [
        ("“selinux,bpf”", '“'),
        ("selinux bpf", ' '),
        ("selinux;bpf", ';'),
        ("selinux\nbpf", '\n'),
        ("\"selinux,bpf", '"'),
        ("security=selinux", '='),
        ("seli\u{200b}nux", '\u{200b}'),
    ] {
        let error = builder().order(list).ignore_unknown().build().unwrap_err();
        assert!(matches!(error, Error::OddCharacter { character, .. } if character == odd));
        assert!(!error.to_string().contains('\n'));
    }
    assert!(error("“selinux”").to_string().contains("'“' (U+201C)"));
}

#[test]
fn a_list_past_the_limit_is_refused() {
    let longest = format!("{:,<4096}", "bpf");
    assert_eq!(order(builder().order(&longest)), "capability,bpf,audit");
    assert!(matches!(error(&(longest + ",")), Error::ListTooLong));
}

#[test]
fn an_unknown_name_lists_the_known_and_suggests_a_near_one() {
    assert_eq!(
        error("selinx").to_string(),
        "unknown module `selinx` (did you mean `selinux`?); this program has: apparmor, audit, \
         bpf, capability, selinux. A registered module is linked only if its crate is \
         used: add `use that_crate as _;`"
    );
    assert!(matches!(
        error("tomoyo"),
        Error::UnknownModule {
            suggestion: None,
            ..
        }
    ));
}

#[test]
fn a_distributions_list_needs_the_lenient_option() {
    let debian =
        "landlock,lockdown,yama,loadpin,safesetid,integrity,apparmor,selinux,smack,tomoyo,bpf,ipe";
    assert!(matches!(error(debian), Error::UnknownModule { name, .. } if name == "landlock"));
    let lenient = || builder().order(debian).ignore_unknown();
    assert_eq!(order(lenient()), "capability,apparmor,bpf,audit");
    assert_eq!(status(lenient(), "yama"), Status::Unknown);
    assert_eq!(
        status(lenient(), "selinux").to_string(),
        "off (exclusive with `apparmor`)"
    );
}

#[test]
fn an_exclusive_module_that_always_runs_beats_a_listed_one() {
    assert_eq!(
        order(builder().module(Sealed).order("selinux")),
        "capability,audit,sealed"
    );
}

#[test]
fn two_exclusive_modules_that_always_run_are_an_error() {
    let builder = builder().module(Sealed).module_as("again", Sealed);
    let result = builder.order("bpf").build();
    assert!(matches!(result, Err(Error::RequiredModuleOff { name, .. }) if name == "again"));
}

#[test]
fn a_required_module_must_run() {
    let requiring = |name, list| builder().order(list).ignore_unknown().require(name).build();
    assert!(requiring("SELinux", "selinux").is_ok());
    for list in ["bpf", "selinx", "apparmor,selinux", "none"] {
        assert!(matches!(
            requiring("selinux", list),
            Err(Error::RequiredModuleOff { .. })
        ));
    }
    assert!(matches!(
        requiring("yama", "yama"),
        Err(Error::UnknownModule { .. })
    ));
}

#[test]
fn names_are_unique_and_fit_a_list() {
    assert!(matches!(
        builder().module(Bpf).build(),
        Err(Error::DuplicateName { .. })
    ));
    for name in ["", "none", "Upper", "a,b"] {
        let result = builder().module_as(name, Bpf).build();
        assert!(matches!(result, Err(Error::InvalidName { .. })), "{name:?}");
    }
}

#[test]
fn a_module_that_is_off_is_not_set_up() {
    let builder = Stack::builder().module_with(|_| Err::<Bpf, _>("set up"));
    assert_eq!(order(builder.order("none")), "");
}

#[cfg(feature = "register")]
mod registered {
    use lsm_core::{Error, Stack, hooks, module};

    #[hooks(Linked)]
    trait Hooks {
        fn level(&self) -> Option<u8>;
    }

    #[derive(Default)]
    struct Yama(u8);

    #[module(name = "yama", register)]
    impl Hooks for Yama {
        fn level(&self) -> Option<u8> {
            Some(self.0)
        }
    }

    struct Other;

    #[module(name = "yama")]
    impl Hooks for Other {}

    #[test]
    fn runs_only_when_named() {
        let level = |builder: lsm_core::Builder<Linked>| builder.build().unwrap().hooks().level();
        assert_eq!(level(Stack::builder()), None);
        assert_eq!(level(Stack::builder().order("yama")), Some(0));
        assert_eq!(level(Stack::builder().module(Yama(2))), Some(2));
    }

    #[test]
    fn is_not_displaced_by_another_type() {
        let result = Stack::<Linked>::builder().module(Other).build();
        assert!(matches!(result, Err(Error::DuplicateName { .. })));
    }
}
