//! Record types: their numbers and names.

use std::fmt;

/// A record's type, such as `SYSCALL` or `AVC`.
///
/// `Display` gives the name, or `UNKNOWN[number]` as `auditd` writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RecordType(u16);

impl RecordType {
    /// A message from a program.
    pub const USER: Self = Self(1005);
    /// An access decision by a program that enforces SELinux on its own objects.
    pub const USER_AVC: Self = Self(1107);
    /// A program's message of no more particular type.
    pub const TRUSTED_APP: Self = Self(1121);
    /// A log's own note that it has lost records.
    pub const DAEMON_ERR: Self = Self(1209);
    /// A finished call.
    pub const SYSCALL: Self = Self(1300);
    /// A path that a call touched.
    pub const PATH: Self = Self(1302);
    /// A change to the audit rules or settings.
    pub const CONFIG_CHANGE: Self = Self(1305);
    /// A call's socket address.
    pub const SOCKADDR: Self = Self(1306);
    /// A call's working directory.
    pub const CWD: Self = Self(1307);
    /// A new program's arguments.
    pub const EXECVE: Self = Self(1309);
    /// The end of a call's event.
    pub const EOE: Self = Self(1320);
    /// The flags of an `openat2` call.
    pub const OPENAT2: Self = Self(1337);
    /// An SELinux access decision.
    pub const AVC: Self = Self(1400);
    /// An SELinux error, such as an invalid computed context.
    pub const SELINUX_ERR: Self = Self(1401);
    /// A policy was loaded.
    pub const MAC_POLICY_LOAD: Self = Self(1403);
    /// A change between enforcing and permissive mode.
    pub const MAC_STATUS: Self = Self(1404);
    /// A policy boolean changed.
    pub const MAC_CONFIG_CHANGE: Self = Self(1405);

    /// The type with this number in Linux.
    pub const fn new(number: u16) -> Self {
        Self(number)
    }

    /// The type's number in Linux.
    pub const fn number(self) -> u16 {
        self.0
    }

    /// The type with this name, in either case: the inverse of `Display`.
    pub fn from_name(name: &str) -> Option<Self> {
        if let Some(number) = name.strip_prefix("UNKNOWN[") {
            return number.strip_suffix(']')?.parse().ok().map(Self);
        }
        NAMES.iter().find_map(|(first, names)| {
            let offset = names.iter().position(|n| n.eq_ignore_ascii_case(name))?;
            Some(Self(first + offset as u16))
        })
    }

    /// Whether programs, rather than the system, send this type.
    pub(crate) fn is_user_message(self) -> bool {
        matches!(self.0, 1005 | 1100..=1199 | 2100..=2999)
    }

    fn name(self) -> Option<&'static str> {
        let (first, names) = NAMES.iter().rfind(|(first, _)| *first <= self.0)?;
        names.get(usize::from(self.0 - first)).copied()
    }
}

impl fmt::Display for RecordType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "UNKNOWN[{}]", self.0),
        }
    }
}

