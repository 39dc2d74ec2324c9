//! Looks at a value in ways that serde has no call for: which variant it is, and how it prints.
//!
//! A serializer is lent values of a type that it knows nothing about, not even that it is sized. So
//! the function that looks is made where more is known, and is found again by the type's id.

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

/// Each function takes the address of a value of the type under whose id it is filed.
#[derive(Default)]
pub(super) struct Digests<Out = u64>(HashMap<TypeId, unsafe fn(*const ()) -> Out>);

#[expect(unsafe_code)]
impl<Out> Digests<Out> {
    /// A list lends its items to serde by reference, and an operator's borrowed state adds one more.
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

    /// `None` for a type that has not been added.
    pub(super) fn of<T: ?Sized>(&self, value: &T) -> Option<Out> {
        let digest = self.0.get(&typeid::of::<T>())?;
        // SAFETY: it was made for a type with `T`'s id, which is `T` but for lifetimes. Those are never
        // short where it matters: `UntaggedVariant` reads only a discriminant, and `Printed` is made for the
        // types of records and states, whose values are `'static`.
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

/// The types that the macros have found to be `Debug`. That is true of a type in every job.
static PRINTABLE: LazyLock<RwLock<Digests<Printed>>> = LazyLock::new(RwLock::default);

pub(super) fn printed<T: ?Sized>(value: &T) -> Option<Printed> {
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
