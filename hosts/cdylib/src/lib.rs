//! The host as a library for `dlopen`. It has hook sets of its own, and boots them itself.

#[unsafe(no_mangle)]
pub extern "C" fn run() {
    sites::boot(2, false);
    sites::check_switching();
}
