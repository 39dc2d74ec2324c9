//! Finds the least head of many sorted lists, in one comparison for each level of a binary tree.

use std::hint::select_unpredictable;

use smallvec::SmallVec;

/// A knockout tournament in which each match remembers its loser. When the winner is replaced by the
/// next of its list, only the matches on its way to the top are played again.
pub(super) struct LoserTree<T> {
    /// The winner, and then the losers. Match `n` is between the winners of `2n` and `2n + 1`, and
    /// list `i` enters as number `len + i`.
    nodes: SmallVec<[T; 16]>,
}

impl<T: Copy> LoserTree<T> {
    /// Plays the first tournament among the lists' first items. There must be at least one list.
    pub(super) fn new(heads: impl Iterator<Item = T>, less: impl Fn(T, T) -> bool) -> Self {
        let mut nodes = SmallVec::<[T; 16]>::from_iter(heads);
        let mut winners = SmallVec::<[T; 32]>::from_iter(nodes.iter().chain(&nodes).copied());
        for at in (1..nodes.len()).rev() {
            let (a, b) = (winners[2 * at], winners[2 * at + 1]);
            (winners[at], nodes[at]) = if less(b, a) { (b, a) } else { (a, b) };
        }
        nodes[0] = winners[1];
        Self { nodes }
    }

    #[inline(always)]
    pub(super) fn winner(&self) -> T {
        self.nodes[0]
    }

    /// Puts `next` in place of the winner, which was the head of `list`, and gives the new winner.
    #[inline(always)]
    pub(super) fn replace(&mut self, list: usize, next: T, less: impl Fn(T, T) -> bool) -> T {
        let nodes = &mut self.nodes[..];
        let (mut at, mut winner) = ((nodes.len() + list) / 2, next);
        while at > 0 {
            let other = nodes[at];
            let loses = less(other, winner);
            nodes[at] = select_unpredictable(loses, winner, other);
            winner = select_unpredictable(loses, other, winner);
            at /= 2;
        }
        nodes[0] = winner;
        winner
    }
}
