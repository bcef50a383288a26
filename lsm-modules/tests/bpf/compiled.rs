//! What compiled code asks of the host's stack and address space.

#![allow(unsafe_code)]

use std::thread;

use lsm_modules::bpf::{Engine, Error, Fault, Loader};

use crate::asm::*;

/// Works out `count` powers of r7. An optimiser that sees this twice keeps them all.
fn products(count: usize) -> Vec<Insn> {
    let steps = [insn(0x2f, 6, 7, 0, 0), store(10, -8, 6)].repeat(count);
    [&[copy(6, 7)], &steps[..]].concat()
}

/// Keeps `count` values in each of its frames, and calls itself.
fn hoarder(count: usize) -> Vec<Insn> {
    let mut program = [vec![copy(7, 2)], products(count).repeat(2)].concat();
    program.extend([call(-1 - program.len() as i32), EXIT]);
    program
}

#[test]
fn a_program_cannot_use_up_the_hosts_stack() {
    // One short enough to be optimised, and one not.
    for count in [500, 2000] {
        let loader = Loader::new().engine(Engine::Jit);
        let program = loader.load_bytecode(hoarder(count).as_flattened()).unwrap();
        let small = thread::Builder::new().stack_size(32 << 10);
        let run = small.spawn(move || program.run(&mut [0; 3])).unwrap();
        assert_eq!(run.join().unwrap(), Err(Fault::CallDepth));
    }
}

#[test]
fn values_kept_across_many_calls_do_not_stall_the_compiler() {
    // Optimising these takes time and memory in proportion to the square of the count.
    for (count, engine) in [(2000, Engine::Jit), (13_000, Engine::Interpreter)] {
        let products = products(count);
        let program = [&products[..], &vec![helper(5); count], &products, &[EXIT]].concat();
        let program = [&[copy(7, 2)], &program[..]].concat();
        let program = Loader::new().load_bytecode(program.as_flattened()).unwrap();
        assert_eq!(
            (program.engine(), program.run(&mut [0; 3])),
            (engine, Ok(0))
        );
    }
    let insisting = Loader::new().engine(Engine::Jit);
    let refused = insisting.load_bytecode([EXIT].repeat(16_385).as_flattened());
    assert!(matches!(refused, Err(Error::Jit(why)) if why.contains("16384")));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn functions_may_land_gigabytes_apart() {
    use rustix::mm::{self, MapFlags, ProtFlags};
    use std::{iter, ptr};

    let (anywhere, no_access) = (ptr::null_mut(), ProtFlags::empty());
    // SAFETY: the kernel picks an address that is not in use.
    let map = |len| unsafe { mm::mmap_anonymous(anywhere, len, no_access, MapFlags::PRIVATE) };
    let reserve = |len| map(len).unwrap();

    // Leaves one free page above the gulf, and room for anything longer only below it.
    let (page, width) = (4096, 4 << 30);
    let gulf = reserve(width);
    let fillers = iter::repeat_with(|| reserve(2 * page)).take(1 << 17);
    fillers.take_while(|&filler| filler > gulf).for_each(drop);
    // SAFETY: the page is part of our reservation, and nothing refers to it.
    unsafe { mm::munmap(gulf.byte_add(width - 2 * page), page) }.unwrap();

    let long = (0..page as i16 / 4).map(|n| insn(0x7a, 10, 0, -8 * (n % 64 + 1), n.into()));
    let mut program = vec![call(1), EXIT];
    program.extend(long.chain([load(0, 10, -512), EXIT]));
    let loader = Loader::new().engine(Engine::Jit);
    let program = loader.load_bytecode(program.as_flattened()).unwrap();
    assert_eq!(program.run(&mut []), Ok(page as u64 / 4 - 1));
}
