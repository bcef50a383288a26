//! Reading a path eight bytes at a time.

const ONES: u64 = u64::from_ne_bytes([1; 8]);
const SLASHES: u64 = ONES * b'/' as u64;
const DOTS: u64 = ONES * b'.' as u64;

/// A name in a path.
pub(super) struct Component {
    pub(super) length: usize,
    /// What is left after whole words, and a slash. It is all of a name shorter than a word.
    pub(super) last_word: u64,
    /// Only rules fill the table, so a caller's choice of names cannot lengthen its chains.
    pub(super) hash: usize,
}

impl Component {
    /// The name from `path[start]` to the next slash or the end.
    #[inline(always)]
    pub(super) fn at(path: &[u8], start: usize, seed: u32) -> Self {
        let mix = |hash: u64, word: u64| {
            let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
            product as u64 ^ (product >> 64) as u64
        };
        let (mut length, mut hash) = (0, u64::from(seed));
        loop {
            let word = word_at(path, start + length);
            let slashes = zero_bytes(word ^ SLASHES);
            if slashes != 0 {
                let last_word = word & (slashes ^ (slashes - 1));
                return Self {
                    length: length + slashes.trailing_zeros() as usize / 8,
                    last_word,
                    hash: mix(hash, last_word) as usize,
                };
            }
            (length, hash) = (length + 8, mix(hash, word));
        }
    }
}

/// Eight bytes from `at`, with slashes in place of those past the end.
#[inline(always)]
fn word_at(path: &[u8], at: usize) -> u64 {
    let rest = &path[at..];
    match (rest.first_chunk(), path.last_chunk()) {
        (Some(word), _) => u64::from_le_bytes(*word),
        (None, Some(last)) if !rest.is_empty() => {
            let bits = 8 * rest.len();
            u64::from_le_bytes(*last) >> (64 - bits) | SLASHES << bits
        }
        _ => (rest.iter().rev()).fold(SLASHES, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// Not zero if `word` has a zero byte. The lowest bit set is the top bit of the first such byte.
#[inline(always)]
fn zero_bytes(word: u64) -> u64 {
    word.wrapping_sub(ONES) & !word & ONES << 7
}

#[inline(always)]
pub(super) fn has_two_dots(text: &[u8]) -> bool {
    // Nine bytes hold eight pairs, of which a zero byte here marks those that are two dots.
    let in_window = |window: &[u8; 9]| {
        let [firsts @ .., _] = *window;
        let [_, seconds @ ..] = *window;
        zero_bytes((u64::from_le_bytes(firsts) ^ DOTS) | (u64::from_le_bytes(seconds) ^ DOTS)) != 0
    };
    let Some(last) = text.last_chunk() else {
        return text.windows(2).any(|pair| pair == b"..");
    };
    let mut rest = text;
    while let Some(window) = rest.first_chunk() {
        if in_window(window) {
            return true;
        }
        rest = &rest[8..];
    }
    in_window(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every text of slashes and dots, which differ in one bit, up to two words long.
    fn texts() -> impl Iterator<Item = Vec<u8>> {
        let text = |length, bits: u32| {
            (0..length)
                .map(|i| b"/."[(bits >> i & 1) as usize])
                .collect()
        };
        (0..=17).flat_map(move |length| (0..1 << length).map(move |bits| text(length, bits)))
    }

    #[test]
    fn words_give_the_same_answers_as_bytes() {
        for text in texts() {
            assert_eq!(
                has_two_dots(&text),
                text.windows(2).any(|pair| pair == b"..")
            );
            let start = text.len() / 3;
            let name = text[start..].split(|&byte| byte == b'/').next().unwrap();
            let (found, alone) = (Component::at(&text, start, 1), Component::at(name, 0, 1));
            assert_eq!(found.length, name.len());
            assert_eq!((found.last_word, found.hash), (alone.last_word, alone.hash));
        }
    }
}
