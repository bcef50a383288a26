//! Extended permissions: rules that narrow `ioctl` to some commands, or `nlmsg` to some messages.
//!
//! No standard hook has a command to check, so these only serve explanations.

use super::bitmap::Bitmap;
use super::constraint::braced;
use super::rules::Rule;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

/// What the 256 bits of a rule stand for.
#[derive(Clone, Copy)]
pub(super) enum Numbers {
    /// The low byte of the `ioctl` commands that have this high byte.
    Commands(u8),
    /// The high byte of `ioctl` commands.
    Drivers,
    /// The low byte of the netlink message types that have this high byte.
    Messages(u8),
}

impl Numbers {
    /// The ordinary permission that these narrow.
    pub fn permission(self) -> &'static str {
        match self {
            Self::Commands(_) | Self::Drivers => "ioctl",
            Self::Messages(_) => "nlmsg",
        }
    }

    /// The first and last number of one bit.
    fn span(self, bit: usize) -> (usize, usize) {
        match self {
            Self::Drivers => (bit << 8, bit << 8 | 0xff),
            Self::Commands(high) | Self::Messages(high) => {
                let number = usize::from(high) << 8 | bit;
                (number, number)
            }
        }
    }
}

pub(super) struct ExtendedRule {
    /// Its `permissions` hold the one that is narrowed, or none if the class lacks that.
    pub rule: Rule,
    pub numbers: Numbers,
    pub bits: Bitmap,
}

impl ExtendedRule {
    /// The permission and its numbers, in the policy language.
    pub fn text(&self) -> String {
        let bits = Vec::from_iter(self.bits.iter());
        let runs = bits.chunk_by(|a, b| a + 1 == *b).map(|run| {
            let (first, _) = self.numbers.span(run[0]);
            match self.numbers.span(run[run.len() - 1]) {
                (_, last) if last == first => format!("{first:#06x}"),
                (_, last) => format!("{first:#06x}-{last:#06x}"),
            }
        });
        let runs = Vec::from_iter(runs);
        let runs = Vec::from_iter(runs.iter().map(String::as_str));
        format!("{} {}", self.numbers.permission(), braced(&runs))
    }
}
