//! Compiling a program to machine code with Cranelift, and entering that code.
//!
//! The code reaches memory directly only where [`access`] has put a check in front, or has made
//! one itself. Everything else goes through [`runtime`] to the routines that the interpreter uses.

#![allow(unsafe_code)]

mod access;
mod arithmetic;
mod runtime;
mod translate;

use std::mem::{self, ManuallyDrop};
use std::sync::{LazyLock, Mutex};

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::FunctionBuilderContext;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};

use super::Fault;
use super::abi::Signature;
use super::vm::Executable;
use super::vm::analysis::{Analysis, Fact};
use super::vm::machine::Machine;

/// Takes r1 to r5, and returns r0 unless it sets the machine's `fault`.
type Entry = unsafe extern "C" fn(*mut Machine<'_>, u64, u64, u64, u64, u64) -> u64;

type BoxError = Box<dyn std::error::Error>;

/// The machine code of the [`Executable`] that holds it.
pub struct Compiled {
    entry: Entry,
    /// The code indexes the machine's arguments without a check.
    args_needed: usize,
    /// The lock is never taken: it only makes the owner `Sync`.
    _memory: Box<Mutex<CodeMemory>>,
}

struct CodeMemory(ManuallyDrop<JITModule>);

impl Drop for CodeMemory {
    fn drop(&mut self) {
        // SAFETY: the module is not used again, and its code is entered only by `Compiled::run`,
        // which borrows our owner.
        unsafe { ManuallyDrop::take(&mut self.0).free_memory() }
    }
}

static HOST: LazyLock<Result<OwnedTargetIsa, String>> =
    LazyLock::new(|| host().map_err(|error| error.to_string()));

fn host() -> Result<OwnedTargetIsa, BoxError> {
    if cfg!(target_endian = "big") {
        return Err("the host is big-endian".into());
    }
    let mut flags = settings::builder();
    flags.set("opt_level", "speed")?;
    flags.set("enable_verifier", &cfg!(debug_assertions).to_string())?;
    flags.set("enable_probestack", "true")?;
    flags.set("probestack_strategy", "inline")?;
    Ok(cranelift_native::builder()?.finish(settings::Flags::new(flags))?)
}

impl Compiled {
    /// Fails where Cranelift does not know the host, or executable memory is refused.
    pub fn new(program: &Executable, analysis: &Analysis) -> Result<Self, String> {
        Self::compile(program, analysis).map_err(|error| error.to_string())
    }

    fn compile(program: &Executable, analysis: &Analysis) -> Result<Self, BoxError> {
        let builder = JITBuilder::with_isa(HOST.clone()?, default_libcall_names());
        let mut memory = CodeMemory(ManuallyDrop::new(JITModule::new(builder)));
        let module = &mut *memory.0;
        let signature = translate::signature(module.isa().default_call_conv(), 6);
        let mut ids = Vec::new();
        for _ in &program.code.functions {
            ids.push(module.declare_anonymous_function(&signature)?);
        }

        let mut context = module.make_context();
        let mut scratch = FunctionBuilderContext::new();
        for (function, &id) in program.code.functions.iter().zip(&ids) {
            if matches!(analysis.facts[function.start], Fact::Unreachable) {
                continue;
            }
            context.func.signature = signature.clone();
            let unit = translate::Unit {
                program,
                analysis,
                ids: &ids,
                range: function.clone(),
            };
            translate::function(unit, module, &mut context.func, &mut scratch);
            module.define_function(id, &mut context)?;
            module.clear_context(&mut context);
        }
        module.finalize_definitions()?;
        let code = module.get_finalized_function(ids[0]);
        Ok(Self {
            // SAFETY: the function was compiled with this signature and the host's C convention.
            entry: unsafe { mem::transmute::<*const u8, Entry>(code) },
            args_needed: program.signature.map_or(0, Signature::arg_count),
            _memory: Box::new(Mutex::new(memory)),
        })
    }

    /// `machine` must be fresh.
    #[inline(always)]
    pub fn run(&self, machine: &mut Machine<'_>, r1: u64, r2: u64) -> Result<u64, Fault> {
        assert!(machine.args.get().len() >= self.args_needed);
        // SAFETY: the code touches the machine, its first `args_needed` arguments, its input, and
        // the maps of the `Executable` that holds `self`, each within bounds. It moves the
        // stack's `ready` mark only over bytes that it has written.
        let r0 = unsafe { (self.entry)(machine, r1, r2, 0, 0, 0) };
        match machine.fault {
            0 => Ok(r0),
            number => Err(Fault::ALL[usize::from(number - 1)]),
        }
    }
}
