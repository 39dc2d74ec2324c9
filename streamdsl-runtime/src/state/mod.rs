//! The containers that keyed operators keep their state in.

mod hash;
mod index;
mod keyed_state;
mod memory;
mod ordered_map;
mod sorted;
mod timed_state;
mod wheel;

pub(crate) use hash::{KeyHash, KeyHasher};
pub(crate) use keyed_state::{Entry, KeyHint, KeyedState, Lookups, Slot};
pub(crate) use memory::{table, will_append, will_read, will_read_one, will_write};
pub(crate) use ordered_map::OrderedMap;
pub(crate) use sorted::{SortedRun, Sorter};
pub(crate) use timed_state::TimedState;
pub(crate) use wheel::Wheel;
