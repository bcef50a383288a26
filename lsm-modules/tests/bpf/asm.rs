//! Just enough of an assembler.

pub type Insn = [u8; 8];

pub const EXIT: Insn = insn(0x95, 0, 0, 0, 0);

pub const fn insn(code: u8, dst: u8, src: u8, offset: i16, imm: i32) -> Insn {
    let ([a, b], [c, d, e, f]) = (offset.to_le_bytes(), imm.to_le_bytes());
    [code, src << 4 | dst, a, b, c, d, e, f]
}

pub const fn set(dst: u8, imm: i32) -> Insn {
    insn(0xb7, dst, 0, 0, imm)
}

pub fn set64(dst: u8, value: u64) -> [Insn; 2] {
    let (low, high) = (value as i32, (value >> 32) as i32);
    [insn(0x18, dst, 0, 0, low), insn(0, 0, 0, 0, high)]
}

pub fn copy(dst: u8, src: u8) -> Insn {
    insn(0xbf, dst, src, 0, 0)
}

pub fn add(dst: u8, imm: i32) -> Insn {
    insn(0x07, dst, 0, 0, imm)
}

pub fn load(dst: u8, base: u8, offset: i16) -> Insn {
    insn(0x79, dst, base, offset, 0)
}

pub fn store(base: u8, offset: i16, src: u8) -> Insn {
    insn(0x7b, base, src, offset, 0)
}

pub fn helper(number: i32) -> Insn {
    insn(0x85, 0, 0, 0, number)
}

pub fn call(distance: i32) -> Insn {
    insn(0x85, 0, 1, 0, distance)
}
