//! The format of proc_pid_status(5).

use lsm_modules::{CapSet, Comm, Cred, Gid, Pid, Uid};

pub struct Status {
    /// `None` if the kernel has escaped some of it.
    pub comm: Option<Comm>,
    pub tgid: Pid,
    pub ppid: Pid,
    pub cred: Cred,
    pub no_new_privs: bool,
}

impl Status {
    /// The kernel escapes newlines in the thread's name, so a name cannot forge a line.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let end_of_name = text.iter().position(|&byte| byte == b'\n')?;
        let name = text[..end_of_name].strip_prefix(b"Name:\t")?;
        // Each field is sought after the one before, so they are asked for in the kernel's order.
        let mut lines = str::from_utf8(&text[end_of_name..]).ok()?.split('\n');
        let mut field = |name: &str| lines.find_map(|line| line.strip_prefix(name));

        let tgid = Pid(field("Tgid:\t")?.parse().ok()?);
        let ppid = Pid(field("PPid:\t")?.parse().ok()?);
        let mut cred = Cred::new(Uid::UNSET, Gid(u32::MAX));
        [cred.uid, cred.euid, cred.suid, cred.fsuid] =
            numbers(field("Uid:")?, Uid)?[..].try_into().ok()?;
        [cred.gid, cred.egid, cred.sgid, cred.fsgid] =
            numbers(field("Gid:")?, Gid)?[..].try_into().ok()?;
        cred.groups = numbers(field("Groups:")?, Gid)?;
        for (name, set) in [
            ("CapInh:\t", &mut cred.cap_inheritable),
            ("CapPrm:\t", &mut cred.cap_permitted),
            ("CapEff:\t", &mut cred.cap_effective),
            ("CapBnd:\t", &mut cred.cap_bounding),
            ("CapAmb:\t", &mut cred.cap_ambient),
        ] {
            *set = CapSet::from_bits(u64::from_str_radix(field(name)?, 16).ok()?);
        }
        Some(Self {
            comm: (!name.contains(&b'\\')).then(|| Comm::new(name)),
            tgid,
            ppid,
            cred,
            no_new_privs: field("NoNewPrivs:\t")? == "1",
        })
    }
}

fn numbers<T>(text: &str, wrap: fn(u32) -> T) -> Option<Vec<T>> {
    text.split_ascii_whitespace()
        .map(|number| number.parse().ok().map(wrap))
        .collect()
}
