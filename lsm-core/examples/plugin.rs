//! The plug-in that the `plugin_host` example loads. It knows nothing of hooks.

#![allow(unsafe_code)]

use std::ffi::c_char;

/// Asks the host for the sizes of two files.
#[unsafe(no_mangle)]
pub extern "C" fn run(file_size: unsafe extern "C" fn(path: *const c_char) -> i64) {
    for path in [c"/bin/sh", c"/etc/passwd"] {
        // SAFETY: the host's function takes a C string.
        match unsafe { file_size(path.as_ptr()) } {
            -1 => println!("plug-in: {path:?} was refused"),
            size => println!("plug-in: {path:?} has {size} bytes"),
        }
    }
}
