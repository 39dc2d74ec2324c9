//! The laws that an aggregate declares, from which a window operator chooses its strategy.

use super::{Aggregate, Merge, Subtract};

type Combine<A> =
    fn(&<A as Aggregate>::Settings, &mut <A as Aggregate>::Acc, &<A as Aggregate>::Acc);

/// How freely partial results can be combined. Each class allows all that the ones before it do.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Records must be added in their order of arrival.
    InOrder,
    /// Records can be added, and accumulators merged, in any order.
    Commutative,
    /// A merge can also be undone, by subtracting.
    Invertible,
}

impl Class {
    /// The weaker of two classes, which is the class of an aggregate that has a field of each.
    pub const fn and(self, other: Self) -> Self {
        if (self as u8) < other as u8 { self } else { other }
    }
}

/// The laws that an [`Aggregate`] obeys, which decide how sliding windows compute it.
///
/// A law that is declared but does not hold gives wrong results.
pub struct Algebra<A: Aggregate> {
    pub(crate) class: Class,
    /// Whether every field is [exact](super::fields::Field::IS_EXACT). A hand-written aggregate never is,
    /// since its functions can overflow or round in a way that depends on which records are added
    /// together.
    pub(crate) is_exact: bool,
    /// Whether `#[aggregate]` generated the aggregate from a struct's fields.
    pub(crate) is_of_fields: bool,
    /// Whether any field is [bulky](super::fields::Field::IS_BULKY).
    pub(crate) has_bulk: bool,
    // An `Algebra` is a constant, so calls through these two pointers compile to direct calls.
    pub(crate) merge: Option<Combine<A>>,
    pub(crate) subtract: Option<Combine<A>>,
}

impl<A: Aggregate> Algebra<A> {
    /// The result may depend on the order of the records, so each record is added to each of its windows.
    pub const IN_ORDER: Self = Self {
        class: Class::InOrder,
        is_exact: false,
        is_of_fields: false,
        has_bulk: false,
        merge: None,
        subtract: None,
    };

    /// Marks an aggregate as generated from a struct's fields. It counts as exact until `at_most` meets a
    /// field that is not.
    #[doc(hidden)]
    pub const fn of_fields(self) -> Self {
        Self { is_exact: true, is_of_fields: true, ..self }
    }

    /// Weakens the laws to what one more field obeys. The argument is that field's `Field::LAWS`.
    #[doc(hidden)]
    pub const fn at_most(self, (class, is_exact, is_bulky): (Class, bool, bool)) -> Self {
        let (is_exact, has_bulk) = (self.is_exact && is_exact, self.has_bulk || is_bulky);
        Self { class: self.class.and(class), is_exact, has_bulk, ..self }
    }
}

impl<A: Merge> Algebra<A> {
    /// Records can be added and merged in any order, up to the rounding of floats. A record is
    /// added to one pane, which all its windows share.
    pub const COMMUTATIVE: Self =
        Self { class: Class::Commutative, merge: Some(A::merge), ..Self::IN_ORDER };
}

impl<A: Subtract> Algebra<A> {
    /// The aggregate is commutative, and subtracting undoes merging exactly, which is not so for floats.
    /// Each key keeps one running total.
    pub const INVERTIBLE: Self =
        Self { class: Class::Invertible, subtract: Some(A::subtract), ..Self::COMMUTATIVE };
}
