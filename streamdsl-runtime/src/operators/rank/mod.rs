//! `top_n`: the best few rows of each timestamp. A window's rows share a timestamp, so after a window's
//! function these are the best rows of each window.
//!
//! [`TopN`] ranks the rows on one worker. [`Shortlisted`] wraps the window before it, so that each worker
//! sends only its own best rows there.

mod shortlist;
mod top_n;

use std::collections::BinaryHeap;
use std::sync::Arc;

use serde::Serialize;
pub(crate) use shortlist::Shortlisted;
pub(crate) use top_n::TopN;

use crate::values::Sorted;

/// How many rows are kept, and what gives their scores.
pub struct Ranking<F> {
    pub(crate) places: usize,
    pub(crate) score: Arc<F>,
}

impl<F> Clone for Ranking<F> {
    fn clone(&self) -> Self {
        Self { places: self.places, score: self.score.clone() }
    }
}

/// The best rows so far, in a heap with the worst on top. A heap tolerates the inconsistent order that a
/// NaN in a row causes, where a sort may panic.
pub struct BestRows<S, T>(BinaryHeap<(Sorted<S, true>, Sorted<T>)>);

impl<S: PartialOrd + Serialize, T: PartialOrd + Serialize> Default for BestRows<S, T> {
    fn default() -> Self {
        Self(BinaryHeap::new())
    }
}

impl<S: PartialOrd + Serialize, T: PartialOrd + Serialize> BestRows<S, T> {
    /// Keeps `row` if there is room, or if it beats the worst row, which it then replaces.
    #[inline(always)]
    fn offer(&mut self, row: T, ranking: &Ranking<impl Fn(&T) -> S>) {
        let entry = (Sorted((ranking.score)(&row)), Sorted(row));
        if self.0.len() < ranking.places {
            self.0.push(entry);
        } else if let Some(mut worst) = self.0.peek_mut().filter(|worst| entry < **worst) {
            *worst = entry;
        }
    }

    fn rows(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|(_, row)| &row.0)
    }

    fn best_first(self) -> impl Iterator<Item = T> {
        self.0.into_sorted_vec().into_iter().map(|(_, row)| row.0)
    }
}
