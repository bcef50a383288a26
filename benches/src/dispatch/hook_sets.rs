//! For each shape: the hook sets, the same trait as written without the library, and a loop for
//! each dispatcher.
// The macros of static-keys expand to unsafe code.
#![allow(unsafe_code)]

use super::lists::{self, HookList, call_directly};
use super::modules::{Bystander, File, Module, Task, Verdict, for_each_module};
use super::modules::{M0, M1, M2, M3, M4, M5, M6, M7};
use super::{Body, Cell, Dispatcher, Matrix, Shape, builder, cell};
use anyhow::Result;
use benches::list::{HAS_RETPOLINE, Spare};
use enum_dispatch::enum_dispatch;
use lsm_core::{hooks, module};

/// A hook set that every `Module` implements. Each boots once, so each dispatcher has its own.
macro_rules! hook_set {
    ($name:ident, #$set:tt, #$on_hook:tt, #$on_method:tt, $($hook:ident)*) => {
        mod $name {
            use super::*;

            #$set
            pub trait Hooks {
                $(#$on_hook
                fn $hook(&self, task: &Task, file: &File, mask: u32) -> Verdict;)*
            }

            #[module(name = "rule")]
            impl<const MODULE: u32> Hooks for Module<MODULE> {
                $(#$on_method
                fn $hook(&self, task: &Task, file: &File, mask: u32) -> Verdict {
                    self.0.check::<MODULE, { Id::$hook as u32 }, LARGE>(task, file, mask)
                })*
            }

            #[module(name = "bystander")]
            impl Hooks for Bystander {}

            pub fn cell(dispatcher: Dispatcher) -> Cell {
                cell!(dispatcher, (), |(), task, file, mask| $(
                    Security::$hook(task, file, mask);
                )*)
            }
        }
    };
}

