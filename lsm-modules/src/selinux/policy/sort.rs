//! A sort whose stack does not grow with its input. The standard library's recurse, and a kernel
//! has no room for that.

use alloc::vec::Vec;

/// A stable sort, by one byte of the key at a time.
#[inline(never)]
pub(super) fn sort_by_number<T: Copy>(items: &mut Vec<T>, key: impl Fn(&T) -> u64) {
    if items.is_sorted_by_key(&key) {
        return;
    }
    let first = key(&items[0]);
    let varying = items.iter().fold(0, |bits, it| bits | (key(it) ^ first));
    let mut sorted = items.clone();
    for shift in (0..u64::BITS).step_by(8) {
        if (varying >> shift) as u8 == 0 {
            continue;
        }
        let digit = |item: &T| usize::from((key(item) >> shift) as u8);
        // The limit on a policy's size keeps every list far below 2³².
        let mut places = [0u32; 256];
        items.iter().for_each(|item| places[digit(item)] += 1);
        let mut start = 0;
        for place in &mut places {
            start += core::mem::replace(place, start);
        }
        for item in &*items {
            let place = &mut places[digit(item)];
            sorted[*place as usize] = *item;
            *place += 1;
        }
        core::mem::swap(items, &mut sorted);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_standard_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in 0..300 {
            let mask = random.u64(..) & random.u64(..) & 0x0303_0303_0303_0381 << (len % 7);
            let mut items = Vec::from_iter((0..len).map(|at| (random.u64(..) & mask, at)));
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.0);
            sort_by_number(&mut items, |item| item.0);
            assert_eq!(items, expected);
        }
    }
}
