//! Looks at a value in ways that serde has no call for: which variant it is, and how it prints.
//!
//! A serializer is given values of a type that it knows nothing about, not even that it is sized. So a
//! function that looks at the value is registered where the type's bounds are known, and the serializer
//! finds that function by the type's id.

use std::any::{TypeId, type_name};
use std::fmt::Debug;
use std::hash::BuildHasher;
use std::marker::PhantomData;
use std::sync::{LazyLock, PoisonError, RwLock};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::printed::Printed;
use super::type_names;

/// One way to sum up a `T` as an `Out`.
pub(super) trait Digest<T, Out = u64> {
    fn of(value: &T) -> Out;
}

/// Functions that digest a value, by the id of its type. Each takes the address of a value of that type.
#[derive(Default)]
pub(super) struct Digests<Out = u64>(HashMap<TypeId, unsafe fn(*const ()) -> Out>);

#[expect(unsafe_code)]
impl<Out> Digests<Out> {
    /// Registers `D` for `T`, `&T` and `&&T`. A list passes its items to serde by reference, and an
    /// operator's borrowed state adds a second reference.
    pub(super) fn add<T, D: Digest<T, Out>>(&mut self) {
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

    /// The digest of `value`. `None` if its type has not been added.
    pub(super) fn of<T: ?Sized>(&self, value: &T) -> Option<Out> {
        let digest = self.0.get(&typeid::of::<T>())?;
        // SAFETY: the function was made for a type with `T`'s id, which is `T` but for lifetimes. Those are
        // never short where it matters: `UntaggedVariant` reads only a discriminant, and `Printed` is made
        // for the types of records and states, whose values are `'static`.
        Some(unsafe { digest(std::ptr::from_ref(value).cast()) })
    }
}

/// Tells apart the variants of an untagged enum.
pub(super) enum UntaggedVariant {}

impl<T> Digest<T> for UntaggedVariant {
    fn of(value: &T) -> u64 {
        FixedState::default().hash_one(std::mem::discriminant(value))
    }
}

impl<T: Debug + 'static> Digest<T, Self> for Printed {
    fn of(value: &T) -> Self {
        Self::new(value)
    }
}

/// The types that the macros have found to be `Debug`. All jobs share the table, since a type is `Debug` in
/// all of them or in none.
static PRINTABLE: LazyLock<RwLock<Digests<Printed>>> = LazyLock::new(RwLock::default);

/// The hashes of the value's `Debug` text, if its type has been registered.
pub(super) fn printed<T: ?Sized>(value: &T) -> Option<Printed> {
    PRINTABLE.read().unwrap_or_else(PoisonError::into_inner).of(value)
}

/// Lets generated code register a type that may be kept as state, whether or not the type is `Debug`. A
/// call of `register` resolves to this struct's own method if it is, and to that of [`NotDebug`] otherwise.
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

/// Gives [`StateType`] a `register` for the types that are not `Debug`.
pub trait NotDebug: Sized {
    /// Does nothing.
    fn register(self) {}
}

impl<T> NotDebug for StateType<T> {}
