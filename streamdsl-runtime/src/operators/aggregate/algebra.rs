use super::{Aggregate, Merge, Subtract};

type Combine<A> =
    fn(&<A as Aggregate>::Settings, &mut <A as Aggregate>::Acc, &<A as Aggregate>::Acc);

/// How freely partial results can be combined. Each class allows all that the ones before it do.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    InOrder,
    Commutative,
    Invertible,
}

impl Class {
    /// The class of an aggregate that is made of two.
    pub const fn and(self, other: Self) -> Self {
        if (self as u8) < other as u8 { self } else { other }
    }
}

/// The laws that an [`Aggregate`] obeys, which decide how sliding windows compute it.
///
/// A law that is declared but does not hold gives wrong results.
pub struct Algebra<A: Aggregate> {
    pub(crate) class: Class,
    /// As [`Field::IS_EXACT`](super::fields::Field::IS_EXACT). A user's own functions never are, since
    /// they can overflow or round in a way that depends on which records are added together.
    pub(crate) is_exact: bool,
    /// Whether `#[aggregate]` has made it of a struct's fields, and whether any of those is bulky.
    pub(crate) is_of_fields: bool,
    pub(crate) has_bulk: bool,
    // These are constants, so calls through them are direct calls.
    pub(crate) merge: Option<Combine<A>>,
    pub(crate) subtract: Option<Combine<A>>,
}

impl<A: Aggregate> Algebra<A> {
    /// The result may depend on the order of the records. Each window adds them itself.
    pub const IN_ORDER: Self = Self {
        class: Class::InOrder,
        is_exact: false,
        is_of_fields: false,
        has_bulk: false,
        merge: None,
        subtract: None,
    };

    /// For an aggregate that is made of fields: it is exact unless one of those is not.
    #[doc(hidden)]
    pub const fn of_fields(self) -> Self {
        Self { is_exact: true, is_of_fields: true, ..self }
    }

    /// Takes in the laws of one field.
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
    /// Commutative, and subtracting undoes merging exactly, which for floats it does not. Each key
    /// keeps one running total.
    pub const INVERTIBLE: Self =
        Self { class: Class::Invertible, subtract: Some(A::subtract), ..Self::COMMUTATIVE };
}
