//! Tells a null key, which matches nothing in a join.

use serde::Serialize;

use super::walk::{Visitor, WalkDetail, WalkEvent, walk};

/// Whether the key is `None`, or a tuple that holds one. A `None` inside a struct or an enum does not count. For
/// a key of numbers and text, this compiles to the tests of its `Option`s.
#[inline(always)]
pub(crate) fn is_null(key: &impl Serialize) -> bool {
    let mut found = FindsNone(false);
    let _ = walk(key, &mut found);
    found.0
}

struct FindsNone(bool);

impl Visitor for FindsNone {
    const DETAIL: WalkDetail = WalkDetail::Outline;

    #[inline(always)]
    fn event(&mut self, event: WalkEvent<'_>) {
        self.0 |= matches!(event, WalkEvent::None { .. });
    }
}
