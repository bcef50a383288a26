ENTRY(start)

SECTIONS {
    /* One 2 MiB page, which machine.s maps read-only. No other is executable. */
    . = 2M;
    text_start = .;
    .text : { *(.text .text.*) }
    .note : { KEEP(*(.note.pvh)) }
    .rodata : { *(.rodata .rodata.*) }
    .eh_frame : { *(.eh_frame) }
    text_end = .;
    ASSERT(text_end <= 4M, "the text has outgrown its page")

    /* First, so that an overflow runs into the text and faults. */
    . = 4M;
    .stack : { *(.stack) }
    .data : { *(.data .data.*) }
    .got : { *(.got .got.*) }
    /* lsm-core's tables, lsm_sites_*, linkme_* and linkm2_*, are left unnamed. The linker then keeps
       each as a section of its own, and defines the __start_ and __stop_ symbols around it. */
    .bss : { *(.bss .bss.*) }

    /* ./qemu gives the machine 128 MiB. */
    heap_start = ALIGN(2M);
    heap_end = heap_start + 64M;
}
