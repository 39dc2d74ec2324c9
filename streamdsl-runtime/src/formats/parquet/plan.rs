//! Matches a file's columns with a row type, and so decides which of them are read.

use std::sync::Arc;

use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::{Type, TypePtr};
use serde::de::DeserializeOwned;

use super::leaf::Meaning;
use crate::base::excerpt;
use crate::formats::misfit::{Misfit, Result};
use crate::formats::names::{are_close, field_for};
use crate::formats::probe::{Shape, Step, shape};

/// The most levels of nesting in a file.
const DEEPEST: i16 = 64;

/// A row type, as far as its `Deserialize` tells.
#[derive(Clone, Copy)]
pub(crate) struct RowType(fn(&[Step]) -> Shape);

impl RowType {
    pub(crate) fn of<T: DeserializeOwned>() -> Self {
        Self(shape::<T>)
    }
}

/// A column that is read, which may have others within it.
pub(super) struct Node {
    /// For a field of a struct, as the row type spells it.
    pub(super) name: String,
    /// The column's type, for messages.
    pub(super) type_name: String,
    pub(super) is_optional: bool,
    /// The levels of an entry at which this column has a value.
    pub(super) levels: Levels,
    pub(super) kind: NodeKind,
}

/// Parquet's definition level and repetition level.
#[derive(Clone, Copy, Default)]
pub(super) struct Levels {
    pub(super) defined: i16,
    pub(super) repeated: i16,
}

pub(super) enum NodeKind {
    /// With its index among the plan's leaves.
    Leaf(usize),
    /// With `in_order`, these are exactly the fields of the row type's struct.
    Struct { fields: Vec<Arc<Node>>, in_order: bool },
    /// A map's item is a struct of a key and a value.
    List { item: Arc<Node>, is_map: bool },
    /// The value in a folder's name, such as `shop=7`.
    Partition(Option<String>),
}

/// What to read of one file.
pub(super) struct Plan {
    pub(super) root: Arc<Node>,
    /// The file's numbers of the leaves that are read.
    pub(super) leaves: Vec<usize>,
    /// Whether the row type has told the shape of all its parts. Otherwise serde may buffer some.
    pub(super) is_known: bool,
}

impl Plan {
    /// `partitions` are the names and values in the file's path.
    pub(super) fn new(
        schema: &Type,
        partitions: &[(String, Option<String>)],
        row_type: RowType,
    ) -> Result<Self> {
        let mut planner = Planner { row_type, leaves: Vec::new(), is_known: true };
        let root = match (planner.wanted(Some(Vec::new())).1, schema.get_fields()) {
            (Shape::Struct(..) | Shape::Tuple(..) | Shape::Map | Shape::Unknown, _) => {
                let kind = planner.fields(
                    schema.get_fields(),
                    partitions,
                    Place { path: Some(Vec::new()), ..Place::default() },
                )?;
                Node {
                    name: String::new(),
                    type_name: "struct".into(),
                    is_optional: false,
                    levels: Levels::default(),
                    kind,
                }
                .into()
            }
            (_, [only]) => {
                planner.field(only, Place { path: Some(Vec::new()), ..Place::default() })?
            }
            (_, all) => {
                return Err(Misfit::new(format_args!(
                    "the row type is one value, and the file has {}",
                    listed(all)
                )));
            }
        };
        Ok(Self { root, leaves: planner.leaves, is_known: planner.is_known })
    }
}

/// The way to a part of the row type, if that is known.
type Path = Option<Vec<Step>>;

/// Where a column is, in the file and in the row type.
#[derive(Clone, Default)]
struct Place {
    /// The file's number of its first leaf.
    leaf: usize,
    /// Those of what it is in.
    levels: Levels,
    path: Path,
}

impl Place {
    fn after(&self, step: Step) -> Self {
        Self { path: self.path.as_ref().map(|path| [&path[..], &[step]].concat()), ..*self }
    }

    fn unknown(&self) -> Self {
        Self { path: None, ..*self }
    }
}

struct Planner {
    row_type: RowType,
    leaves: Vec<usize>,
    is_known: bool,
}

impl Planner {
    /// What the row type has at `path`, within any `Option`, and the way there.
    fn wanted(&mut self, mut path: Path) -> (Path, Shape) {
        loop {
            match path.as_mut().map(|path| ((self.row_type.0)(path), path)) {
                Some((Shape::Option, path)) if path.len() < 4 * DEEPEST as usize => {
                    path.push(Step::Inside)
                }
                None | Some((Shape::Unknown | Shape::Option, _)) => {
                    self.is_known = false;
                    return (None, Shape::Unknown);
                }
                Some((shape, _)) => return (path, shape),
            }
        }
    }

