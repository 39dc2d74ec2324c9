//! Sorts integers and texts with few comparisons.
//!
//! Each key gets a rank, which is a number that is never greater for a lesser key. A radix sort
//! orders the ranks, and only keys of one rank are compared.

use std::any::Any;
use std::cmp::Ordering;

use super::give_back_room;
use crate::base::Text;
use crate::time::Timestamp;

/// Fewer ranks than this do not repay the counting of a radix sort.
const FEWEST_FOR_RADIX: usize = 256;
/// The most bits that one pass of the radix sort orders.
const MOST_DIGIT_BITS: u32 = 12;

/// Works out the sorted order of a list of keys. A key's *number* is its index in that list.
#[derive(Default)]
pub(super) struct Ranks {
    /// A key's rank in the high half, and its number in the low one.
    ranked: Vec<u64>,
    /// How many bits the ranks have.
    bits: u32,
    /// The buffer that each pass of the radix sort writes to.
    spare: Vec<u64>,
}

impl Ranks {
    /// Ranks the keys, and says whether their type can be ranked. If not, all keys get the same rank.
    #[inline(always)]
    pub(super) fn rank<'k, K: 'static>(
        &mut self,
        keys: impl ExactSizeIterator<Item = &'k K> + Clone,
    ) -> bool {
        let first = keys.clone().next();
        self.ranked.clear();
        if first.and_then(integer).is_some() {
            self.ranked.extend(keys.map(|key| integer(key).unwrap_or_default()));
        } else if let Some(first) = first.and_then(text) {
            let texts = keys.map(|key| text(key).unwrap_or_default());
            let shared = texts.clone().fold(first, shared_start).len();
            self.ranked.extend(texts.map(|text| first_word(&text[shared..])));
        } else {
            self.ranked.extend(0..keys.len() as u64);
            self.bits = 0;
            return false;
        }
        self.narrow();
        true
    }

    /// Cuts the ranks down from 64 bits to the highest 32 that tell them apart, and adds each key's number.
    fn narrow(&mut self) {
        assert!(u32::try_from(self.ranked.len()).is_ok(), "under 2^32 keys on one worker");
        let bounds = |(least, most): (u64, u64), &rank| (least.min(rank), most.max(rank));
        let (least, most) = self.ranked.iter().fold((u64::MAX, 0), bounds);
        let bits = u64::BITS - (most - least).leading_zeros();
        self.bits = bits.min(32);
        let dropped = bits - self.bits;
        for (number, rank) in (0..).zip(&mut self.ranked) {
            *rank = (*rank - least) >> dropped << 32 | number;
        }
    }

    /// Sorts by rank, then by `compare` of two keys' numbers, and then by those numbers.
    pub(super) fn sort(&mut self, compare: &dyn Fn(usize, usize) -> Ordering) {
        if self.ranked.len() < FEWEST_FOR_RADIX {
            self.ranked.sort_unstable();
        } else {
            self.radix_sort();
        }
        for tied in self.ranked.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
            if tied.len() > 1 {
                tied.sort_by(|&a, &b| compare(number(a), number(b)));
            }
        }
        give_back_room(&mut self.ranked);
        self.spare.truncate(self.ranked.len());
        give_back_room(&mut self.spare);
    }

    fn radix_sort(&mut self) {
        let Self { ranked, bits, spare } = self;
        spare.resize(ranked.len(), 0);
        let digit_bits = bits.div_ceil(bits.div_ceil(MOST_DIGIT_BITS).max(1)).max(1);
        let mut next_place = [0u32; 1 << MOST_DIGIT_BITS];
        let mask = (1 << digit_bits) - 1;
        for shift in (32..32 + *bits).step_by(digit_bits as usize) {
            let digit = |item: u64| ((item >> shift) as usize & mask) % (1 << MOST_DIGIT_BITS);
            next_place[..=mask].fill(0);
            ranked.iter().for_each(|&item| next_place[digit(item)] += 1);
            let mut before = 0;
            for count in &mut next_place[..=mask] {
                before += std::mem::replace(count, before);
            }
            for &item in &*ranked {
                let place = &mut next_place[digit(item)];
                spare[*place as usize] = item;
                *place += 1;
            }
            std::mem::swap(ranked, spare);
        }
    }

    /// The keys' numbers, which after `sort` are in the order of the keys.
    #[inline(always)]
    pub(super) fn order(&self) -> impl Iterator<Item = usize> {
        self.ranked.iter().map(|&item| number(item))
    }
}

#[inline(always)]
fn number(item: u64) -> usize {
    item as u32 as usize
}

/// For a key that is an integer or a timestamp, its distance from the least value of its type. The tests of
/// the type are decided at compile time.
#[inline(always)]
fn integer<K: 'static>(key: &K) -> Option<u64> {
    let key: &dyn Any = key;
    macro_rules! of_types {
        ($($integer:ty),*) => {$(
            if let Some(key) = key.downcast_ref::<$integer>() {
                return Some(key.abs_diff(<$integer>::MIN) as u64);
            }
        )*};
    }
    of_types!(i64, u64, i32, u32, i16, u16, isize, usize);
    key.downcast_ref::<Timestamp>()
        .map(|time| time.as_millis().abs_diff(i64::MIN))
}

/// The bytes of a key that is a `String` or a `Text`.
#[inline(always)]
fn text<K: 'static>(key: &K) -> Option<&[u8]> {
    let key: &dyn Any = key;
    let string = key.downcast_ref::<String>().map(String::as_bytes);
    string.or_else(|| key.downcast_ref::<Text>().map(|text| text.as_bytes()))
}

#[inline]
fn shared_start<'t>(a: &'t [u8], b: &[u8]) -> &'t [u8] {
    &a[..a.iter().zip(b).take_while(|(a, b)| a == b).count()]
}

/// The first eight bytes, padded with zeros, as a number that sorts as they do.
#[inline]
fn first_word(text: &[u8]) -> u64 {
    let bytes = text.iter().take(8).zip((0..8).rev());
    bytes.fold(0, |word, (&byte, place)| word | u64::from(byte) << (8 * place))
}
