//! As much of Redis's protocol as `redis-cli` needs.

use std::io::{self, ErrorKind};

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

const MOST_WORDS: u64 = 1024;
/// In all the words of a command.
const MOST_BYTES: u64 = 16 << 20;

pub enum Reply {
    Status(&'static str),
    Error(String),
    Count(usize),
    Value(Option<Vec<u8>>),
}

impl Reply {
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Status(text) => format!("+{text}\r\n").into(),
            Self::Error(text) => format!("-{}\r\n", text.replace(['\r', '\n'], " ")).into(),
            Self::Count(count) => format!(":{count}\r\n").into(),
            Self::Value(None) => b"$-1\r\n".into(),
            Self::Value(Some(value)) => {
                [format!("${}\r\n", value.len()).as_bytes(), value, b"\r\n"].concat()
            }
        }
    }
}

/// The words of the next command, or `None` once the client has finished.
pub async fn command(from: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Vec<Vec<u8>>>> {
    if from.fill_buf().await?.is_empty() {
        return Ok(None);
    }
    let (mut words, mut room) = (Vec::new(), MOST_BYTES);
    for _ in 0..length(from, '*', MOST_WORDS).await? {
        let size = length(from, '$', room).await?;
        room -= size;
        // It grows as bytes arrive, so a length alone reserves nothing.
        let mut word = Vec::new();
        from.take(size + 2).read_to_end(&mut word).await?;
        if word.get(size as usize..) != Some(b"\r\n") {
            return Err(invalid("a word is not as long as it says"));
        }
        word.truncate(size as usize);
        words.push(word);
    }
    Ok(Some(words))
}

/// Reads a line such as `*3`.
async fn length(from: &mut (impl AsyncBufRead + Unpin), mark: char, most: u64) -> io::Result<u64> {
    let mut line = String::new();
    from.take(32).read_line(&mut line).await?;
    let digits = line
        .strip_prefix(mark)
        .and_then(|rest| rest.strip_suffix("\r\n"));
    match digits.and_then(|digits| digits.parse().ok()) {
        Some(length) if length <= most => Ok(length),
        Some(_) => Err(invalid("a command has at most 1,024 words and 16 MiB")),
        None => Err(invalid(&format!("expected `{mark}` and a length"))),
    }
}

fn invalid(reason: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason)
}