/// Runs of consecutive numbers, ascending, as `linux/audit.h` and libaudit assign them.
#[rustfmt::skip]
const NAMES: &[(u16, &[&str])] = &[
    (1005, &["USER", "LOGIN"]),
    (1100, &[
        "USER_AUTH", "USER_ACCT", "USER_MGMT", "CRED_ACQ", "CRED_DISP", "USER_START", "USER_END",
        "USER_AVC", "USER_CHAUTHTOK", "USER_ERR", "CRED_REFR", "USYS_CONFIG", "USER_LOGIN",
        "USER_LOGOUT", "ADD_USER", "DEL_USER", "ADD_GROUP", "DEL_GROUP", "DAC_CHECK", "CHGRP_ID",
        "TEST", "TRUSTED_APP", "USER_SELINUX_ERR", "USER_CMD", "USER_TTY", "CHUSER_ID", "GRP_AUTH",
        "SYSTEM_BOOT", "SYSTEM_SHUTDOWN", "SYSTEM_RUNLEVEL", "SERVICE_START", "SERVICE_STOP",
        "GRP_MGMT", "GRP_CHAUTHTOK", "MAC_CHECK", "ACCT_LOCK", "ACCT_UNLOCK", "USER_DEVICE",
        "SOFTWARE_UPDATE",
    ]),
    (1200, &[
        "DAEMON_START", "DAEMON_END", "DAEMON_ABORT", "DAEMON_CONFIG", "DAEMON_RECONFIG",
        "DAEMON_ROTATE", "DAEMON_RESUME", "DAEMON_ACCEPT", "DAEMON_CLOSE", "DAEMON_ERR",
    ]),
    (1300, &["SYSCALL"]),
    (1302, &["PATH", "IPC", "SOCKETCALL", "CONFIG_CHANGE", "SOCKADDR", "CWD"]),
    (1309, &["EXECVE"]),
    (1311, &[
        "IPC_SET_PERM", "MQ_OPEN", "MQ_SENDRECV", "MQ_NOTIFY", "MQ_GETSETATTR", "KERNEL_OTHER",
        "FD_PAIR", "OBJ_PID", "TTY", "EOE", "BPRM_FCAPS", "CAPSET", "MMAP", "NETFILTER_PKT",
        "NETFILTER_CFG", "SECCOMP", "PROCTITLE", "FEATURE_CHANGE", "REPLACE", "KERN_MODULE",
        "FANOTIFY", "TIME_INJOFFSET", "TIME_ADJNTPVAL", "BPF", "EVENT_LISTENER", "URINGOP",
        "OPENAT2", "DM_CTRL", "DM_EVENT",
    ]),
    (1400, &[
        "AVC", "SELINUX_ERR", "AVC_PATH", "MAC_POLICY_LOAD", "MAC_STATUS", "MAC_CONFIG_CHANGE",
        "MAC_UNLBL_ALLOW", "MAC_CIPSOV4_ADD", "MAC_CIPSOV4_DEL", "MAC_MAP_ADD", "MAC_MAP_DEL",
        "MAC_IPSEC_ADDSA", "MAC_IPSEC_DELSA", "MAC_IPSEC_ADDSPD", "MAC_IPSEC_DELSPD",
        "MAC_IPSEC_EVENT", "MAC_UNLBL_STCADD", "MAC_UNLBL_STCDEL", "MAC_CALIPSO_ADD",
        "MAC_CALIPSO_DEL",
    ]),
    (1423, &["LANDLOCK_ACCESS", "LANDLOCK_DOMAIN"]),
    (1500, &[
        "APPARMOR", "APPARMOR_AUDIT", "APPARMOR_ALLOWED", "APPARMOR_DENIED", "APPARMOR_HINT",
        "APPARMOR_STATUS", "APPARMOR_ERROR", "APPARMOR_KILL",
    ]),
    (1700, &["ANOM_PROMISCUOUS", "ANOM_ABEND", "ANOM_LINK", "ANOM_CREAT"]),
    (1800, &[
        "INTEGRITY_DATA", "INTEGRITY_METADATA", "INTEGRITY_STATUS", "INTEGRITY_HASH",
        "INTEGRITY_PCR", "INTEGRITY_RULE", "INTEGRITY_EVM_XATTR", "INTEGRITY_POLICY_RULE",
    ]),
    (2000, &["KERNEL"]),
    (2100, &[
        "ANOM_LOGIN_FAILURES", "ANOM_LOGIN_TIME", "ANOM_LOGIN_SESSIONS", "ANOM_LOGIN_ACCT",
        "ANOM_LOGIN_LOCATION", "ANOM_MAX_DAC", "ANOM_MAX_MAC", "ANOM_AMTU_FAIL", "ANOM_RBAC_FAIL",
        "ANOM_RBAC_INTEGRITY_FAIL", "ANOM_CRYPTO_FAIL", "ANOM_ACCESS_FS", "ANOM_EXEC",
        "ANOM_MK_EXEC", "ANOM_ADD_ACCT", "ANOM_DEL_ACCT", "ANOM_MOD_ACCT", "ANOM_ROOT_TRANS",
        "ANOM_LOGIN_SERVICE", "ANOM_LOGIN_ROOT", "ANOM_ORIGIN_FAILURES", "ANOM_SESSION",
    ]),
    (2200, &[
        "RESP_ANOMALY", "RESP_ALERT", "RESP_KILL_PROC", "RESP_TERM_ACCESS", "RESP_ACCT_REMOTE",
        "RESP_ACCT_LOCK_TIMED", "RESP_ACCT_UNLOCK_TIMED", "RESP_ACCT_LOCK", "RESP_TERM_LOCK",
        "RESP_SEBOOL", "RESP_EXEC", "RESP_SINGLE", "RESP_HALT", "RESP_ORIGIN_BLOCK",
        "RESP_ORIGIN_BLOCK_TIMED", "RESP_ORIGIN_UNBLOCK_TIMED",
    ]),
    (2300, &[
        "USER_ROLE_CHANGE", "ROLE_ASSIGN", "ROLE_REMOVE", "LABEL_OVERRIDE", "LABEL_LEVEL_CHANGE",
        "USER_LABELED_EXPORT", "USER_UNLABELED_EXPORT", "DEV_ALLOC", "DEV_DEALLOC", "FS_RELABEL",
        "USER_MAC_POLICY_LOAD", "ROLE_MODIFY", "USER_MAC_CONFIG_CHANGE", "USER_MAC_STATUS",
    ]),
    (2400, &[
        "CRYPTO_TEST_USER", "CRYPTO_PARAM_CHANGE_USER", "CRYPTO_LOGIN", "CRYPTO_LOGOUT",
        "CRYPTO_KEY_USER", "CRYPTO_FAILURE_USER", "CRYPTO_REPLAY_USER", "CRYPTO_SESSION",
        "CRYPTO_IKE_SA", "CRYPTO_IPSEC_SA",
    ]),
    (2500, &[
        "VIRT_CONTROL", "VIRT_RESOURCE", "VIRT_MACHINE_ID", "VIRT_INTEGRITY_CHECK", "VIRT_CREATE",
        "VIRT_DESTROY", "VIRT_MIGRATE_IN", "VIRT_MIGRATE_OUT",
    ]),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_numbers_agree() {
        for kind in (0..3000).map(RecordType) {
            assert_eq!(RecordType::from_name(&kind.to_string()), Some(kind));
        }
        // The last of each long run, so that a name left out shows.
        for (number, name) in [
            (1138, "SOFTWARE_UPDATE"),
            (1339, "DM_EVENT"),
            (1419, "MAC_CALIPSO_DEL"),
            (2121, "ANOM_SESSION"),
            (2215, "RESP_ORIGIN_UNBLOCK_TIMED"),
            (2313, "USER_MAC_STATUS"),
            (2409, "CRYPTO_IPSEC_SA"),
            (1301, "UNKNOWN[1301]"),
        ] {
            assert_eq!(RecordType(number).to_string(), name);
        }
    }
}
