//! Learns which of a user's types can be trusted to come back, by watching values being written and read.

use std::any::{TypeId, type_name};
use std::fmt;

use foldhash::{HashMap, HashSet};
use serde::de::Visitor;

use super::digests::{Digests, UntaggedVariant};
use super::gaps::{FieldAddress, ReadStruct};
use super::type_names;

/// What is known of the types within one type of value: which have a derived `Deserialize`, which are
/// untagged enums, and whether a struct hides a field from serde.
#[derive(Default)]
pub(in crate::checkpoint) struct TypeSurvey {
    /// Whether the present value has a new form or type. Only such a value is watched as it is read.
    pub(super) is_learning: bool,
    /// The name of a struct that has a field which serde does not show.
    pub(super) hides_a_field: Option<&'static str>,
    /// The paths of the users' types that serde's derive reads field for field.
    derived: HashSet<&'static str>,
    /// The paths of the users' types that have been met, and not yet been seen to be derived.
    not_derived: HashSet<&'static str>,
    /// Whether a user's type has an attribute such as `with` or `skip_serializing_if`. One value then says
    /// nothing of the next, so all are read back.
    is_distrusted: bool,
    /// The kind of each type that has been written.
    kinds: HashMap<TypeId, TypeKind>,
    /// For each type that may be an untagged enum, a function that hashes a value's variant.
    pub(super) variants: Digests,
    /// The address of each written struct's name, with its number of fields.
    written_structs: HashSet<(usize, usize)>,
    /// Each distinct derived struct that has been read.
    read_structs: Vec<ReadStruct>,
    /// A stack of the sizes of the fields read so far, for all the structs that are being read.
    field_sizes: Vec<usize>,
    /// How often a type has called `deserialize_any`, as an untagged enum does.
    any_reads: u64,
}

/// How the check treats a type that is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TypeKind {
    Ordinary,
    /// A struct or an enum of this library's, which may hold a user's.
    Library,
    /// The wrapper that serde's derive passes in place of a field that has `serialize_with`.
    FieldWrapper,
    /// A built-in accumulator, which is not compared. It is known to come back, though a sketch may not
    /// have the same bytes.
    Trusted,
}

/// The survey's counts at the point where the reading of a field or a struct began.
#[derive(Clone, Copy)]
pub(in crate::checkpoint) struct ReadStart {
    fields: usize,
    any_reads: u64,
}

impl TypeSurvey {
    /// Whether serde's derive reads all users' types so far, with no attribute that runs a user's code.
    #[inline]
    pub(super) fn is_all_derived(&self) -> bool {
        self.not_derived.is_empty() && !self.is_distrusted
    }

    pub(super) fn distrust(&mut self) {
        self.is_distrusted = true;
    }

    /// Counts the users' types that serialize this type as not derived, until reading shows otherwise.
    fn note_type(&mut self, type_name: &'static str) {
        if type_names::is_field_wrapper(type_name) {
            self.is_distrusted |= type_names::has_users_type(type_name);
        } else {
            let paths = type_names::serializing_paths(type_name);
            self.not_derived
                .extend(paths.filter(|path| !self.derived.contains(path)));
        }
    }
}

/// While a value is written.
impl TypeSurvey {
    pub(super) fn kind_of<T: ?Sized>(&mut self) -> TypeKind {
        let id = typeid::of::<T>();
        self.kinds
            .get(&id)
            .copied()
            .unwrap_or_else(|| self.classify(id, type_name::<T>()))
    }

    #[cold]
    fn classify(&mut self, id: TypeId, type_name: &'static str) -> TypeKind {
        let kind = if type_names::is_field_wrapper(type_name) {
            TypeKind::FieldWrapper
        } else if type_names::is_built_in_accumulator(type_name.trim_start_matches('&')) {
            TypeKind::Trusted
        } else if type_names::is_librarys(type_name) {
            TypeKind::Library
        } else {
            TypeKind::Ordinary
        };
        self.note_type(type_name);
        self.kinds.insert(id, kind);
        self.is_learning = true;
        kind
    }

    /// Has the digest of a `T` include its variant, which an untagged enum does not write.
    pub(super) fn tell_variants_of<T>(&mut self) {
        if type_names::own_path(type_name::<T>()).is_some() {
            self.variants.add::<T, UntaggedVariant>();
        }
    }

    /// Notes that a struct has been written whole, from fields at these addresses, and looks for a hidden
    /// field.
    pub(super) fn wrote_struct(&mut self, name: &'static str, addresses: &[FieldAddress]) {
        self.is_learning |= self.written_structs.insert((name.as_ptr().addr(), addresses.len()));
        if !self.is_learning {
            return;
        }
        // Two types can share a name. Report a hidden field only if every candidate has room for one.
        let mut read_structs = self
            .read_structs
            .iter()
            .filter(|read| read.is_of(name, addresses))
            .peekable();
        if read_structs.peek().is_some()
            && read_structs.all(|read| read.has_room_for_more(addresses))
        {
            self.hides_a_field = Some(name);
        }
    }
}

/// While a value is read.
impl TypeSurvey {
    pub(in crate::checkpoint) fn start(&self) -> ReadStart {
        ReadStart { fields: self.field_sizes.len(), any_reads: self.any_reads }
    }

    pub(in crate::checkpoint) fn note_any_read(&mut self) {
        self.any_reads += 1;
    }

    /// Notes that a field or an item of type `T` has been read.
    #[cold]
    pub(in crate::checkpoint) fn read_field<T>(&mut self, start: ReadStart) {
        self.field_sizes.truncate(start.fields);
        self.field_sizes.push(size_of::<T>());
        self.note_type(type_name::<T>());
        if self.any_reads > start.any_reads {
            self.tell_variants_of::<T>();
        }
    }

    /// Says whether serde's derive made the visitor `V` for a user's type, and if so notes that type as
    /// derived.
    #[cold]
    pub(in crate::checkpoint) fn note_visitor<'de, V: Visitor<'de>>(&mut self) -> bool {
        self.note_if_derived(type_name::<V>(), type_name::<V::Value>())
    }

    fn note_if_derived(&mut self, visitor: &str, value: &'static str) -> bool {
        let path = type_names::own_path(value).filter(|_| visitor.contains("::__Visitor"));
        let Some(path) = path else { return false };
        self.not_derived.remove(path);
        self.derived.insert(path);
        true
    }

    /// Begins the reading of a struct. `None` unless it is a user's, with a derived `Deserialize`. An enum
    /// with a `tag` and a `content` is read as a struct too, and is told apart by its visitor's `expecting`
    /// text.
    #[cold]
    pub(in crate::checkpoint) fn start_struct<'de, V: Visitor<'de>>(
        &mut self,
        visitor: &V,
    ) -> Option<ReadStart> {
        let expects = fmt::from_fn(|f| visitor.expecting(f)).to_string();
        let is_struct = expects.starts_with("struct ") || expects.starts_with("tuple struct ");
        (is_struct && self.note_visitor::<V>()).then(|| self.start())
    }

    /// Ends the reading that `start_struct` began, and keeps the struct's size and its fields' sizes.
    #[cold]
    pub(in crate::checkpoint) fn read_struct(
        &mut self,
        name: &'static str,
        layout: std::alloc::Layout,
        start: ReadStart,
    ) {
        let read =
            ReadStruct { name, layout, field_sizes: self.field_sizes.split_off(start.fields) };
        if !self.read_structs.contains(&read) {
            self.read_structs.push(read);
        }
    }
}