    fn field(&mut self, column: &Type, mut place: Place) -> Result<Arc<Node>> {
        let repetition = column.get_basic_info().repetition();
        let is_optional = repetition == Repetition::OPTIONAL;
        place.levels.defined += i16::from(is_optional);
        let levels = place.levels;
        let (type_name, kind) = match repetition {
            // The oldest form of a list.
            Repetition::REPEATED => ("list".into(), self.list(column, Item::Itself, place)?),
            _ => self.content(column, place)?,
        };
        Ok(Node { name: column.name().into(), type_name, is_optional, levels, kind }.into())
    }

    /// What a column has, whatever its repetition.
    fn content(&mut self, column: &Type, mut place: Place) -> Result<(String, NodeKind)> {
        if column.is_primitive() {
            self.wanted(place.path);
            self.leaves.push(place.leaf);
            let meaning = Meaning::of(column);
            return Ok((
                meaning.name(column.get_physical_type()),
                NodeKind::Leaf(self.leaves.len() - 1),
            ));
        }
        if place.levels.defined > DEEPEST || column.get_fields().is_empty() {
            return Err(Misfit::new("the column is empty, or nested too deeply"));
        }
        let is_repeated =
            |inner: &Type| inner.get_basic_info().repetition() == Repetition::REPEATED;
        let (converted, name) = (column.get_basic_info().converted_type(), column.name());
        let repeated = match column.get_fields() {
            [only] if is_repeated(only) => Some(only),
            _ => None,
        };
        let within = repeated
            .filter(|it| it.is_group())
            .map_or(&[][..], |it| it.get_fields());
        // These are the rules of Parquet's specification for the lists of older writers.
        let is_legacy = |it: &Type| it.name() == "array" || it.name() == format!("{name}_tuple");
        Ok(match (converted, repeated, within) {
            (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, Some(entries), [_, _]) => {
                ("map".into(), self.list(entries, Item::Entry, place)?)
            }
            (ConvertedType::LIST | ConvertedType::MAP, Some(wrapper), [item])
                if !is_legacy(wrapper) && !is_repeated(item) =>
            {
                ("list".into(), self.list(wrapper, Item::Within, place)?)
            }
            (ConvertedType::LIST, Some(item), _) => {
                ("list".into(), self.list(item, Item::Itself, place)?)
            }
            _ => {
                place.path = self.wanted(place.path).0;
                ("struct".into(), self.fields(column.get_fields(), &[], place)?)
            }
        })
    }

    fn list(&mut self, repeated: &Type, item: Item, mut place: Place) -> Result<NodeKind> {
        let shape;
        (place.path, shape) = self.wanted(place.path);
        place.levels =
            Levels { defined: place.levels.defined + 1, repeated: place.levels.repeated + 1 };
        let inside = if matches!(shape, Shape::Sequence) {
            place.after(Step::Inside)
        } else {
            place.unknown()
        };
        let (type_name, kind) = match (item, shape) {
            (Item::Within, _) => {
                return Ok(NodeKind::List {
                    item: self.field(&repeated.get_fields()[0], inside)?,
                    is_map: false,
                });
            }
            (Item::Entry, Shape::Map) => {
                let [key, value] = repeated.get_fields() else {
                    unreachable!("an entry has two fields")
                };
                let after_key =
                    Place { leaf: place.leaf + leaf_count(key), ..place.after(Step::Inside) };
                let fields = vec![
                    self.field(key, place.after(Step::MapKey))?,
                    self.field(value, after_key)?,
                ];
                ("struct".into(), NodeKind::Struct { fields, in_order: false })
            }
            (Item::Entry, _) => {
                let path = self.wanted(inside.path.clone()).0;
                (
                    "struct".into(),
                    self.fields(repeated.get_fields(), &[], Place { path, ..inside })?,
                )
            }
            (Item::Itself, _) => self.content(repeated, inside)?,
        };
        let node =
            Node { name: String::new(), type_name, is_optional: false, levels: place.levels, kind };
        Ok(NodeKind::List { item: node.into(), is_map: item == Item::Entry })
    }

