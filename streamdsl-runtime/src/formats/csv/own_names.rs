//! Matches the names of a sink's columns with the fields that they name.

use super::shape::{RowField, is_within, show};
use crate::formats::names::are_alike;

/// A way in which a name can be a field's own. The examples are for the field `trip.from.lat`.
#[derive(Clone, Copy)]
enum Match {
    /// `trip.from.lat`
    WholePath,
    /// `from.lat` or `from_lat`
    EndOfPath,
    /// `lat`
    Exact,
    /// `Lat`
    Alike,
    /// `from`, if it has no other field. Also `trip.from.lat` for a `trip` that is `None`.
    Enclosing,
}

impl Match {
    /// The ways in the order in which they are tried. The most specific come first, so that `lat` does not
    /// take the field that `from.lat` names.
    const ALL: [Self; 5] =
        [Self::WholePath, Self::EndOfPath, Self::Exact, Self::Alike, Self::Enclosing];

    /// Whether `name` names `field` in this way. `fields` are all the row's fields.
    fn holds(self, name: &str, field: &RowField, fields: &[RowField]) -> bool {
        let is_alike =
            |field: &RowField| field.name.as_ref().is_some_and(|own| are_alike(own, name));
        let is_path = match self {
            Self::Exact => return field.name.as_deref() == Some(name),
            Self::Alike => return is_alike(field),
            Self::WholePath => {
                name.contains(['.', '[']) && show(&field.path) == name.trim_end_matches("[0]")
            }
            Self::EndOfPath => {
                let name = name.replace('.', "_");
                let ends = field.path.match_indices('.').map(|(at, _)| &field.path[at + 1..]);
                ends.filter(|end| end.contains('.'))
                    .any(|end| are_alike(&end.replace('.', "_"), &name))
            }
            Self::Enclosing => {
                let path = format!("row.{name}");
                let is_inside = |field: &&RowField| is_within(&field.path, &path);
                (field.name.is_some() && is_within(&path, &field.path))
                    || (is_inside(&field) && fields.iter().filter(is_inside).count() == 1)
            }
        };
        is_path && !fields.iter().any(is_alike)
    }
}

/// For each name, the index of the field that it names, if any. If it could name several, the field at the
/// name's own index is preferred.
pub(super) fn own_fields(names: &[String], fields: &[RowField]) -> Vec<Option<usize>> {
    let mut chosen = vec![None; names.len()];
    let mut is_taken = vec![false; fields.len()];
    for way in Match::ALL {
        for is_in_place in [true, false] {
            for (column, name) in names.iter().enumerate() {
                let mut places = if is_in_place { column..column + 1 } else { 0..fields.len() };
                let is_own = |&at: &usize| {
                    fields
                        .get(at)
                        .is_some_and(|field| !is_taken[at] && way.holds(name, field, fields))
                };
                if chosen[column].is_none()
                    && let Some(at) = places.find(is_own)
                {
                    (chosen[column], is_taken[at]) = (Some(at), true);
                }
            }
        }
    }
    chosen
}

/// The one column that has the name of `field`, which is one of `fields`.
pub(super) fn own_column(names: &[String], field: &RowField, fields: &[RowField]) -> Option<usize> {
    Match::ALL.into_iter().find_map(|way| {
        let mut found = (0..names.len()).filter(|&at| way.holds(&names[at], field, fields));
        found.next().filter(|_| found.next().is_none())
    })
}
