# Tells QEMU where to enter, by Xen's PVH protocol: in 32-bit mode, with the start info in ebx.
.section .note.pvh, "a", @note
.balign 4
.long 4, 8, 18                      # the two sizes, and XEN_ELFNOTE_PHYS32_ENTRY
.asciz "Xen"
.quad start

.text
.code32
.global start
start:
    mov $1 << 5, %eax               # PAE
    mov %eax, %cr4
    mov $level4, %eax
    mov %eax, %cr3
    mov $0xc0000080, %ecx           # EFER
    rdmsr
    or $1 << 8 | 1 << 11, %eax      # long mode, no-execute
    wrmsr
    mov $0x80010001, %eax           # paging, and write protection that binds the kernel too
    mov %eax, %cr0
    lgdt gdt_pointer
    ljmp $8, $2f
.code64
2:  mov $16, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %ss
    mov $stack_top, %esp
    mov %ebx, %edi
    call {enter}

# The target has no red zone and uses no vector registers, so this is all that there is to save.
.global timer_entry
.type timer_entry, @function
timer_entry:
    .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    push %\register
    .endr
    cld
    call {timer}
    .irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    pop %\register
    .endr
    iretq
.size timer_entry, . - timer_entry

.global page_fault_entry
page_fault_entry:
    pop %rdi
    mov %cr2, %rsi
    and $-16, %rsp
    call {page_fault}

# With -Zfunction-return=thunk-extern, every function returns by a jump to here. A real kernel puts
# its processor's mitigation in it.
.global __x86_return_thunk
.type __x86_return_thunk, @function
__x86_return_thunk:
    ret
    int3
.size __x86_return_thunk, . - __x86_return_thunk

.data
.balign 8
gdt:
    .quad 0, 0x00af9b000000ffff, 0x00cf93000000ffff     # none, code, data
gdt_pointer:
    .word . - gdt - 1
    .long gdt

.set PRESENT, 1
.set WRITABLE, 2
.set HUGE, 0x80
.set DATA, PRESENT | WRITABLE | HUGE | 1 << 63
.set TEXT_PAGE, 1

.balign 4096
level4:
    .quad level3 + PRESENT + WRITABLE
    .fill 511, 8, 0
level3:
    .quad first_gib + PRESENT + WRITABLE
    .quad second_gib + PRESENT + WRITABLE
    .fill 510, 8, 0
first_gib:                          # each address is its own, in pages of 2 MiB
    .set page, 0
    .rept 512
    .if page == TEXT_PAGE
    .quad page << 21 | PRESENT | HUGE
    .else
    .quad page << 21 | DATA
    .endif
    .set page, page + 1
    .endr
second_gib:                         # the text again, as data, for the code writer
    .fill TEXT_PAGE, 8, 0
    .quad TEXT_PAGE << 21 | DATA
    .fill 511 - TEXT_PAGE, 8, 0

.section .stack, "aw", @progbits
.balign 16
.global stack_bottom
stack_bottom:
    .skip 256 * 1024
stack_top:
.text
