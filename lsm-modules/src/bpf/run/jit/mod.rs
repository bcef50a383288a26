//! Compiling a program to machine code with Cranelift, and entering that code.
//!
//! The code reaches memory directly only where [`access`] or [`texts`] has put a check in front, or
//! has made one itself. Everything else goes through [`runtime`] to the routines that the interpreter uses.

#![allow(unsafe_code)]

mod access;
mod answers;
mod arithmetic;
mod emit;
mod quick;
mod runtime;
mod texts;
mod translate;

use std::collections::{BTreeMap, BTreeSet};
use std::mem::{self, ManuallyDrop};
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{LazyLock, Mutex};

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::FunctionBuilderContext;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, default_libcall_names};

use self::emit::{Role, Unit};
use super::answer::{self, Quick};
use super::vm::machine::Machine;
use crate::bpf::check::analysis::{Analysis, Fact};
use crate::bpf::check::program::Checked;
use crate::bpf::error::Fault;
use crate::bpf::isa::insn::Insn;
use crate::bpf::limits;

/// Returns r0, unless it sets the machine's `fault`.
type Entry = unsafe extern "C" fn(*mut Machine<'_>) -> u64;

type BoxError = Box<dyn std::error::Error>;

/// The machine code of one program.
pub struct Compiled {
    entry: Entry,
    quick: Quick,
    /// The lock is never taken: it only makes the owner `Sync`.
    _memory: Mutex<Box<CodeMemory>>,
}

/// Machine code that is not executable yet. Making it has asked the kernel only for plain memory.
pub struct Draft {
    entry: FuncId,
    quick: Option<FuncId>,
    memory: Box<CodeMemory>,
}

struct CodeMemory(ManuallyDrop<JITModule>);

impl Drop for CodeMemory {
    fn drop(&mut self) {
        // SAFETY: the module is not used again, and its code is entered only while our owner is
        // alive.
        unsafe { ManuallyDrop::take(&mut self.0).free_memory() }
    }
}

type Compiler = LazyLock<Result<OwnedTargetIsa, String>>;

/// Keeps any value that it can use again, and a program can offer it thousands. Then its time and
/// memory grow with the square of the program's length, and the values fill the host's stack.
static OPTIMISING: Compiler = LazyLock::new(|| host("speed").map_err(|error| error.to_string()));
/// Keeps little more than the eleven registers.
static PLAIN: Compiler = LazyLock::new(|| host("none").map_err(|error| error.to_string()));

fn host(opt_level: &str) -> Result<OwnedTargetIsa, BoxError> {
    if cfg!(target_endian = "big") {
        return Err("the host is big-endian".into());
    }
    let mut flags = settings::builder();
    flags.set("opt_level", opt_level)?;
    flags.set("enable_verifier", &cfg!(debug_assertions).to_string())?;
    // A short program then lies in one cache line.
    flags.set("log2_min_function_alignment", "6")?;
    flags.set("enable_probestack", "true")?;
    flags.set("probestack_strategy", "inline")?;
    Ok(cranelift_native::builder()?.finish(settings::Flags::new(flags))?)
}

/// Cranelift's time grows with the depth of a function's loops times its length.
fn loop_work(program: &Checked) -> usize {
    let work = |function: &Range<usize>| {
        let heads = function
            .clone()
            .filter_map(|pc| match program.code.insns[pc] {
                Insn::Jump { target } | Insn::Branch { target, .. } if target <= pc => Some(target),
                _ => None,
            });
        heads.collect::<BTreeSet<_>>().len() * function.len()
    };
    program.code.functions.iter().map(work).sum()
}

/// The optimiser repeats a calculation in each branch that needs it, so a long one with many ways
/// out grows to the square of its length. What follows takes a kilobyte for each instruction.
fn optimise(context: &mut Context) -> Result<(), BoxError> {
    let length = |context: &Context| -> usize {
        let layout = &context.func.layout;
        let blocks = layout.blocks();
        blocks.map(|block| layout.block_insts(block).count()).sum()
    };
    let before = length(context);
    context.optimize(&*(*OPTIMISING).clone()?, &mut ControlPlane::default())?;
    if length(context) > 2 * before {
        return Err("the optimised code is too long".into());
    }
    Ok(())
}

fn frame_fits(compiled: &Context) -> bool {
    let layout = (compiled.compiled_code()).and_then(|code| code.buffer.frame_layout());
    layout.is_some_and(|layout| layout.frame_to_fp_offset <= limits::JIT_FRAME_BYTES)
}

/// Cranelift panics at some refusals, such as that of `membarrier` on aarch64.
fn catching<T>(step: impl FnOnce() -> Result<T, BoxError>) -> Result<T, String> {
    let result = panic::catch_unwind(AssertUnwindSafe(step));
    (result.map_err(|_| "the compiler panicked")?).map_err(|error| error.to_string())
}

impl Draft {
    /// Fails where Cranelift does not know the host, or the program is too much for it.
    ///
    /// # Safety
    ///
    /// `analysis` must have been made with the views of the program's hook, or with none: the code
    /// fetches the fields that it names unchecked.
    pub unsafe fn new(program: &Checked, analysis: &Analysis) -> Result<Self, String> {
        let (len, most) = (program.code.insns.len(), limits::JIT_INSTRUCTIONS);
        if len > most {
            return Err(format!("the program has more than {most} instructions"));
        }
        if loop_work(program) > limits::JIT_LOOP_WORK {
            return Err("the program has too many loops for its length".into());
        }
        let attempt = |optimised| catching(|| Self::compile(optimised, program, analysis));
        if len <= limits::OPTIMISED_INSTRUCTIONS
            && let Ok(compiled) = attempt(true)
        {
            return Ok(compiled);
        }
        attempt(false)
    }

    fn compile(optimised: bool, program: &Checked, analysis: &Analysis) -> Result<Self, BoxError> {
        let builder = JITBuilder::with_isa((*PLAIN).clone()?, default_libcall_names());
        let mut memory = CodeMemory(ManuallyDrop::new(JITModule::new(builder)));
        let module = &mut *memory.0;
        let convention = module.isa().default_call_conv();
        // The program is compiled to be entered, and again only if it is also called.
        let mut functions = BTreeSet::from([(0, Role::Entry)]);
        let insns = program.code.insns.iter().zip(&analysis.facts);
        functions.extend(insns.filter_map(|pair| match pair {
            (_, Fact::Unreachable) => None,
            (&Insn::Call { function } | &Insn::Iterate { function, .. }, _) => {
                Some((function, Role::Callee))
            }
            _ => None,
        }));
        let quick_facts = quick::facts(program, analysis);
        functions.extend(quick_facts.is_some().then_some((0, Role::Quick)));
        let mut ids = BTreeMap::new();
        for (function, role) in functions {
            let id = module.declare_anonymous_function(&role.signature(convention))?;
            ids.insert((function, role), id);
        }

        let mut context = module.make_context();
        let mut scratch = FunctionBuilderContext::new();
        for (&(function, role), &id) in &ids {
            context.func.signature = role.signature(convention);
            let unit = Unit {
                program,
                analysis,
                facts: match (role, &quick_facts) {
                    (Role::Quick, Some(facts)) => facts,
                    _ => &analysis.facts,
                },
                ids: &ids,
                range: program.code.functions[function].clone(),
                role,
            };
            translate::function(unit, module, &mut context.func, &mut scratch);
            if optimised {
                optimise(&mut context)?;
            }
            module.define_function(id, &mut context)?;
            if !frame_fits(&context) {
                return Err("a function would take too much of the host's stack".into());
            }
            module.clear_context(&mut context);
        }
        Ok(Self {
            entry: ids[&(0, Role::Entry)],
            quick: ids.get(&(0, Role::Quick)).copied(),
            memory: Box::new(memory),
        })
    }

    /// Fails where executable memory is refused.
    pub fn make_executable(mut self) -> Result<Compiled, String> {
        let module = &mut *self.memory.0;
        catching(|| Ok(module.finalize_definitions()?))?;
        let code = module.get_finalized_function(self.entry);
        let quick = self.quick.map(|id| {
            // SAFETY: the function was compiled with this signature and the host's C convention.
            unsafe { mem::transmute::<*const u8, Quick>(module.get_finalized_function(id)) }
        });
        Ok(Compiled {
            quick: quick.unwrap_or(answer::give_up),
            // SAFETY: the function was compiled with this signature and the host's C convention.
            entry: unsafe { mem::transmute::<*const u8, Entry>(code) },
            _memory: Mutex::new(self.memory),
        })
    }
}

impl Compiled {
    /// It lasts as long as `self` and the program's maps.
    #[inline]
    pub fn quick(&self) -> Quick {
        self.quick
    }

    /// # Safety
    ///
    /// `machine` must be fresh, made for the program that this was compiled from, and hold
    /// arguments for that program's hook.
    #[inline(always)]
    pub unsafe fn run(&self, machine: &mut Machine<'_>) -> Result<u64, Fault> {
        // SAFETY: the code touches the machine, the fields that the hook's views vouch for, its
        // input, and the program's maps, each within bounds. It moves the stack's `ready` mark only
        // over bytes that it has written.
        let r0 = unsafe { (self.entry)(machine) };
        Fault::from_number(machine.fault.into()).map_or(Ok(r0), Err)
    }
}
