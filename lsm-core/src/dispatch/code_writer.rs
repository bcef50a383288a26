//! The interface through which a kernel lets boot write its code.

#![allow(unsafe_code)]

/// Writes the running program's code, for a host that is not a Linux process. Give it to
/// [`Builder::code_writer`](crate::Builder::code_writer).
///
/// It is called only during a boot, on the booting thread.
///
/// # Safety
///
/// - The program's code can be read: boot checks it before each write and after.
/// - [`write`](Self::write) changes no byte but those that it is given. If it fails, each of them is
///   as it was or as asked.
/// - It stores one byte, or on aarch64 one aligned instruction, in a single store: other processors
///   may be running those. Longer writes are to code that nothing can reach yet.
/// - Once [`sync`](Self::sync) returns, every processor runs the code as written so far, and sees
///   the caller's earlier stores.
/// - Both are sound when several hook sets boot at once.
#[allow(dead_code, reason = "only where code is patched")]
pub unsafe trait CodeWriter: Sync {
    /// Copies `code` to the address `at`.
    ///
    /// # Errors
    ///
    /// With a reason for the boot's report. Any write may fail: the verdicts stay right.
    ///
    /// # Safety
    ///
    /// The range must be in the program's code, and the program must be sound with any part of the
    /// write made.
    unsafe fn write(&self, at: usize, code: &[u8]) -> Result<(), &'static str>;

    /// Serialises every processor, so that none goes on with instructions that it fetched earlier.
    fn sync(&self);
}
