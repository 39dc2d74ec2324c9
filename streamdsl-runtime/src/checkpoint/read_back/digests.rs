//! Looks at a value in ways that serde has no call for: which variant it is, and how it prints.
//!
//! A serializer is lent values of a type that it knows nothing about, not even that it is sized. So
//! the function that looks is made where more is known, and is found again by the type's id.

use std::any::{TypeId, type_name};
use std::fmt::{self, Debug, Write};
use std::hash::BuildHasher;
use std::marker::PhantomData;
use std::sync::{LazyLock, PoisonError, RwLock};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::type_names;

/// One way to make a number of a `T`.
pub(super) trait Digest<T> {
    fn of(value: &T) -> u64;
}

/// Each function takes the address of a value of the type under whose id it is filed.
#[derive(Default)]
pub(super) struct Digests(HashMap<TypeId, unsafe fn(*const ()) -> u64>);

#[expect(unsafe_code)]
impl Digests {
    /// A list lends its items to serde by reference, and an operator's borrowed state adds one more.
    pub(super) fn add<T, D: Digest<T>>(&mut self) {
        // SAFETY: `of` passes the address of a live value of the type that has this id.
        self.0
            .insert(typeid::of::<T>(), |at| D::of(unsafe { &*at.cast::<T>() }));
        // SAFETY: as above.
        self.0
            .insert(typeid::of::<&T>(), |at| D::of(unsafe { *at.cast::<&T>() }));
        // SAFETY: as above.
        self.0
            .insert(typeid::of::<&&T>(), |at| D::of(unsafe { **at.cast::<&&T>() }));
    }

    /// 0 for a type that has not been added.
    pub(super) fn of<T: ?Sized>(&self, value: &T) -> u64 {
        let Some(digest) = self.0.get(&typeid::of::<T>()) else { return 0 };
        // SAFETY: it was made for a type with `T`'s id, which is `T` but for lifetimes. Those are never
        // short where it matters: `Variant` reads only a discriminant, and `Printed` is made for the
        // types of records and states, whose values are `'static`.
        unsafe { digest(std::ptr::from_ref(value).cast()) }
    }
}

/// Tells apart the variants of an untagged enum.
pub(super) enum Variant {}

impl<T> Digest<T> for Variant {
    fn of(value: &T) -> u64 {
        FixedState::default().hash_one(std::mem::discriminant(value))
    }
}

/// A hash of a value's `Debug` text, which has its skipped fields and all of its digits. It is a sum
/// over the pieces of that text, so the order of a `HashMap` does not matter.
struct Printed(u64);

impl Write for Printed {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        self.0 = self.0.wrapping_add(FixedState::default().hash_one(piece));
        Ok(())
    }
}

impl<T: Debug + 'static> Digest<T> for Printed {
    fn of(value: &T) -> u64 {
        let mut printed = Self(0);
        write!(printed, "{value:?}").map_or(0, |()| printed.0)
    }
}

/// The types that the macros have found to be `Debug`. That is true of a type in every job.
static PRINTABLE: LazyLock<RwLock<Digests>> = LazyLock::new(RwLock::default);

pub(super) fn printed<T: ?Sized>(value: &T) -> u64 {
    PRINTABLE.read().unwrap_or_else(PoisonError::into_inner).of(value)
}

/// A type that may be kept as state. Its own `register` is found only if the type is `Debug`, and
/// that of [`NotDebug`] otherwise.
pub struct StateType<T>(PhantomData<fn(T)>);

impl<T> Default for StateType<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: Debug + 'static> StateType<T> {
    /// Has copies of this type compared by their `Debug` text too.
    pub fn register(self) {
        if type_names::has_users_type(type_name::<T>()) {
            PRINTABLE
                .write()
                .unwrap_or_else(PoisonError::into_inner)
                .add::<T, Printed>();
        }
    }
}

/// For the other types.
pub trait NotDebug: Sized {
    /// Does nothing.
    fn register(self) {}
}

impl<T> NotDebug for StateType<T> {}
