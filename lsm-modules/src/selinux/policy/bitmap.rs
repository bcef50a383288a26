//! Sets of small integers.

use alloc::vec::Vec;

/// A dense set. The last word is never zero, so equal sets compare and hash alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Bitmap(Vec<u64>);

impl Bitmap {
    pub fn from_words(mut words: Vec<u64>) -> Self {
        while words.last() == Some(&0) {
            words.pop();
        }
        Self(words)
    }

    /// Adds `first..=last`.
    pub fn insert_range(&mut self, first: usize, last: usize) {
        if self.0.len() <= last / 64 {
            self.0.resize(last / 64 + 1, 0);
        }
        for index in first / 64..=last / 64 {
            let low = first.saturating_sub(index * 64);
            let high = (last - index * 64).min(63);
            self.0[index] |= (u64::MAX << low) & (u64::MAX >> (63 - high));
        }
    }

    #[inline]
    pub fn contains(&self, bit: usize) -> bool {
        has_bit(&self.0, bit)
    }

    #[inline]
    pub fn is_superset(&self, other: &Self) -> bool {
        self.0.len() >= other.0.len() && self.0.iter().zip(&other.0).all(|(a, b)| b & !a == 0)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        Self::from_words(self.0.iter().zip(&other.0).map(|(a, b)| a & b).collect())
    }

    /// One more than the highest member, or zero.
    pub fn end(&self) -> usize {
        let unused = self.0.last().map_or(0, |word| word.leading_zeros());
        self.0.len() * 64 - unused as usize
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let words = self.0.iter().enumerate();
        words.flat_map(|(index, &word)| ones(word).map(move |bit| index * 64 + bit))
    }
}

#[inline]
pub(super) fn has_bit(words: &[u64], bit: usize) -> bool {
    words
        .get(bit / 64)
        .is_some_and(|word| word >> (bit % 64) & 1 != 0)
}

/// The positions of the set bits, lowest first.
pub(super) fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(bit)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_cross_word_edges() {
        let edges = [0, 1, 62, 63, 64, 65, 127, 128, 1023];
        for first in edges {
            for last in edges.into_iter().filter(|&last| last >= first) {
                let mut set = Bitmap::default();
                set.insert_range(first, last);
                assert!(set.iter().eq(first..=last), "{first}..={last}");
                assert_eq!(set.end(), last + 1);
            }
        }
    }
}