/// `known` are the types that the host knows when it is compiled: the variants of its enum, and its
/// `builtin` list.
macro_rules! shape {
    ($name:ident, $modules:literal $body:ident, known: $($known:ident)*, hooks: $($hook:ident)*) => {
        shape!(@$body $name, $modules, $($known)*, $($hook)*);
    };
    (@Small $($rest:tt)*) => { shape!(@with Small #[inline] $($rest)*); };
    (@Large $($rest:tt)*) => { shape!(@with Large #[inline(never)] $($rest)*); };
    (@with $body:ident #$inline:tt $name:ident, $modules:literal, $($known:ident)*, $($hook:ident)*) => {
        mod $name {
            use super::*;

            #[allow(non_camel_case_types)]
            enum Id { $($hook),* }

            const SHAPE: Shape = Shape::new([$(Id::$hook),*].len() as u32, $modules, Body::$body);
            const LARGE: bool = matches!(SHAPE.body, Body::Large);

            hook_set!(slots, #[hooks(Security)], #[doc = "A hook."], #$inline, $($hook)*);
            hook_set!(unlikely, #[hooks(Security)], #[hook(unlikely)], #$inline, $($hook)*);
            hook_set!(builtin, #[hooks(Security, builtin($($known),*))], #[doc = "A hook."], #$inline, $($hook)*);
            hook_set!(unpatched, #[hooks(Security, builtin($($known),*))], #[doc = "A hook."], #$inline, $($hook)*);

            // `enum_dispatch` links an enum to its trait by bare name, across the whole crate.
            paste::paste! {
                #[enum_dispatch]
                trait [<$name:camel Hooks>] {
                    $(fn $hook(&self, _task: &Task, _file: &File, _mask: u32) -> Verdict {
                        Ok(())
                    })*
                }

                #[enum_dispatch([<$name:camel Hooks>])]
                enum [<$name:camel Module>] { $($known),* }

                use {[<$name:camel Hooks>] as Plain, [<$name:camel Module>] as Known};
            }

            impl<const MODULE: u32> Plain for Module<MODULE> {
                $(#$inline
                fn $hook(&self, task: &Task, file: &File, mask: u32) -> Verdict {
                    self.0.check::<MODULE, { Id::$hook as u32 }, LARGE>(task, file, mask)
                })*
            }

            impl Plain for Bystander {}

            pub fn add_to(matrix: &mut Matrix) -> Result<()> {
                matrix.add_if_patched(builder!(builtin), builtin::cell(Dispatcher::Builtin))?;
                builder!(unpatched).portable().boot()?;
                matrix.cells.push(unpatched::cell(Dispatcher::BuiltinPortable));
                matrix.add_if_patched(builder!(slots), slots::cell(Dispatcher::Slots))?;
                matrix.add_if_patched(builder!(unlikely), unlikely::cell(Dispatcher::Unlikely))?;

                let mut known: Vec<Known> = vec![$($known::new().into()),*];
                known.truncate($modules);
                let mut boxed = Vec::<Box<dyn Plain>>::new();
                for_each_module!(MODULE < SHAPE.modules, {
                    boxed.push(Box::new(Module::<MODULE>::new()));
                });
                let rules = &*Box::leak(Box::new(lists::rules()));
                let lists = || [$(HookList::new::<$modules, { Id::$hook as u32 }, LARGE>(rules)),*];

                matrix.cells.extend([
                    cell!(Dispatcher::Portable, builder!(slots).build()?, |stack, task, file, mask| $(
                        stack.hooks().$hook(task, file, mask);
                    )*),
                    cell!(Dispatcher::Enum, known, |modules, task, file, mask| $(
                        {
                            for module in modules {
                                module.$hook(task, file, mask)?;
                            }
                            Verdict::Ok(())
                        };
                    )*),
                    cell!(Dispatcher::Direct, lists::rules(), |rules, task, file, mask| $(
                        call_directly::<$modules, { Id::$hook as u32 }, LARGE>(rules, task, file, mask);
                    )*),
                    cell!(Dispatcher::Boxed, boxed, |modules, task, file, mask| $(
                        {
                            for module in modules {
                                module.$hook(task, file, mask)?;
                            }
                            Verdict::Ok(())
                        };
                    )*),
                    cell!(Dispatcher::List, lists(), |lists, task, file, mask| $(
                        lists[Id::$hook as usize].call(task, file, mask);
                    )*),
                ]);
                if HAS_RETPOLINE {
                    matrix.cells.push(cell!(Dispatcher::Retpoline, lists(), |lists, task, file, mask| $(
                        lists[Id::$hook as usize].call_with_retpolines(task, file, mask);
                    )*));
                }
                if const { SHAPE.modules == 0 } {
                    matrix.cells.extend([
                        cell!(Dispatcher::StaticKey, M0::new(), |module, task, file, mask| $(
                            match static_keys::static_branch_unlikely!(ENABLED) {
                                true => lists::function::<0, { Id::$hook as u32 }, LARGE>(
                                    Spare::uninit(), &module.0, task, file, mask,
                                ),
                                false => Ok(()),
                            };
                        )*),
                        // With no subscriber an event stops at its cheapest test, the global level.
                        cell!(Dispatcher::Tracing, (), |(), task, file, mask| $(
                            Verdict::Ok(tracing::trace!(task.uid, file.class, mask, stringify!($hook)));
                        )*),
                    ]);
                }
                Ok(())
            }
        }
    };
}

#[cfg(feature = "rotation")]
macro_rules! rotation {
    ($($shape:tt)*) => {
        shape!($($shape)*, hooks:
            h00 h01 h02 h03 h04 h05 h06 h07 h08 h09 h10 h11 h12 h13 h14 h15
            h16 h17 h18 h19 h20 h21 h22 h23 h24 h25 h26 h27 h28 h29 h30 h31
            h32 h33 h34 h35 h36 h37 h38 h39 h40 h41 h42 h43 h44 h45 h46 h47
            h48 h49 h50 h51 h52 h53 h54 h55 h56 h57 h58 h59 h60 h61 h62 h63
        );
    };
}

static_keys::define_static_key_false!(ENABLED);

shape!(zero, 0 Small, known: Bystander, hooks: file_permission);
shape!(one, 1 Small, known: M0, hooks: file_permission);
shape!(two, 2 Small, known: M0 M1, hooks: file_permission);
shape!(four, 4 Small, known: M0 M1 M2 M3, hooks: file_permission);
shape!(eight, 8 Small, known: M0 M1 M2 M3 M4 M5 M6 M7, hooks: file_permission);
#[cfg(feature = "rotation")]
rotation!(rotating_zero, 0 Small, known: Bystander);
#[cfg(feature = "rotation")]
rotation!(rotating_one, 1 Small, known: M0);
#[cfg(feature = "rotation")]
rotation!(rotating_four, 4 Small, known: M0 M1 M2 M3);
shape!(large_one, 1 Large, known: M0, hooks: file_permission);
shape!(large_four, 4 Large, known: M0 M1 M2 M3, hooks: file_permission);

pub fn add_to(matrix: &mut Matrix) -> Result<()> {
    static_keys::global_init();
    let shapes = [
        zero::add_to,
        one::add_to,
        two::add_to,
        four::add_to,
        eight::add_to,
        #[cfg(feature = "rotation")]
        rotating_zero::add_to,
        #[cfg(feature = "rotation")]
        rotating_one::add_to,
        #[cfg(feature = "rotation")]
        rotating_four::add_to,
        large_one::add_to,
        large_four::add_to,
    ];
    shapes.iter().try_for_each(|add_to| add_to(matrix))
}
