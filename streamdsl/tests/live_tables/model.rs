//! Random changelogs, and plain models of the tables that joins make of them.

use std::collections::BTreeMap;

use fastrand::Rng;
use streamdsl::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Row {
    pub key: Option<u32>,
    pub value: u32,
}

/// A change to the table at `side`: 0 for the left, and 1 for the right.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub second: i64,
    pub side: usize,
    pub change: Change<Row>,
}

/// A row of any join. One of a semi or an anti join has no right part.
pub type Joined = [Option<Row>; 2];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::Inner, Self::Left, Self::Right, Self::Full, Self::Semi, Self::Anti];

    fn has_pairs(self) -> bool {
        !matches!(self, Self::Semi | Self::Anti)
    }

    /// The join's row for `row` alone, if it has one.
    fn single(self, side: usize, row: Row, is_matched: bool) -> Option<Joined> {
        let is_shown = match (self, side) {
            (Self::Left | Self::Anti, 0) | (Self::Right, 1) | (Self::Full, _) => !is_matched,
            (Self::Semi, 0) => is_matched,
            _ => false,
        };
        is_shown.then_some([0, 1].map(|at| (at == side).then_some(row)))
    }
}

/// How often a table has each row.
#[derive(Debug, PartialEq)]
pub struct Counts<R>(pub BTreeMap<R, u32>);

impl<R: Ord + std::fmt::Debug> Counts<R> {
    pub fn of(rows: impl IntoIterator<Item = R>) -> Self {
        let mut counts = Self(BTreeMap::new());
        rows.into_iter().for_each(|row| counts.change(true, row));
        counts
    }

    pub fn change(&mut self, is_add: bool, row: R) {
        match (is_add, self.0.get_mut(&row)) {
            (true, _) => *self.0.entry(row).or_default() += 1,
            (false, Some(1)) => _ = self.0.remove(&row),
            (false, Some(count)) => *count -= 1,
            (false, None) => panic!("{row:?} is retracted, and is not in the table"),
        }
    }

    pub fn apply(&mut self, changes: impl IntoIterator<Item = Change<R>>) {
        for Change { kind, row } in changes {
            self.change(kind.is_add(), row);
        }
    }
}

/// Changes to two tables with few keys and values, so that rows are often equal, and keys often emptied.
pub fn changelog(random: &mut Rng, length: usize) -> Vec<Input> {
    let (mut tables, mut inputs) = ([Vec::new(), Vec::new()], Vec::new());
    let keys = random.u32(2..8);
    while inputs.len() < length {
        let side = random.usize(..2);
        let table: &mut Vec<Row> = &mut tables[side];
        let kinds: &[ChangeKind] = match random.u8(..9) {
            0..3 if !table.is_empty() => &[ChangeKind::Delete],
            3..5 if !table.is_empty() => &[ChangeKind::UpdateBefore, ChangeKind::UpdateAfter],
            _ => &[ChangeKind::Insert],
        };
        for &kind in kinds {
            let row = if kind.is_add() {
                table.push(Row { key: random.u32(..keys).checked_sub(1), value: random.u32(..3) });
                table[table.len() - 1]
            } else {
                table.swap_remove(random.usize(..table.len()))
            };
            inputs.push(Input { second: inputs.len() as i64, side, change: Change { kind, row } });
        }
    }
    inputs
}

/// The two tables after these changes.
pub fn tables(inputs: &[Input]) -> [Vec<Row>; 2] {
    [0, 1].map(|side| {
        let mut counts = Counts::of([]);
        counts.apply(
            inputs
                .iter()
                .filter(|input| input.side == side)
                .map(|input| input.change),
        );
        let copies = |(row, count)| std::iter::repeat_n(row, count as usize);
        counts.0.into_iter().flat_map(copies).collect()
    })
}

pub fn are_partners(a: Row, b: Row) -> bool {
    a.key.is_some() && a.key == b.key
}

/// The join by its definition.
pub fn join(kind: Kind, tables: &[Vec<Row>; 2]) -> Counts<Joined> {
    let mut rows = Vec::new();
    for side in [0, 1] {
        for &row in &tables[side] {
            let partners = tables[1 - side].iter().filter(|&&other| are_partners(row, other));
            rows.extend(kind.single(side, row, partners.clone().count() > 0));
            if side == 0 && kind.has_pairs() {
                rows.extend(partners.map(|&right| [Some(row), Some(right)]));
            }
        }
    }
    Counts::of(rows)
}

/// A join whose rows live so many seconds. Each row knows whether the result has it as matched.
pub struct ExpiringJoin {
    kind: Kind,
    lives: [Option<i64>; 2],
    rows: Vec<LiveRow>,
    pub result: Counts<Joined>,
    pub ignored: u64,
}

struct LiveRow {
    input: Input,
    is_matched: bool,
}

impl ExpiringJoin {
    pub fn new(kind: Kind, lives: [Option<i64>; 2]) -> Self {
        Self { kind, lives, rows: Vec::new(), result: Counts::of([]), ignored: 0 }
    }

    pub fn apply(&mut self, input: Input) {
        let Self { kind: join, lives, rows, result, ignored } = self;
        let Input { second, side, change: Change { kind, row } } = input;
        // The watermark is just short of the second before.
        rows.retain(|LiveRow { input, .. }| {
            lives[input.side].is_none_or(|life| input.second + life >= second - 1)
        });
        let is_on = |side, live: &LiveRow| {
            live.input.side == side && are_partners(row, live.input.change.row)
        };
        let mut is_matched = rows.iter().any(|live| is_on(1 - side, live));
        if kind.is_add() {
            rows.push(LiveRow { input, is_matched });
        } else if row.key.is_some() {
            let is_copy = |live: &LiveRow| is_on(side, live) && live.input.change.row == row;
            let Some(at) = rows.iter().rposition(is_copy) else { return *ignored += 1 };
            is_matched = rows.remove(at).is_matched;
        }
        let mut change =
            |is_add, row: Option<_>| row.into_iter().for_each(|row| result.change(is_add, row));
        change(kind.is_add(), join.single(side, row, is_matched));

        let has_rows = rows.iter().any(|live| is_on(side, live));
        for partner in rows.iter_mut().filter(|live| is_on(1 - side, live)) {
            let other = partner.input.change.row;
            let pair = if side == 0 { [row, other] } else { [other, row] };
            change(kind.is_add(), join.has_pairs().then_some(pair.map(Some)));
            change(false, join.single(1 - side, other, partner.is_matched));
            partner.is_matched = has_rows;
            change(true, join.single(1 - side, other, has_rows));
        }
    }
}
