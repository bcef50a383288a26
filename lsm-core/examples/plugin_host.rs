//! Loads a plug-in with `dlopen`, and checks what it does against the host's stack.
//!
//! ```text
//! cargo build --example plugin && cargo run --example plugin_host
//! ```
//!
//! A library that links `lsm-core` gets hook sets of its own, not booted. To put it under the
//! host's modules, hand it guarded functions, as here. This keeps a well-meaning plug-in to the
//! rules; it shares the address space, so it is no sandbox for a hostile one.

#![allow(unsafe_code)]

use std::error::Error;
use std::ffi::{CStr, c_char};
use std::{env, fs, io};

use lsm_core::{Stack, guard, hooks, module};

#[hooks(Security)]
trait Hooks {
    fn file_size(&self, path: &str) -> io::Result<()>;
}

struct NoEtc;

#[module(name = "no-etc")]
impl Hooks for NoEtc {
    fn file_size(&self, path: &str) -> io::Result<()> {
        if fs::canonicalize(path)?.starts_with(fs::canonicalize("/etc")?) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        Ok(())
    }
}

#[guard(Security::file_size(path))]
fn file_size(path: &str) -> io::Result<u64> {
    Ok(fs::metadata(path)?.len())
}

/// The service that the plug-in is given: a file's size, or -1.
type FileSize = unsafe extern "C" fn(path: *const c_char) -> i64;

unsafe extern "C" fn file_size_for_plugin(path: *const c_char) -> i64 {
    // SAFETY: the plug-in passes a C string.
    let path = unsafe { CStr::from_ptr(path) }.to_str().ok();
    let size = path.and_then(|path| file_size(path).ok());
    size.map_or(-1, u64::cast_signed)
}

fn main() -> Result<(), Box<dyn Error>> {
    let report = Stack::<Security>::builder()
        .module(NoEtc)
        .on_stop(|stop| println!("host: `{}` stopped {}", stop.module(), stop.hook()))
        .boot()?;
    println!("{report}");

    let path = env::current_exe()?.with_file_name(libloading::library_filename("plugin"));
    // SAFETY: the library is the `plugin` example, whose `run` has this type.
    unsafe {
        let plugin = libloading::Library::new(path)?;
        plugin.get::<extern "C" fn(FileSize)>(b"run")?(file_size_for_plugin);
    }
    Ok(())
}
