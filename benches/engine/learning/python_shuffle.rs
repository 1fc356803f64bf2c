//! Python's `random.Random(seed).shuffle`, which made the splits that the baselines were measured on.

const WORDS: usize = 624;

/// The Mersenne Twister, seeded as from an array of one word.
struct Twister {
    state: [u32; WORDS],
    next: usize,
}

impl Twister {
    fn new(seed: u32) -> Self {
        let mut state = [19_650_218u32; WORDS];
        let mixed = |word: u32, factor: u32| (word ^ (word >> 30)).wrapping_mul(factor);
        for at in 1..WORDS {
            state[at] = mixed(state[at - 1], 1_812_433_253).wrapping_add(at as u32);
        }
        for step in 0..2 * WORDS - 1 {
            let at = 1 + step % (WORDS - 1);
            state[at] = match step < WORDS {
                true => (state[at] ^ mixed(state[at - 1], 1_664_525)).wrapping_add(seed),
                false => (state[at] ^ mixed(state[at - 1], 1_566_083_941)).wrapping_sub(at as u32),
            };
            if at == WORDS - 1 {
                state[0] = state[at];
            }
        }
        state[0] = 1 << 31;
        Self { state, next: 0 }
    }

    fn word(&mut self) -> u32 {
        let at = self.next;
        let joined = (self.state[at] & 1 << 31) | (self.state[(at + 1) % WORDS] & !(1 << 31));
        let mut word = self.state[(at + 397) % WORDS] ^ (joined >> 1) ^ ((joined & 1) * 0x9908_b0df);
        (self.state[at], self.next) = (word, (at + 1) % WORDS);
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c_5680;
        word ^= (word << 15) & 0xefc6_0000;
        word ^ (word >> 18)
    }

    fn below(&mut self, bound: u32) -> u32 {
        std::iter::repeat_with(|| self.word() >> bound.leading_zeros()).find(|drawn| *drawn < bound).unwrap()
    }
}

pub fn shuffled<T>(mut items: Vec<T>, seed: u32) -> Vec<T> {
    let mut twister = Twister::new(seed);
    for last in (1..items.len()).rev() {
        items.swap(last, twister.below(last as u32 + 1) as usize);
    }
    items
}

pub fn check_against_python() {
    assert_eq!(shuffled(Vec::from_iter(0..2000), 1)[..4], [1341, 1075, 366, 446]);
}
