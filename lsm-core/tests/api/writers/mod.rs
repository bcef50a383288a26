//! Which writer is chosen, and what it leaves behind.

mod fork;
mod kernel;

use std::convert::Infallible;
use std::{env, fs};

use lsm_core::{Backend, Builder, Error, Fallback, Stack, Writer};

use self::kernel::Filter;
use crate::fixture::{
    Denied, Host, Security, Switched, in_own_process, in_own_processes, switched,
};

/// One module, which starts off.
fn builder() -> Builder<Security> {
    switched(Stack::builder(), 0, false)
}

fn assert_switches() {
    for on in [true, false, true, false] {
        Host::Booted.switch(0).unwrap().set(on).unwrap();
        assert_eq!(Host::Booted.decide(1).0.err(), on.then_some(Denied(0)));
    }
}

#[test]
fn the_report_names_the_first_writer_that_works() {
    in_own_processes(2, |case| {
        if case == 1 {
            kernel::refuse_forced_writes();
        }
        let (writer, name) = match kernel::writes_in_place() {
            true => (Writer::ProcMem, "/proc/self/mem"),
            false => (Writer::Remap, "mremap"),
        };
        let report = builder().allow_remap().boot().unwrap();
        assert_eq!(report.writer(), Some(writer));
        let ending = format!("code writer: {name}\nback end: patched (direct calls)");
        assert!(report.to_string().ends_with(&ending), "{report}");
        assert_switches();
    });
}

#[test]
fn under_a_filter_the_report_says_how_to_allow_remapping() {
    in_own_process(|| {
        kernel::refuse_forced_writes();
        kernel::enter_seccomp(Filter::KillsOnRemap);
        let report = builder().boot().unwrap();
        let backend = report.backend();
        assert!(matches!(
            backend,
            Backend::Portable(Fallback::RemapNotAllowed { .. })
        ));
        assert!(report.to_string().contains("boot with `allow_remap`"));
        assert_eq!(report.writer(), None);
        assert_switches();
    });
}

#[test]
fn a_host_can_allow_remapping_under_its_filter() {
    in_own_processes(2, |case| {
        kernel::refuse_forced_writes();
        kernel::enter_seccomp(Filter::AllowsRemap);
        let allow = [Builder::allow_remap, Builder::require_patched][case as usize];
        let report = allow(builder()).boot().unwrap();
        assert_eq!(*report.backend(), Backend::Patched);
        assert_eq!(report.writer(), Some(Writer::Remap));
        assert!(!report.gated_switches());
        assert_switches();
    });
}

#[test]
fn a_filter_installed_after_boot_neither_kills_nor_stops_a_switch() {
    in_own_processes(2, |case| {
        if case == 1 {
            kernel::refuse_forced_writes();
        }
        let report = builder().boot().unwrap();
        assert_eq!(*report.backend(), Backend::Patched);
        assert_eq!(report.gated_switches(), !kernel::writes_in_place());
        kernel::enter_seccomp(Filter::KillsOnRemap);
        assert_switches();
    });
}

#[test]
fn a_joined_set_with_no_switch_does_not_hide_that_switches_are_gated() {
    #[lsm_core::hooks(Plain)]
    trait PlainHooks {}

    in_own_processes(2, |case| {
        kernel::refuse_forced_writes();
        let joined = builder().and(Stack::<Plain>::builder());
        let report = match case {
            0 => joined.boot(),
            _ => joined.allow_remap().boot(),
        };
        assert_eq!(report.unwrap().gated_switches(), case == 0);
        assert_switches();
    });
}

#[test]
fn a_switch_that_loses_its_writer_remaps_only_without_a_filter() {
    in_own_process(|| {
        let gated = builder().boot().unwrap().gated_switches();
        kernel::refuse_forced_writes();
        assert_switches();
        kernel::enter_seccomp(Filter::KillsOnRemap);
        let switch = Host::Booted.switch(0).unwrap();
        let refused = matches!(
            switch.set(true),
            Err(Error::Switch(Fallback::RemapNotAllowed { .. }))
        );
        assert_eq!((refused, switch.is_on()), (!gated, gated));
    });
}

#[test]
fn only_a_lone_advisory_module_is_called_after_its_flip_fails() {
    #[derive(Clone, Copy, PartialEq)]
    enum Case {
        Lone,
        AlsoBinding,
        Gated,
        GatedByBoot,
        AfterAnother,
        BeforeAnother,
    }
    use Case::*;

    let cases = [
        Lone,
        AlsoBinding,
        Gated,
        GatedByBoot,
        AfterAnother,
        BeforeAnother,
    ];
    in_own_processes(cases.len() as u64, |case| {
        let case = cases[case as usize];
        let builder = Stack::builder().module_with_as("m0", move |cx| {
            if case == AlsoBinding {
                cx.switch(Security::DECIDE, false);
            }
            let switch = cx.advisory_switch(Security::DECIDE, false);
            Ok::<_, Infallible>(Switched { number: 0, switch })
        });
        let builder = match case {
            Lone | AlsoBinding => builder.require_patched(),
            Gated => builder.require_patched().gated_switches(),
            GatedByBoot => {
                kernel::refuse_forced_writes();
                builder
            }
            AfterAnother => switched(builder, 1, false).order("m1,m0").require_patched(),
            BeforeAnother => switched(builder, 1, false).require_patched(),
        };
        let is_gated = builder.boot().unwrap().gated_switches();
        assert!(is_gated || case != GatedByBoot);
        assert_switches();

        let switch = Host::Booted.switch(0).unwrap();
        switch.set(true).unwrap();
        kernel::refuse_forced_writes();
        kernel::deny_execmem();
        switch.set(false).unwrap();
        let calls = Host::Booted.decide(0).1.len();
        assert_eq!(calls, usize::from(case == Lone && !is_gated));
    });
}

#[test]
fn without_execmem_calls_stay_portable() {
    in_own_process(|| {
        kernel::refuse_forced_writes();
        kernel::deny_execmem();
        let required = builder().require_patched().boot();
        assert!(matches!(required, Err(Error::NotPatched(_))));
        let report = builder().boot().unwrap();
        let text = report.backend().to_string();
        assert!(text.starts_with("portable (making a copy of the code executable failed"));
        assert_switches();
    });
}

#[test]
fn remapped_code_keeps_its_name_and_mappings_do_not_pile_up() {
    in_own_process(|| {
        // The bytes of code that are shown under this program's name, and how many mappings hold code.
        let code = || {
            let program = env::current_exe().unwrap();
            let maps = fs::read_to_string("/proc/self/maps").unwrap();
            let code = maps.lines().filter(|line| line.contains(" r-xp "));
            let named = (code.clone()).filter(|line| line.ends_with(program.to_str().unwrap()));
            let len = |line: &str| {
                let mut bounds = line.split(['-', ' ']).map(|n| u64::from_str_radix(n, 16));
                let start = bounds.next().unwrap().unwrap();
                bounds.next().unwrap().unwrap() - start
            };
            (named.map(len).sum::<u64>(), code.count())
        };
        kernel::refuse_forced_writes();
        let (named, _) = code();
        builder().require_patched().boot().unwrap();
        assert_switches();
        let after_one_round = code();
        assert!(named > 0);
        assert_eq!(after_one_round.0, named);

        let resources = || {
            let maps = fs::read_to_string("/proc/self/maps").unwrap();
            let descriptors = fs::read_dir("/proc/self/fd").unwrap();
            (maps.lines().count(), descriptors.count())
        };
        let before = resources();
        (0..50).for_each(|_| assert_switches());
        assert_eq!((code(), resources()), (after_one_round, before));
    });
}
