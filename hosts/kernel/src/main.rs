//! A small x86-64 kernel that patches its own slots, and can enforce an SELinux policy.
//! docs/kernel.md says how to run it.

#![no_std]
#![no_main]

extern crate alloc;

macro_rules! println {
    ($($text:tt)*) => {{
        use core::fmt::Write;
        _ = writeln!($crate::machine::Console, $($text)*);
    }};
}

mod machine;
mod queries;
mod security;
mod selinux;
mod text;

use alloc::boxed::Box;
use alloc::format;
use core::error::Error;
use core::hint::black_box;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use lsm_core::{Builder, Stack};

use security::{Access, File, Firewall, Security, TELNET, Task, Verdict};
use selinux::Selinux;

/// Whether the main line has begun to race the timer for the switch.
static RACING: AtomicBool = AtomicBool::new(false);
/// Timer interrupts since then.
static TICKS: AtomicU32 = AtomicU32::new(0);
/// A bit for each of the first ticks, set if its packet was dropped.
static DROPPED: AtomicU32 = AtomicU32::new(0);
/// Whether SELinux let the last tick send a signal.
static SIGNALLED: AtomicBool = AtomicBool::new(false);

// `.ci/kernel` follows each call of these two through QEMU's log.
#[unsafe(no_mangle)]
#[inline(never)]
fn sys_open(task: &Task, file: File, access: Access) -> Verdict {
    Security::syscall(task)?;
    Security::file_open(task, file, access)
}

#[unsafe(no_mangle)]
#[inline(never)]
fn net_receive(port: u16) -> Verdict {
    Security::packet(port)
}

fn main(command_line: &str, initrd: Option<&[u8]>) -> Result<(), Box<dyn Error>> {
    let Options {
        mut builder,
        list,
        queries,
        invert_booleans,
    } = options(command_line)?;
    let mut default_list = "lockdown,readonly,taint,firewall";
    let mut questions = "";
    if let Some(initrd) = initrd {
        let policy_len = initrd.len().checked_sub(queries);
        let (policy, rest) = initrd.split_at(policy_len.ok_or("the initrd is too short")?);
        let module = Selinux::load(policy)?;
        if invert_booleans {
            queries::invert_booleans(&module.server)?;
        }
        (builder, default_list) = (builder.module(module), "selinux");
        questions = str::from_utf8(rest)?;
    }
    machine::start_timer();
    let stack = builder.order(list.unwrap_or(default_list)).boot_stack()?;
    println!("{}", stack.report());
    open_files(stack)?;
    if let Some(selinux) = stack.module::<Selinux>() {
        queries::answer(&selinux.server, questions)?;
        if selinux.prepare_signal().is_ok() {
            while !SIGNALLED.load(SeqCst) {
                core::hint::spin_loop();
            }
            println!("selinux: the timer found its answer in the cache");
        }
    }
    race_the_timer(stack)?;
    println!(
        "packets dropped in the timer: {:032b}",
        DROPPED.load(SeqCst)
    );
    Ok(())
}

struct Options<'a> {
    builder: Builder<Security>,
    list: Option<&'a str>,
    /// How many bytes at the end of the initrd are not the policy's.
    queries: usize,
    invert_booleans: bool,
}

fn options(command_line: &str) -> Result<Options<'_>, Box<dyn Error>> {
    let mut builder = security::builder().code_writer(&text::Alias);
    let (mut list, mut queries, mut invert_booleans) = (None, 0, false);
    for option in command_line.split_whitespace() {
        let number = |text: &str| {
            text.parse::<usize>()
                .map_err(|why| format!("`{option}`: {why}"))
        };
        match (option, option.split_once('=')) {
            (_, Some(("lsm", names))) => list = Some(names),
            (_, Some(("writes", count))) => {
                let count = number(count)?;
                builder = builder.code_writer(Box::leak(Box::new(text::Failing(count.into()))));
            }
            (_, Some(("queries", len))) => queries = number(len)?,
            ("invert-booleans", _) => invert_booleans = true,
            ("portable", _) => builder = builder.portable(),
            ("store-to-text", _) => text::store_directly(),
            _ => return Err(format!("unknown option `{option}`").into()),
        }
    }
    Ok(Options {
        builder,
        list,
        queries,
        invert_booleans,
    })
}

fn open_files(stack: &Stack<Security>) -> Result<(), lsm_core::Error> {
    let task = |uid| stack.blobs().map(|blobs| Task { uid, blobs });
    let (root, guest) = (task(0)?, task(1000)?);
    for (task, file, access) in [
        (&guest, File::Config, Access::Read),
        (&guest, File::Secret, Access::Read),
        (&root, File::Memory, Access::Write),
        (&root, File::Scratch, Access::Write),
        (&root, File::Secret, Access::Read),
        (&root, File::Scratch, Access::Write),
        (&root, File::Config, Access::Write),
    ] {
        let uid = task.uid;
        match sys_open(task, file, access) {
            Ok(()) => println!("uid {uid}, {access:?} {file:?}: allowed"),
            Err(module) => println!("uid {uid}, {access:?} {file:?}: denied by {module}"),
        }
    }
    Ok(())
}

/// Sets the timer's switch and calls its hook, for it to interrupt at any point.
fn race_the_timer(stack: &Stack<Security>) -> Result<(), lsm_core::Error> {
    let switch = stack.module().map(|Firewall(switch)| switch);
    RACING.store(true, SeqCst);
    // Both get their turns, however slow the emulator is.
    for _ in (0..).take_while(|&turn| turn < 1000 || TICKS.load(SeqCst) < u32::BITS) {
        let tick = TICKS.load(SeqCst);
        let on = switch.is_some_and(|switch| switch.is_on());
        let dropped = net_receive(black_box(TELNET)).is_err();
        // Whoever set it last, the verdict follows, unless the timer came in between.
        assert!(dropped == on || TICKS.load(SeqCst) != tick);
        switch.map_or(Ok(()), |switch| switch.set(!on))?;
    }
    Ok(())
}

/// The timer's interrupt handler. It turns the firewall on at every other tick, and receives a packet.
fn on_tick() {
    let selinux = Stack::<Security>::booted().and_then(Stack::module::<Selinux>);
    SIGNALLED.store(selinux.is_some_and(Selinux::may_signal), SeqCst);
    let firewall = Stack::<Security>::booted().and_then(Stack::module::<Firewall>);
    if !RACING.load(SeqCst) {
        // Boot may be half way through patching this very call.
        assert_eq!(net_receive(TELNET).is_err(), firewall.is_some());
        return;
    }
    let tick = TICKS.fetch_add(1, SeqCst);
    if let Some(Firewall(switch)) = firewall {
        switch
            .set(tick.is_multiple_of(2))
            .expect("a gated switch cannot fail");
    }
    if net_receive(TELNET).is_err() && tick < u32::BITS {
        DROPPED.fetch_or(1 << tick, SeqCst);
    }
}
