//! One hook set for each shape, with a loop for each dispatcher.

use super::lists::{self, HookList, call_directly};
use super::modules::{File, Module, Task, Verdict, for_each_module};
use super::{Cell, Dispatcher, Shape};
use anyhow::Result;
use benches::list::HAS_RETPOLINE;
use lsm_core::{Stack, hooks, module};

/// A cell whose iteration evaluates `$call` once for each hook, each at a site of its own.
macro_rules! cell {
    ($dispatcher:ident, $state:expr, |$name:pat_param, $task:ident, $file:ident, $mask:ident| $($call:expr;)*) => {{
        let state = $state;
        Cell::new(Dispatcher::$dispatcher, SHAPE, move |request, iterations| {
            request.repeat(iterations, &state, |$name, $task, $file, $mask| {
                $($call?;)*
                Ok(())
            })
        })
    }};
}

macro_rules! hook_set {
    ($set:ident, modules: $modules:literal, hooks: $($hook:ident)*) => {
        mod $set {
            use super::*;

            #[allow(non_camel_case_types)]
            enum Id { $($hook),* }

            const SHAPE: Shape = Shape { hooks: [$(Id::$hook),*].len() as u32, modules: $modules };

            #[hooks(Security)]
            pub trait Hooks {
                $(fn $hook(&self, task: &Task, file: &File, mask: u32) -> Verdict;)*
            }

            #[module(name = "rule")]
            impl<const MODULE: u32> Hooks for Module<MODULE> {
                $(fn $hook(&self, task: &Task, file: &File, mask: u32) -> Verdict {
                    self.0.check::<MODULE, { Id::$hook as u32 }>(task, file, mask)
                })*
            }

            /// The same trait, as it would be written without the library.
            trait Plain {
                $(fn $hook(&self, task: &Task, file: &File, mask: u32) -> Verdict;)*
            }

            impl<const MODULE: u32> Plain for Module<MODULE> {
                $(fn $hook(&self, task: &Task, file: &File, mask: u32) -> Verdict {
                    self.0.check::<MODULE, { Id::$hook as u32 }>(task, file, mask)
                })*
            }

            pub fn cells() -> Result<Vec<Cell>> {
                let mut booted = Stack::<Security>::builder();
                let mut portable = Stack::<Security>::builder();
                let mut boxed = Vec::<Box<dyn Plain>>::new();
                for_each_module!(MODULE < SHAPE.modules, {
                    let name = ["a", "b", "c", "d", "e", "f", "g", "h"][MODULE as usize];
                    booted = booted.module_as(name, Module::<MODULE>::new());
                    portable = portable.module_as(name, Module::<MODULE>::new());
                    boxed.push(Box::new(Module::<MODULE>::new()));
                });
                booted.require_patched().boot()?;
                let rules = &*Box::leak(Box::new(lists::rules()));
                let lists = || [$(HookList::new::<$modules, { Id::$hook as u32 }>(rules)),*];

                let mut cells = vec![
                    cell!(Direct, lists::rules(), |rules, task, file, mask| $(
                        call_directly::<$modules, { Id::$hook as u32 }>(rules, task, file, mask);
                    )*),
                    cell!(Static, (), |(), task, file, mask| $(
                        Security::$hook(task, file, mask);
                    )*),
                    cell!(Portable, portable.build()?, |stack, task, file, mask| $(
                        stack.hooks().$hook(task, file, mask);
                    )*),
                    cell!(Boxed, boxed, |modules, task, file, mask| $(
                        {
                            for module in modules {
                                module.$hook(task, file, mask)?;
                            }
                            Verdict::Ok(())
                        };
                    )*),
                    cell!(List, lists(), |lists, task, file, mask| $(
                        lists[Id::$hook as usize].call(task, file, mask);
                    )*),
                ];
                if HAS_RETPOLINE {
                    cells.push(cell!(Retpoline, lists(), |lists, task, file, mask| $(
                        lists[Id::$hook as usize].call_with_retpolines(task, file, mask);
                    )*));
                }
                Ok(cells)
            }
        }
    };
}

macro_rules! rotation {
    ($set:ident, modules: $modules:literal) => {
        hook_set!($set, modules: $modules, hooks:
            h00 h01 h02 h03 h04 h05 h06 h07 h08 h09 h10 h11 h12 h13 h14 h15
            h16 h17 h18 h19 h20 h21 h22 h23 h24 h25 h26 h27 h28 h29 h30 h31
            h32 h33 h34 h35 h36 h37 h38 h39 h40 h41 h42 h43 h44 h45 h46 h47
            h48 h49 h50 h51 h52 h53 h54 h55 h56 h57 h58 h59 h60 h61 h62 h63
        );
    };
}

hook_set!(zero, modules: 0, hooks: file_permission);
hook_set!(one, modules: 1, hooks: file_permission);
hook_set!(two, modules: 2, hooks: file_permission);
hook_set!(four, modules: 4, hooks: file_permission);
hook_set!(eight, modules: 8, hooks: file_permission);
rotation!(rotating_one, modules: 1);
rotation!(rotating_four, modules: 4);

pub fn cells() -> Result<Vec<Cell>> {
    let sets = [
        zero::cells()?,
        one::cells()?,
        two::cells()?,
        four::cells()?,
        eight::cells()?,
        rotating_one::cells()?,
        rotating_four::cells()?,
    ];
    Ok(sets.into_iter().flatten().collect())
}
