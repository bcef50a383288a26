#[lsm_core::hooks(Security)]
trait Hooks {}

fn main() {
    let scope = lsm_core::Stack::<Security>::builder().boot_scoped().unwrap();
    std::thread::spawn(move || drop(scope));
}
