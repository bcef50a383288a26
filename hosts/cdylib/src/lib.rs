//! The host as a library for `dlopen`. It has hook sets of its own, and boots them itself.

#[unsafe(no_mangle)]
pub extern "C" fn run(hosts_blobs: &security::Blobs<()>) {
    assert_eq!(sites::first_blobs().1.try_get(hosts_blobs), None);
    sites::boot(2, security::Builder::allow_remap);
    sites::check_switching();
}
