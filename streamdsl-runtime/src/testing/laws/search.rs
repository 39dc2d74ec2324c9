//! Generates the sequences of samples that a law is tried on, and shrinks a sequence that breaks it.

/// All sequences of a length are tried, if there are no more of them than this.
const MAX_SEQUENCES: usize = 1000;
/// The greatest length of which all sequences are tried.
const MAX_FULL_LENGTH: u32 = 6;
/// How many pseudo-random sequences are tried, of up to `MAX_LENGTH` samples. They find faults that need
/// a filled accumulator, as in a top five.
const LONG_SEQUENCES: usize = 96;
const MAX_LENGTH: usize = 16;

/// Searches for a sequence of indices below `samples` for which `breach` returns `Some`, and drops
/// indices from it while that stays so. Returns what `breach` says of the final sequence. That is a
/// shortest counterexample, if there is one among the lengths that are tried in full.
pub(super) fn smallest<B>(samples: usize, breach: impl Fn(&[usize]) -> Option<B>) -> Option<B> {
    let (mut sequence, mut found) = short(samples)
        .chain(long(samples))
        .find_map(|sequence| breach(&sequence).map(|found| (sequence, found)))?;
    let shorter = |sequence: &[usize]| {
        (0..sequence.len()).filter(|_| sequence.len() > 1).find_map(|at| {
            let shorter = [&sequence[..at], &sequence[at + 1..]].concat();
            breach(&shorter).map(|found| (shorter, found))
        })
    };
    while let Some(smaller) = shorter(&sequence) {
        (sequence, found) = smaller;
    }
    Some(found)
}

/// All sequences of each small length in turn, and then each sample followed by the next two.
fn short(samples: usize) -> impl Iterator<Item = Vec<usize>> {
    let counted = (1..=MAX_FULL_LENGTH).map_while(move |length| {
        let count = samples.checked_pow(length)?;
        (length == 1 || count <= MAX_SEQUENCES).then_some((length, count))
    });
    let all = counted.flat_map(move |(length, count)| {
        (0..count).map(move |n| (0..length).rev().map(|at| n / samples.pow(at) % samples).collect())
    });
    all.chain((0..samples).map(move |first| (first..first + 3).map(|at| at % samples).collect()))
}

/// Pseudo-random sequences of growing length, which are the same in every run.
fn long(samples: usize) -> impl Iterator<Item = Vec<usize>> {
    let mut state = 0u64;
    let mut pick = move || {
        // Knuth's linear congruential generator, whose high bits are the better ones.
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % samples
    };
    (0..LONG_SEQUENCES)
        .map(move |n| (0..=n * MAX_LENGTH / LONG_SEQUENCES).map(|_| pick()).collect())
}
