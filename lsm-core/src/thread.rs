//! Tells threads apart without allocating or making a system call.

/// A non-zero number that no other living thread has.
pub(crate) fn token() -> usize {
    std::thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| core::ptr::from_ref(mark).addr())
}