    /// Those of a struct's `columns` that the row type has. A column wins over a partition of its name.
    fn fields(
        &mut self,
        columns: &[TypePtr],
        partitions: &[(String, Option<String>)],
        mut place: Place,
    ) -> Result<NodeKind> {
        let shape;
        (place.path, shape) = self.wanted(place.path);
        let mut offers = Vec::new();
        for column in columns {
            offers.push((column.name(), Offer::Column(column, place.leaf)));
            place.leaf += leaf_count(column);
        }
        for (name, value) in partitions.iter().rev() {
            if offers.iter().all(|(offered, _)| offered != name) {
                offers.push((name, Offer::Partition(value)));
            }
        }
        let (chosen, in_order) = match shape {
            Shape::Struct(_, names) if !names.is_empty() => {
                self.by_name(&offers, names, &place).map_err(|why| match why {
                    Some(why) => why,
                    None => Misfit::new(format_args!(
                        "the row type has the fields {}, and the file has {}",
                        names.join(", "),
                        listed(columns)
                    )),
                })?
            }
            Shape::Tuple(_, len) if len != columns.len() => {
                return Err(Misfit::new(format_args!(
                    "the tuple has {len} fields, and the file has {}; read it into a struct",
                    listed(columns)
                )));
            }
            Shape::Tuple(..) => {
                let at_index = |(at, offer): (usize, &(&str, Offer<'_>))| {
                    (at, offer.0.to_owned(), place.after(Step::Element(at)))
                };
                (offers[..columns.len()].iter().enumerate().map(at_index).collect(), true)
            }
            _ => {
                self.is_known = false;
                (
                    offers
                        .iter()
                        .enumerate()
                        .map(|(at, (name, _))| (at, (*name).to_owned(), place.unknown()))
                        .collect(),
                    false,
                )
            }
        };
        let mut fields = Vec::new();
        for (at, name, place) in chosen {
            let mut node = match offers[at].1 {
                Offer::Column(column, leaf) => self
                    .field(column, Place { leaf, ..place })
                    .map_err(|why| why.in_field(&name))?,
                Offer::Partition(value) => {
                    self.wanted(place.path);
                    let kind = NodeKind::Partition(value.clone());
                    Node {
                        name: String::new(),
                        type_name: "partition".into(),
                        is_optional: false,
                        levels: place.levels,
                        kind,
                    }
                    .into()
                }
            };
            Arc::get_mut(&mut node).expect("it is new").name = name;
            fields.push(node);
        }
        Ok(NodeKind::Struct { fields, in_order })
    }

    /// For each field that is offered: the offer's index, the field's own name, and its place. Also says whether all are.
    /// It fails with `None` if none is.
    fn by_name(
        &self,
        offers: &[(&str, Offer<'_>)],
        names: &'static [&'static str],
        place: &Place,
    ) -> Result<(Vec<(usize, String, Place)>, bool), Option<Misfit>> {
        let own_name = |name: &'static str| match place
            .after(Step::OwnName(name))
            .path
            .map(|path| (self.row_type.0)(&path))
        {
            Some(Shape::OwnName(own)) => own,
            _ => name,
        };
        let is_offered = |name: &str| offers.iter().any(|(offered, _)| *offered == name);
        let matches = Vec::from_iter(
            offers
                .iter()
                .map(|(offered, _)| field_for(offered, names, is_offered).map(own_name)),
        );
        let mut own_names = Vec::from_iter(names.iter().map(|name| own_name(name)));
        own_names.dedup();
        let mut chosen = Vec::new();
        for &own in &own_names {
            let is_for_field = |&at: &usize| matches[at] == Some(own);
            let is_column = |&at: &usize| matches!(offers[at].1, Offer::Column(..));
            let mut found = (0..offers.len()).filter(is_for_field);
            let is_close = |&at: &usize| matches[at].is_none() && are_close(offers[at].0, own);
            let why = match (found.next(), found.find(is_column), (0..offers.len()).find(is_close))
            {
                (Some(one), Some(other), _) => format!(
                    "both {} and {} stand for it",
                    excerpt(offers[one].0),
                    excerpt(offers[other].0)
                ),
                (None, _, Some(close)) => format!(
                    "the file spells it {0}; add `#[serde(rename = {0})]`",
                    excerpt(offers[close].0)
                ),
                (found, ..) => {
                    chosen.extend(
                        found.map(|at| (at, own.to_owned(), place.after(Step::Field(own)))),
                    );
                    continue;
                }
            };
            return Err(Some(Misfit::new(why).in_field(own)));
        }
        // If a field's own name cannot be learned, its aliases count as fields, and some will seem to be missing.
        let has_all = chosen.len() == own_names.len();
        if chosen.is_empty() { Err(None) } else { Ok((chosen, has_all)) }
    }
}

/// What a list's item is, given its repeated column.
#[derive(Clone, Copy, PartialEq)]
enum Item {
    Itself,
    /// The one field of that column.
    Within,
    /// That column, whose two fields are a key and a value.
    Entry,
}

/// What may give a field its values.
#[derive(Clone, Copy)]
enum Offer<'s> {
    /// With the number of its first leaf.
    Column(&'s Type, usize),
    Partition(&'s Option<String>),
}

fn leaf_count(column: &Type) -> usize {
    if column.is_primitive() {
        1
    } else {
        column.get_fields().iter().map(|inner| leaf_count(inner)).sum()
    }
}

fn listed(columns: &[TypePtr]) -> String {
    const MOST: usize = 20;
    let names = Vec::from_iter(columns.iter().take(MOST).map(|column| excerpt(column.name())));
    format!(
        "the columns {}{}",
        names.join(", "),
        if columns.len() > MOST { " and more" } else { "" }
    )
}
