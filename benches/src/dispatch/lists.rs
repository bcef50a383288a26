//! The dispatchers that call a module as a plain function: by name, or from a linked list.
#![allow(unsafe_code)]

use super::modules::{File, MAX_MODULES, Rule, Task, Verdict, for_each_module};
use benches::list::{self, List, Spare};

pub type Rules = [Rule; MAX_MODULES as usize];

pub fn rules() -> Rules {
    std::array::from_fn(|module| Rule::new(module as u32))
}

/// A module's hook as a function: the lists point to it, and the direct calls name it.
#[inline(never)]
pub extern "C" fn function<const MODULE: u32, const HOOK: u32, const LARGE: bool>(
    _: Spare,
    rule: &Rule,
    task: &Task,
    file: &File,
    mask: u32,
) -> Verdict {
    rule.check::<MODULE, HOOK, LARGE>(task, file, mask)
}

/// What a host would write if it knew its modules at compile time, and could not inline them.
#[inline(always)]
pub fn call_directly<const MODULES: u32, const HOOK: u32, const LARGE: bool>(
    rules: &Rules,
    task: &Task,
    file: &File,
    mask: u32,
) -> Verdict {
    for_each_module!(MODULE < MODULES, {
        function::<MODULE, HOOK, LARGE>(
            Spare::uninit(),
            &rules[MODULE as usize],
            task,
            file,
            mask,
        )?;
    });
    Ok(())
}

type Function = extern "C" fn(Spare, &Rule, &Task, &File, u32) -> Verdict;

/// One hook's list.
pub struct HookList(List<(Function, &'static Rule)>);

impl HookList {
    pub fn new<const MODULES: u32, const HOOK: u32, const LARGE: bool>(
        rules: &'static Rules,
    ) -> Self {
        let mut entries = Vec::new();
        for_each_module!(MODULE < MODULES, {
            entries.push((
                function::<MODULE, HOOK, LARGE> as Function,
                &rules[MODULE as usize],
            ));
        });
        Self(entries.into())
    }

    #[inline(always)]
    pub fn call(&self, task: &Task, file: &File, mask: u32) -> Verdict {
        self.0
            .walk(|&(function, rule)| function(Spare::uninit(), rule, task, file, mask))
    }

    #[inline(always)]
    pub fn call_with_retpolines(&self, task: &Task, file: &File, mask: u32) -> Verdict {
        self.0.walk(|&(function, rule)| {
            // SAFETY: a `Verdict` is returned as a `u32` is, and the target is a `Function`.
            let thunk = unsafe { list::retpoline::<Function>() };
            thunk(Spare::new(function as usize), rule, task, file, mask)
        })
    }
}
