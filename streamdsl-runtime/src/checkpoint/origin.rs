//! What the builder knows of a state beyond its layout: its facts, and where its records come from.

use serde::{Deserialize, Serialize};

use super::{Class, Facts, Label};

/// The subjects of the facts that the runtime treats specially. `stream!` spells some of them too.
pub(crate) mod subject {
    pub const EVENT_TIME: &str = "event time";
    pub const WRITTEN_SETTINGS: &str = "settings as written";
    /// The name of an aggregate that is an `impl`, and the checksum of that `impl`.
    pub const AGGREGATE: &str = "aggregate";
    pub const CODE: &str = "code";
    pub const KEY: &str = "key";
    /// The names of a ranking's fields, as its rows store them.
    pub const FIELD_ORDER: &str = "order of fields";
}

/// Checksums of the way by which records reach a state: of its text in `stream!`, of its types, and
/// of which sources it starts at. 0 stands for one that is unknown.
///
/// Any edit changes them, so a difference means nothing. But if a state's old checksum is now that of
/// another state, the two have traded places.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origin(pub(crate) [u32; 3]);

impl Origin {
    const TEXT: usize = 0;
    const TYPES: usize = 1;
    const SOURCES: usize = 2;

    /// The origin of the source with this name. Checkpoints know `source-2` by the number alone.
    pub(crate) fn of_source(name: &str) -> Self {
        match name
            .strip_prefix("source-")
            .and_then(|number| number.parse::<u32>().ok())
        {
            Some(number) => Self::default().after(Self::SOURCES, &number.to_le_bytes()),
            None => Self::default().after(Self::SOURCES, name.as_bytes()),
        }
    }

    pub(crate) fn after_text(self, checksum: u32) -> Self {
        self.after(Self::TEXT, &checksum.to_le_bytes())
    }

    pub(crate) fn after_type(self, type_name: &str) -> Self {
        self.after(Self::TYPES, type_name.as_bytes())
    }

    /// That of two streams as one, in either order.
    pub(crate) fn and(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at].wrapping_add(other.0[at])))
    }

    fn after(mut self, which: usize, bytes: &[u8]) -> Self {
        let mut checksum = crc32fast::Hasher::new_with_initial(self.0[which]);
        checksum.update(bytes);
        self.0[which] = checksum.finalize();
        self
    }
}

/// What the builder has noted of one stage.
#[derive(Clone, Default)]
pub(crate) struct StageNotes {
    pub(crate) facts: Facts,
    /// One for each input, or for a source its own.
    pub(crate) origins: Vec<Origin>,
}

impl Label {
    /// Adds the facts and the origins that the builder has noted.
    pub(crate) fn with_notes(self, stage_notes: &StageNotes) -> Self {
        Self { origins: stage_notes.origins.clone(), ..self.with_facts(stage_notes.facts.clone()) }
    }

    /// Says so if values that are stored by position would go to other fields under the label `now`.
    /// Such a state is never right, so the change cannot be accepted.
    pub(crate) fn moved_fields(&self, now: &Self) -> Option<String> {
        // A view stores whole rows, and takes their keys anew.
        if self.class != Class::Operator {
            return None;
        }
        let (was, now) = (self.facts.as_ref()?, now.facts.as_ref()?);
        [subject::FIELD_ORDER, subject::KEY].into_iter().find_map(|about| {
            let (was, now) = (was.get(about)?, now.get(about)?);
            has_moved_name(was, now).then(|| {
                format!(
                    "its {about} was `{was}`, and is now `{now}`, so stored values would go to other fields"
                )
            })
        })
    }
}

/// Whether a name is in both lists of fields, at different places. A tuple's `0` is no name, since the
/// tuple may have been reordered too. A list that describes a function or a struct has no places.
fn has_moved_name(was: &str, now: &str) -> bool {
    let (was, now) = (Vec::from_iter(was.split(", ")), Vec::from_iter(now.split(", ")));
    let is_name = |field: &str| field.contains(char::is_alphabetic);
    let has_moved = |(old, new): (&&str, &&str)| old != new && is_name(old) && now.contains(old);
    !was.iter().chain(&now).any(|field| field.contains(' ')) && was.iter().zip(&now).any(has_moved)
}
