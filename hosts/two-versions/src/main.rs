//! The host, beside a hook set on another version of `lsm-core`.

#[next::hooks(Security, crate = next)]
trait Hooks {
    fn read(&self, uid: u32) -> Result<(), u32>;
}

#[derive(Default)]
struct RootOnly;

#[next::module(name = "root-only", register, crate = next)]
impl Hooks for RootOnly {
    fn read(&self, uid: u32) -> Result<(), u32> {
        if uid == 0 { Ok(()) } else { Err(uid) }
    }
}

fn main() {
    sites::boot(2, false);
    let report = next::Stack::<Security>::builder().order("root-only").boot();
    println!("{}", report.unwrap().backend());
    sites::check_switching();
    assert_eq!([0, 5].map(Security::read), [Ok(()), Err(5)]);
}
