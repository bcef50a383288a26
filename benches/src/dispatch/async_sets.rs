//! The small body as an `async fn`: in async hooks, and behind `async_trait`.

use super::modules::{Bystander, File, Module, Task, Verdict, for_each_module};
use super::modules::{M0, M1, M2, M3};
use super::{Body, Cell, Dispatcher, Matrix, Shape, builder, cell};
use anyhow::Result;
use async_trait::async_trait;
use lsm_core::{hooks, module};
use std::pin::pin;
use std::task::{Context, Poll, Waker};

/// No module waits, so one poll is the whole call, and no executor's time is in the figures.
#[inline(always)]
pub fn poll_once(future: impl Future<Output = Verdict> + Send) -> Verdict {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(verdict) => verdict,
        Poll::Pending => unreachable!("no module waits"),
    }
}

#[async_trait]
trait Plain: Sync {
    async fn file_permission(&self, task: &Task, file: &File, mask: u32) -> Verdict;
}

#[async_trait]
impl<const MODULE: u32> Plain for Module<MODULE> {
    async fn file_permission(&self, task: &Task, file: &File, mask: u32) -> Verdict {
        self.0.check::<MODULE, 0, false>(task, file, mask)
    }
}

macro_rules! hook_set {
    ($name:ident, #$set:tt) => {
        mod $name {
            use super::*;

            #$set
            pub trait Hooks {
                async fn file_permission(&self, task: &Task, file: &File, mask: u32) -> Verdict;
            }

            #[module(name = "rule")]
            impl<const MODULE: u32> Hooks for Module<MODULE> {
                async fn file_permission(&self, task: &Task, file: &File, mask: u32) -> Verdict {
                    self.0.check::<MODULE, 0, false>(task, file, mask)
                }
            }

            #[module(name = "bystander")]
            impl Hooks for Bystander {}

            pub fn cell(dispatcher: Dispatcher) -> Cell {
                cell!(dispatcher, (), |(), task, file, mask|
                    poll_once(Security::file_permission(task, file, mask));
                )
            }
        }
    };
}

macro_rules! shape {
    ($name:ident, $modules:literal, known: $($known:ident)*) => {
        mod $name {
            use super::*;

            const SHAPE: Shape = Shape::new(1, $modules, Body::Async);

            hook_set!(builtin, #[hooks(Security, builtin($($known),*))]);
            hook_set!(chosen, #[hooks(Security)]);

            pub fn add_to(matrix: &mut Matrix) -> Result<()> {
                builder!(builtin).boot()?;
                builder!(chosen).boot()?;
                let mut boxed = Vec::<Box<dyn Plain>>::new();
                for_each_module!(MODULE < SHAPE.modules, {
                    boxed.push(Box::new(Module::<MODULE>::new()));
                });
                matrix.cells.extend([
                    builtin::cell(Dispatcher::AsyncBuiltin),
                    chosen::cell(Dispatcher::Async),
                    cell!(Dispatcher::AsyncTrait, boxed, |modules, task, file, mask|
                        poll_once(async move {
                            for module in modules {
                                module.file_permission(task, file, mask).await?;
                            }
                            Ok(())
                        });
                    ),
                ]);
                Ok(())
            }
        }
    };
}

shape!(zero, 0, known: Bystander);
shape!(one, 1, known: M0);
shape!(two, 2, known: M0 M1);
shape!(four, 4, known: M0 M1 M2 M3);

pub fn add_to(matrix: &mut Matrix) -> Result<()> {
    let shapes = [zero::add_to, one::add_to, two::add_to, four::add_to];
    shapes.iter().try_for_each(|add_to| add_to(matrix))
}
