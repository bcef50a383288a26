fn main() {
    let directory = std::env::var("CARGO_MANIFEST_DIR").expect("Cargo sets it");
    println!("cargo::rustc-link-arg=-T{directory}/link.ld");
    println!("cargo::rerun-if-changed=link.ld");
}
