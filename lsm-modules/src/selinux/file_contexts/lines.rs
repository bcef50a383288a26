//! The text of a `file_contexts` file: its lines and their fields.

use crate::FileType;
use crate::selinux::{Error, read_file};
use std::io;
use std::path::Path;

const MAX_FILE_LEN: usize = 16 << 20;
const COMPILED_MAGIC: u32 = 0xf97c_ff8a;

/// The fields of a line that gives a label.
pub(super) struct Line<'a> {
    pub pattern: &'a str,
    pub file_type: Option<FileType>,
    /// `None` for `<<none>>`.
    pub context: Option<&'a str>,
}

impl<'a> Line<'a> {
    pub fn new(fields: &[&'a str]) -> Result<Self, String> {
        let (pattern, file_type, context) = match *fields {
            [pattern, context] => (pattern, None, context),
            [pattern, file_type, context] => (pattern, Some(parse_file_type(file_type)?), context),
            _ => return Err("expected a pattern, perhaps a file type, and a context".into()),
        };
        let context = (context != "<<none>>").then_some(context);
        if let Some(context) = context {
            check_context(context)?;
        }
        if pattern.starts_with(['"', '\'', '“', '‘']) {
            return Err("a pattern takes no quotes: write a space as \\s".into());
        }
        Ok(Self {
            pattern,
            file_type,
            context,
        })
    }
}

/// Reads a file. What is not UTF-8 is replaced, since a comment may be in any encoding.
pub(super) fn read(path: &Path) -> Result<String, Error> {
    let bytes = read_file(path, MAX_FILE_LEN)?;
    // Release 3.8 changed from the machine's byte order to the network's.
    let magics = [COMPILED_MAGIC.to_le_bytes(), COMPILED_MAGIC.to_be_bytes()];
    if magics.iter().any(|magic| bytes.starts_with(magic)) {
        let problem = "this is a compiled file_contexts; give the text that it was made from, \
                       which usually has the same name without .bin";
        return Err(Error::Read {
            path: path.into(),
            source: io::Error::new(io::ErrorKind::InvalidData, problem),
        });
    }
    check_len(bytes.len())?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn check_len(len: usize) -> Result<(), Error> {
    if len > MAX_FILE_LEN {
        return Err(Error::Limit {
            what: "bytes in a file_contexts file",
            limit: MAX_FILE_LEN,
        });
    }
    Ok(())
}

/// Calls `add` with the fields of each line, less comments.
pub(super) fn for_each_line(
    file: &str,
    text: &str,
    mut add: impl FnMut(&[&str]) -> Result<(), String>,
) -> Result<(), Error> {
    check_len(text.len())?;
    for (line, text) in (1..).zip(text.lines()) {
        // Joining files leaves their byte order marks inside.
        let text = text.trim_start_matches('\u{feff}');
        let words = text
            .split_whitespace()
            .take_while(|word| !word.starts_with('#'));
        // No line has four fields, so that many are enough to refuse it.
        let fields: Vec<_> = words.take(4).collect();
        let added = match fields[..] {
            _ if text.trim().contains('\r') && !text.contains('\0') => {
                Err("a line ends in CR alone: use LF or CRLF".into())
            }
            _ if text.contains('\0') || fields.iter().any(|field| field.contains('\u{fffd}')) => {
                Err("this is not UTF-8 text".into())
            }
            [] => Ok(()),
            _ => add(&fields),
        };
        added.map_err(|problem| Error::FileContexts {
            file: file.into(),
            line,
            problem,
        })?;
    }
    Ok(())
}

fn parse_file_type(flag: &str) -> Result<FileType, String> {
    Ok(match flag {
        "--" => FileType::Regular,
        "-d" => FileType::Directory,
        "-l" => FileType::Symlink,
        "-c" => FileType::CharDevice,
        "-b" => FileType::BlockDevice,
        "-p" => FileType::Fifo,
        "-s" => FileType::Socket,
        _ => {
            return Err(format!(
                "{flag:?} is not a file type: use --, -d, -l, -c, -b, -p or -s"
            ));
        }
    })
}

fn check_context(context: &str) -> Result<(), String> {
    let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.,:".contains(&byte);
    if context.starts_with("gen_context(") {
        Err("gen_context is a macro of policy sources: write user:role:type:level".into())
    } else if context.split(':').count() < 3 || !context.bytes().all(is_name_byte) {
        Err(format!(
            "{context:?} is neither user:role:type[:level] nor <<none>>"
        ))
    } else {
        Ok(())
    }
}
