//! Where the rows are stored whose keys have changed while a long value of theirs has not.
//!
//! Postgres leaves that value out of the update, and only the worker that has the old key has it. So such a row stays
//! there: its *home*, the key that it is stored under, is no longer its own key. Any other row's home is its key.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use streamdsl_runtime::Text;

/// The homes of one table's rows.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "BTreeMap<Text, Text>", into = "BTreeMap<Text, Text>")]
pub(super) struct Homes {
    /// By key, for the rows that are not at theirs.
    away: BTreeMap<Text, Text>,
    /// The values of `away`.
    taken: BTreeSet<Text>,
}

impl Homes {
    /// The home of the row with this key. A new row whose key is another row's home is given a free one.
    #[inline]
    pub(super) fn find(&mut self, key: Text) -> Text {
        if self.away.is_empty() {
            return key;
        }
        let home = self.leave(key.clone());
        self.settle(key, home.clone());
        home
    }

    /// Like `find`, for a row that gives up this key.
    pub(super) fn leave(&mut self, key: Text) -> Text {
        if let Some(home) = self.away.remove(&key) {
            self.taken.remove(&home);
            return home;
        }
        // No key has a line end, since that is escaped.
        let others = (1..).map(|number| format!("{key}\n{number}").into());
        let mut homes = [key.clone()].into_iter().chain(others);
        homes
            .find(|home| !self.taken.contains(home))
            .expect("only so many are taken")
    }

    /// Notes that the row at `home` has this key from now on.
    pub(super) fn settle(&mut self, key: Text, home: Text) {
        if key != home {
            self.taken.insert(home.clone());
            self.away.insert(key, home);
        }
    }
}

impl From<BTreeMap<Text, Text>> for Homes {
    fn from(away: BTreeMap<Text, Text>) -> Self {
        Self { taken: away.values().cloned().collect(), away }
    }
}

impl From<Homes> for BTreeMap<Text, Text> {
    fn from(homes: Homes) -> Self {
        homes.away
    }
}
