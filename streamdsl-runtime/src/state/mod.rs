//! The containers that keyed operators keep their state in.

mod hash;
mod index;
mod keyed_state;
mod memory;
mod ordered_map;
mod sorted;
mod timed_state;
mod wheel;

use std::collections::VecDeque;

pub(crate) use hash::{KeyHash, KeyHasher};
pub(crate) use keyed_state::{Entry, KeyHint, KeyedState, Lookups, Slot};
pub(crate) use memory::{table, will_append, will_read, will_read_one, will_write};
pub(crate) use ordered_map::OrderedMap;
pub(crate) use sorted::{SortedRun, Sorter};
pub(crate) use timed_state::TimedState;
pub(crate) use wheel::Wheel;

/// Puts `later` after `list`, and moves only the items of the shorter.
pub(crate) fn join_lists<T>(list: &mut VecDeque<T>, mut later: VecDeque<T>) {
    if later.len() <= list.len() {
        return list.append(&mut later);
    }
    let earlier = std::mem::replace(list, later);
    earlier.into_iter().rev().for_each(|item| list.push_front(item));
}
