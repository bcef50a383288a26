//! The PC: entry, console, heap, stack and interrupts. Nothing here knows of `lsm-core`.

use core::arch::{asm, global_asm};
use core::ffi::{CStr, c_char};
use core::fmt;

use linked_list_allocator::LockedHeap;

global_asm!(
    include_str!("machine.s"),
    enter = sym enter,
    timer = sym timer,
    page_fault = sym page_fault,
    options(att_syntax),
);

unsafe extern "C" {
    fn timer_entry();
    fn page_fault_entry();
    static mut stack_bottom: u64;
    static mut heap_start: u8;
    static mut heap_end: u8;
}

const CONSOLE_PORT: u16 = 0xe9;
const EXIT_PORT: u16 = 0xf4;
const PIC_COMMAND: u16 = 0x20;
const PIC_DATA: u16 = 0x21;
const PIT_COUNTER: u16 = 0x40;
const PIT_COMMAND: u16 = 0x43;

const PAGE_FAULT_VECTOR: u8 = 14;
const TIMER_VECTOR: u8 = 32;

/// It has a spin lock, so the timer's handler must not allocate.
#[global_allocator]
static HEAP: LockedHeap = LockedHeap::empty();

/// The beginning of PVH's `hvm_start_info`.
#[repr(C)]
struct StartInfo {
    _header: [u32; 3],
    module_count: u32,
    modules: *const Module,
    command_line: *const c_char,
}

/// The beginning of PVH's `hvm_modlist_entry`. QEMU gives one, for `-initrd`.
#[repr(C)]
struct Module {
    start: *const u8,
    len: usize,
}

extern "C" fn enter(info: &StartInfo) -> ! {
    let (start, end) = (&raw mut heap_start, &raw mut heap_end);
    // SAFETY: link.ld sets this memory aside, and this function runs once.
    unsafe { HEAP.lock().init(start, end.addr() - start.addr()) };
    load_interrupt_table();
    let command_line = match info.command_line.is_null() {
        true => c"",
        // SAFETY: the loader leaves a string there, outside the kernel's memory.
        false => unsafe { CStr::from_ptr(info.command_line) },
    };
    let initrd = (info.module_count > 0).then(|| {
        // SAFETY: the loader leaves that many entries there, outside the kernel's memory.
        let module = unsafe { &*info.modules };
        assert!(
            module.start >= end,
            "the initrd does not fit above the heap"
        );
        // SAFETY: the loader put the file there, and nothing writes above the heap.
        unsafe { core::slice::from_raw_parts(module.start, module.len) }
    });
    match crate::main(&command_line.to_string_lossy(), initrd) {
        Ok(()) => exit(Exit::Success),
        Err(error) => {
            println!("error: {error}");
            exit(Exit::Failure)
        }
    }
}

/// Runs `work`, and also returns how many bytes of stack it took. An interrupt would count too.
#[inline(never)]
pub fn measure_stack<T>(work: impl FnOnce() -> T) -> (T, usize) {
    /// Gives `work` a frame of its own.
    #[inline(never)]
    fn call<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    const PAINT: u64 = 0x5ac3_5ac3_5ac3_5ac3;
    let bottom = &raw mut stack_bottom;
    let top: *mut u64;
    // SAFETY: the target has no red zone, so the stack below its pointer is free.
    unsafe {
        asm!("mov rcx, rsp", "sub rcx, rdi", "shr rcx, 3", "rep stosq",
            inout("rdi") bottom => top, in("rax") PAINT, out("rcx") _);
    }
    let result = call(work);
    let mut deepest = bottom;
    // SAFETY: this stays in the painted part, which ends with the address that `call` returned to.
    while deepest < top && unsafe { deepest.read_volatile() } == PAINT {
        deepest = deepest.wrapping_add(1);
    }
    (result, top.addr() - deepest.addr())
}

fn out(port: u16, byte: u8) {
    // SAFETY: none of this file's ports leads to a device that writes memory.
    unsafe { asm!("out dx, al", in("dx") port, in("al") byte, options(nostack)) }
}

pub struct Console;

impl fmt::Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().for_each(|byte| out(CONSOLE_PORT, byte));
        Ok(())
    }
}

/// QEMU's status is twice this, plus one.
enum Exit {
    Success = 16,
    Failure = 17,
}

fn exit(status: Exit) -> ! {
    out(EXIT_PORT, status as u8);
    loop {
        // SAFETY: this only stops the processor.
        unsafe { asm!("cli", "hlt", options(nomem, nostack)) }
    }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: this only keeps the timer from calling more hooks.
    unsafe { asm!("cli", options(nostack)) };
    println!("panic: {info}");
    exit(Exit::Failure)
}

extern "C" fn page_fault(cause: usize, address: usize) -> ! {
    const WRITE_TO_PRESENT_PAGE: usize = 0b11;
    match cause {
        WRITE_TO_PRESENT_PAGE => println!("page fault: {address:#x} is read-only"),
        _ => println!("page fault: {address:#x}, cause {cause:#b}"),
    }
    exit(Exit::Failure)
}

/// Any other exception finds no gate, and ends the machine.
fn load_interrupt_table() {
    const CODE_SEGMENT: u128 = 8;
    const INTERRUPT_GATE: u128 = 0x8e;

    #[repr(C, packed)]
    struct Pointer {
        limit: u16,
        table: *const u128,
    }

    let gate = |entry: unsafe extern "C" fn()| {
        let to = entry as usize as u128;
        to & 0xffff | CODE_SEGMENT << 16 | INTERRUPT_GATE << 40 | to >> 16 << 48
    };
    let table = alloc::vec![0; 256].leak();
    table[usize::from(PAGE_FAULT_VECTOR)] = gate(page_fault_entry);
    table[usize::from(TIMER_VECTOR)] = gate(timer_entry);
    let pointer = Pointer {
        limit: size_of_val(table) as u16 - 1,
        table: table.as_ptr(),
    };
    // SAFETY: the table is never freed, and its gates lead to the handlers in machine.s.
    unsafe { asm!("lidt [{}]", in(reg) &pointer, options(readonly, nostack)) };
}

/// Has `on_tick` interrupt the main line a thousand times a second.
pub fn start_timer() {
    const INITIALISE: u8 = 0x11;
    const SECOND_PIC_ON_LINE_2: u8 = 1 << 2;
    const MODE_8086: u8 = 1;
    const ONLY_LINE_0: u8 = !1;
    const PERIODIC: u8 = 0x34;
    const DIVISOR: u16 = 1193;

    out(PIC_COMMAND, INITIALISE);
    for byte in [TIMER_VECTOR, SECOND_PIC_ON_LINE_2, MODE_8086, ONLY_LINE_0] {
        out(PIC_DATA, byte);
    }
    out(PIT_COMMAND, PERIODIC);
    for byte in DIVISOR.to_le_bytes() {
        out(PIT_COUNTER, byte);
    }
    // SAFETY: `enter` has loaded a gate for the one line that is not masked.
    unsafe { asm!("sti", options(nostack)) };
}

extern "C" fn timer() {
    const END_OF_INTERRUPT: u8 = 0x20;
    crate::on_tick();
    out(PIC_COMMAND, END_OF_INTERRUPT);
}
