//! What a denial's `Display`, or a `Debug` that the host asked for, prints.

use core::fmt::{self, Debug, Display, Write};

use crate::observe::inspect::{HIDDEN, MAX_TEXT_BYTES};

/// It is written down before the observers run, so that the value need not be `Sync`.
pub struct Text {
    bytes: [u8; MAX_TEXT_BYTES],
    len: usize,
    is_whole: bool,
    is_message: bool,
}

impl Text {
    pub(super) fn message(denial: &dyn Display) -> Self {
        Self::new(format_args!("{denial}"), true)
    }

    /// For `#[inspect(debug)]` and `#[inspect(debug_result)]`.
    pub fn debug(value: &dyn Debug) -> Self {
        Self::new(format_args!("{value:?}"), false)
    }

    fn new(source: fmt::Arguments<'_>, is_message: bool) -> Self {
        let mut text = Self {
            bytes: [0; MAX_TEXT_BYTES],
            len: 0,
            is_whole: true,
            is_message,
        };
        text.is_whole &= text.write_fmt(source).is_ok();
        text
    }
}

impl Write for Text {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        if self.is_whole {
            let kept = more.floor_char_boundary(MAX_TEXT_BYTES - self.len);
            self.bytes[self.len..][..kept].copy_from_slice(&more.as_bytes()[..kept]);
            self.len += kept;
            self.is_whole = kept == more.len();
        }
        self.is_whole.then_some(()).ok_or(fmt::Error)
    }
}

/// One field of one line. An impl can print anything, so this judges the text and not the type.
impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = str::from_utf8(&self.bytes[..self.len]).expect("only whole characters are kept");
        match self.is_whole {
            true if !self.is_message && is_word(text) => f.write_str(text),
            true => write!(f, "{text:?}"),
            false => write!(f, "{text:?}..."),
        }
    }
}

fn is_word(text: &str) -> bool {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-+.:/[]".contains(&byte);
    !text.is_empty() && text != HIDDEN && text.bytes().all(plain)
}
