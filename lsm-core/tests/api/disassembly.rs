//! Reads a booted process's own code.

#![cfg(feature = "std")]

use std::convert::Infallible;
use std::fs::File;
use std::os::unix::fs::FileExt;

use iced_x86::{Code, Decoder, DecoderOptions, Instruction, Register};
use lsm_core::{Stack, Switch, module};

use crate::fixture::{
    Denied, Hooks, Host, Scripted, Security, in_own_process, in_own_processes, scripted, switched,
};

const JUMP: Code = Code::Jmp_rel32_64;
const NO_OP: Code = Code::Test_EAX_imm32;

#[inline(never)]
fn host(deniers: u32, seen: &mut Vec<u32>) -> Result<(), Denied> {
    Security::decide(deniers, seen)
}

#[inline(never)]
fn unlikely_host(seen: &mut Vec<u32>) {
    Security::notify(seen);
}

fn code_at(address: u64) -> impl Iterator<Item = Instruction> {
    let mut bytes = [0; 1024];
    let memory = File::open("/proc/self/mem").unwrap();
    let length = memory.read_at(&mut bytes, address).unwrap();
    let decoder = Decoder::with_ip(64, &bytes[..length], address, DecoderOptions::NONE);
    decoder.into_iter().collect::<Vec<_>>().into_iter()
}

/// A function's one site, as it was before boot.
struct Site {
    /// Every five-byte jump and no-op before the gate.
    others: Vec<Instruction>,
    gate: Instruction,
}

impl Site {
    /// The gate is the jump that the blank follows, so it is the last before any `int3`.
    fn within(function: *const ()) -> Self {
        let body = code_at(function as u64).take_while(|i| i.code() != Code::Int3);
        let mut others: Vec<_> = body.filter(|i| [JUMP, NO_OP].contains(&i.code())).collect();
        let gate = others.pop().unwrap();
        assert_eq!([gate.code(), now_at(gate.next_ip())], [JUMP, Code::Int3]);
        Self { others, gate }
    }

    /// What each of the `others` that has changed is now.
    fn flipped(&self) -> Vec<Code> {
        let changed = self.others.iter().filter(|i| now_at(i.ip()) != i.code());
        changed.map(|i| now_at(i.ip())).collect()
    }

    fn gate_is_open(&self) -> bool {
        now_at(self.gate.ip()) == NO_OP
    }
}

fn now_at(address: u64) -> Code {
    code_at(address).next().unwrap().code()
}

/// Follows the path of an allowed call from the gate. Gives each module's address and its function.
fn calls(gate: &Instruction, lone: bool) -> Vec<(u64, u64)> {
    let site: Vec<_> = code_at(gate.ip()).take(3).collect();
    let codes = [
        Code::Test_EAX_imm32,
        Code::Mov_r64_imm64,
        Code::Call_rel32_64,
    ];
    assert!(site.iter().map(Instruction::code).eq(codes));
    let (mut module, target) = (site[1].immediate64(), site[2].near_branch_target());
    if lone {
        return vec![(module, target)];
    }
    let mut calls = Vec::new();
    for instruction in code_at(target) {
        match instruction.code() {
            Code::Mov_r64_imm64 if instruction.op0_register() == Register::RDI => {
                module = instruction.immediate64();
            }
            Code::Call_rel32_64 => calls.push((module, instruction.near_branch_target())),
            Code::Jmp_rel32_64 => {
                calls.push((module, instruction.near_branch_target()));
                break;
            }
            Code::Push_r64 | Code::Pop_r64 | Code::Test_rm64_r64 | Code::Je_rel32_64 => {}
            _ => panic!("not a direct call: {instruction}"),
        }
    }
    calls
}

