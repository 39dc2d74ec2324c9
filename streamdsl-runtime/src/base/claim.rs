//! How generated code asks for a trait, so that rustc's answer is short.
//!
//! For an unmet bound of a method, rustc quotes the method's signature, generics and all. For the
//! `Self` of a trait's function it quotes nothing. So each trait that a user's type may lack has a
//! function `__check`, which does nothing, and the macros call it before they use the type.

use std::marker::PhantomData;

/// Stands for "`X` implements a trait with the parameters `P`". Which trait is meant depends on whose
/// `__check` is given the claim's `types`.
pub struct Claim<X, P = ()> {
    /// The argument for `__check`. It is a field so that the expression `claim.types` can begin and end at
    /// two different tokens of the user's, and rustc underlines all between them.
    pub types: Types<X, P>,
}

/// Carries the types of a [`Claim`], and no data.
pub type Types<X, P> = PhantomData<fn() -> (X, P)>;

impl<X, P> Claim<X, P> {
    pub(crate) const NEW: Self = Self { types: PhantomData };
}

/// Gives a trait with these parameters its `__check`.
macro_rules! checkable {
    ($($parameter:ty),*) => {
        #[doc(hidden)]
        fn __check(_claim: $crate::base::Types<Self, ($($parameter,)*)>)
        where
            Self: Sized,
        {
        }
    };
}

pub(crate) use checkable;
