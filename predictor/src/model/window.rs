//! The samples that are kept to refit on.

use std::collections::BTreeMap;

/// A group this small is not thinned to make room.
const MOST_COPIES: usize = 4;

/// Drops samples until `most` are left: the oldest of the largest group, so that a steady load cannot push
/// out what was seen under other loads, or else the oldest of all.
pub(super) fn trim<T>(samples: &mut Vec<T>, most: usize, group_of: impl Fn(&T) -> u64) {
    if samples.len() <= most {
        return;
    }
    let mut sizes: BTreeMap<u64, usize> = BTreeMap::new();
    samples.iter().for_each(|sample| *sizes.entry(group_of(sample)).or_default() += 1);
    while samples.len() > most.max(1) {
        let largest = sizes.iter().max_by_key(|(_, size)| **size).filter(|(_, size)| **size > MOST_COPIES);
        let oldest = largest.and_then(|(group, _)| samples.iter().position(|it| group_of(it) == *group));
        let group = group_of(&samples.remove(oldest.unwrap_or(0)));
        sizes.entry(group).and_modify(|size| *size -= 1);
    }
}

/// The group of a sample that was given none: itself alone, by its number.
pub(super) fn lone_group(number: u64) -> u64 {
    !number
}

/// A fit costs time in proportion to its samples, so it waits for a fixed share of new ones.
pub(super) fn is_refit_due(fitted: usize, new: usize) -> bool {
    new >= if fitted < 32 { 1 } else { fitted / 5 }
}

#[cfg(test)]
mod tests {
    #[test]
    fn copies_go_first_and_then_the_oldest() {
        let mut samples = vec![1, 2, 7, 7, 7, 7, 7, 7, 3];
        super::trim(&mut samples, 6, |it| *it);
        assert_eq!(samples, [2, 7, 7, 7, 7, 3]);
    }
}
