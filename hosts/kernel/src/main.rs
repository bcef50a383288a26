//! A small x86-64 kernel that patches its own slots. docs/kernel.md says how to run it.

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
mod security;
mod text;

use alloc::boxed::Box;
use alloc::format;
use core::error::Error;
use core::hint::black_box;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use lsm_core::Stack;

use security::{Access, File, Firewall, Security, TELNET, Task, Verdict};

/// Whether the main line has begun to race the timer for the switch.
static RACING: AtomicBool = AtomicBool::new(false);
/// Timer interrupts since then.
static TICKS: AtomicU32 = AtomicU32::new(0);
/// A bit for each of the first ticks, set if its packet was dropped.
static DROPPED: AtomicU32 = AtomicU32::new(0);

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

fn main(command_line: &str) -> Result<(), Box<dyn Error>> {
    machine::start_timer();
    let stack = boot(command_line)?;
    println!("{}", stack.report());
    open_files(stack)?;
    race_the_timer(stack)?;
    println!(
        "packets dropped in the timer: {:032b}",
        DROPPED.load(SeqCst)
    );
    Ok(())
}

fn boot(command_line: &str) -> Result<&'static Stack<Security>, Box<dyn Error>> {
    let mut builder = security::builder()
        .order("lockdown,readonly,taint,firewall")
        .code_writer(&text::Alias);
    for option in command_line.split_whitespace() {
        match (option, option.split_once('=')) {
            (_, Some(("lsm", list))) => builder = builder.order(list),
            (_, Some(("writes", count))) => {
                let count: usize = count.parse().map_err(|why| format!("`{option}`: {why}"))?;
                builder = builder.code_writer(Box::leak(Box::new(text::Failing(count.into()))));
            }
            ("portable", _) => builder = builder.portable(),
            ("store-to-text", _) => text::store_directly(),
            _ => return Err(format!("unknown option `{option}`").into()),
        }
    }
    Ok(builder.boot_stack()?)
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