#[test]
fn sites_and_slots_call_the_modules_directly_in_the_listed_order() {
    let lists = [
        "m3",
        "m2,m0",
        "m15,m1,m14,m2,m13,m3,m12,m4,m11,m5,m10,m6,m9,m7,m8,m0",
    ];
    in_own_processes(3, |case| {
        let list = lists[case as usize];
        let site = Site::within(host as _);
        scripted(Stack::builder(), 0..16)
            .order(list)
            .boot()
            .unwrap();
        assert_eq!(site.flipped(), []);

        let stack = Stack::<Security>::booted().unwrap();
        let module = |name| stack.module_named::<Scripted>(name).unwrap();
        let listed = list
            .split(',')
            .map(|name| std::ptr::from_ref(module(name)) as u64);
        let calls = calls(&site.gate, !list.contains(','));
        assert!(calls.iter().map(|call| call.0).eq(listed), "{calls:x?}");
        // The modules have one type, so the same function; and that is what the host's call runs.
        assert!(calls.iter().all(|call| call.1 == calls[0].1));
        let mut seen = Vec::new();
        host(0, &mut seen).unwrap();
        assert!(
            seen.iter()
                .map(|number| format!("m{number}"))
                .eq(list.split(','))
        );
    });
}

#[test]
fn a_hook_with_no_module_is_one_jump_or_if_unlikely_one_no_op() {
    in_own_process(|| {
        let sites = [Site::within(host as _), Site::within(unlikely_host as _)];
        Stack::<Security>::builder().boot().unwrap();
        assert_eq!(sites.each_ref().map(Site::flipped), [[JUMP], [NO_OP]]);
        assert!(!sites.iter().any(Site::gate_is_open));
    });
}

#[test]
fn a_hook_whose_modules_are_all_off_is_one_jump() {
    in_own_process(|| {
        let site = Site::within(host as _);
        switched(switched(Stack::builder(), 0, false), 1, false)
            .allow_remap()
            .boot()
            .unwrap();
        let [first, second] = [0, 1].map(|number| Host::Booted.switch(number).unwrap());
        assert_eq!(site.flipped(), [JUMP]);
        for (switch, on, running) in [
            (first, true, &[0][..]),
            (second, true, &[0, 1]),
            (first, false, &[1]),
            (second, false, &[]),
        ] {
            switch.set(on).unwrap();
            assert_eq!(
                site.flipped(),
                running.is_empty().then_some(JUMP).as_slice()
            );
            let mut seen = Vec::new();
            host(0, &mut seen).unwrap();
            assert_eq!(seen, running);
        }
    });
}

#[test]
fn an_unlikely_hook_whose_module_is_off_is_one_no_op() {
    struct Listener(Switch);

    #[module(name = "listener")]
    impl Hooks for Listener {
        fn notify(&self, seen: &mut Vec<u32>) {
            seen.push(0);
        }
    }

    in_own_process(|| {
        let site = Site::within(unlikely_host as _);
        let stack = Stack::<Security>::builder()
            .module_with(|cx| Ok::<_, Infallible>(Listener(cx.switch(Security::NOTIFY, false))))
            .allow_remap()
            .boot_stack()
            .unwrap();
        assert_eq!(site.flipped(), [NO_OP]);
        for on in [true, false] {
            stack.module::<Listener>().unwrap().0.set(on).unwrap();
            assert_eq!(site.flipped(), (!on).then_some(NO_OP).as_slice());
            let mut seen = Vec::new();
            unlikely_host(&mut seen);
            assert_eq!(seen.len(), usize::from(on));
        }
    });
}

/// Changes a byte of code, as a debugger would. This function may lie in the same page, which must
/// therefore stay executable; the suite's own `mprotect` would take that for the library's fault.
#[allow(unsafe_code)]
fn poke(address: u64, byte: u8) {
    let page = (address & !4095) as *mut libc::c_void;
    let code = libc::PROT_READ | libc::PROT_EXEC;
    // SAFETY: the page stays executable, and the caller's byte is one that nothing can reach.
    unsafe {
        assert_eq!(
            libc::syscall(
                libc::SYS_mprotect,
                page,
                4096_usize,
                code | libc::PROT_WRITE
            ),
            0
        );
        (address as *mut u8).write_volatile(byte);
        assert_eq!(libc::mprotect(page, 4096, code), 0);
    }
}

#[test]
fn code_that_is_not_as_compiled_is_left_alone() {
    in_own_process(|| {
        poke(Site::within(host as _).gate.next_ip(), 0x90);
        let report = scripted(Stack::builder(), 0..2).boot().unwrap();
        let expected = "portable (the code to replace is not what was compiled)";
        assert_eq!(report.backend().to_string(), expected);
        assert_eq!(host(0b10, &mut Vec::new()), Err(Denied(1)));
    });
}
