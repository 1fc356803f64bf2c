//! Lines of made-up words. As in a real language, the frequent ones are short.

use crate::object::Object;
use crate::random::Random;
use crate::{Fields, Generator};

const WORDS_A_LINE: usize = 10;
const VOCABULARY: u64 = 50_000;

const CONSONANTS: &[u8] = b"thsnrdlmwcfgpbvk";
const VOWELS: &[u8] = b"eaoiu";
/// None starts with a consonant and a vowel, so none can be taken for a syllable.
const ENDINGS: &[&str] = &[
    "", "n", "", "t", "s", "nd", "r", "ll", "ed", "st", "ing", "nce", "ation", "ously", "ssness", "ntalist",
];

pub struct Sentences {
    random: Random,
    vocabulary: u64,
}

impl Sentences {
    pub fn new(seed: u64, keys: Option<u64>) -> Self {
        Self { random: Random::new(seed), vocabulary: keys.unwrap_or(VOCABULARY) }
    }
}

impl Generator for Sentences {
    fn write_next(&mut self, out: &mut Vec<u8>) -> bool {
        for position in 0..WORDS_A_LINE {
            if position > 0 {
                out.push(b' ');
            }
            spell(self.random.zipf(self.vocabulary), out);
        }
        true
    }
}

pub const TIMED_FIELDS: Fields = &[("time", "timestamp"), ("line", "string")];

/// The same lines in order of time, about a hundred to the second.
pub struct TimedSentences {
    sentences: Sentences,
    gaps: Random,
    millis: u64,
}

impl TimedSentences {
    pub fn new(seed: u64, keys: Option<u64>) -> Self {
        Self { sentences: Sentences::new(seed, keys), gaps: Random::new(!seed), millis: 0 }
    }
}

impl Generator for TimedSentences {
    fn write_next(&mut self, out: &mut Vec<u8>) -> bool {
        self.millis += self.gaps.below(21);
        Object::new(out, TIMED_FIELDS).time(self.millis).quoted(|out| _ = self.sentences.write_next(out));
        true
    }
}

/// The syllables are the rank's digits, so no two ranks are spelled alike.
fn spell(rank: u64, out: &mut Vec<u8>) {
    const SYLLABLES: u64 = (CONSONANTS.len() * VOWELS.len()) as u64;
    let mut rest = rank;
    while rest > 0 {
        let syllable = ((rest - 1) % SYLLABLES) as usize;
        out.extend_from_slice(&[CONSONANTS[syllable % CONSONANTS.len()], VOWELS[syllable % VOWELS.len()]]);
        rest = (rest - 1) / SYLLABLES;
    }
    let endings = if rank <= SYLLABLES { ENDINGS.len() / 2 } else { ENDINGS.len() };
    let ending = Random::new(rank).pick(&ENDINGS[..endings]);
    out.extend_from_slice(ending.as_bytes());
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::Dataset;
    use crate::tests::records;

    #[test]
    fn every_rank_has_its_own_word() {
        let word = |rank| {
            let mut word = Vec::new();
            spell(rank, &mut word);
            word
        };
        assert_eq!((1..=VOCABULARY).map(word).collect::<HashSet<_>>().len() as u64, VOCABULARY);
    }

    #[test]
    fn a_line_is_ten_words_about_as_long_as_english_ones() {
        let lines = records(Dataset::Sentences, 1, None, 2000);
        assert!(lines.iter().all(|line| line.split(' ').count() == 10));
        let letters: usize = lines.iter().flat_map(|line| line.split(' ')).map(str::len).sum();
        assert!((4.2..5.5).contains(&(letters as f64 / 20_000.0)), "{letters} letters");
    }

    #[test]
    fn keys_set_the_vocabulary() {
        let lines = records(Dataset::Sentences, 1, Some(37), 2000);
        assert_eq!(lines.iter().flat_map(|line| line.split(' ')).collect::<HashSet<_>>().len(), 37);
    }
}
