//! Names the attribute that keeps an `#[aggregate]` struct from retracting.
//!
//! A trait's error message is fixed, so each such attribute has two traits. `#[aggregate]` implements the first,
//! such as `HasFirst`, for a struct with that attribute. On an updating table, `stream!` calls the claim's method
//! of that name, which gives a claim about the struct if it has the attribute, and otherwise one about `()`. Only
//! `()` implements the second trait, which carries the message.

use super::gate::Refused;
use crate::base::{Claim, checkable};

macro_rules! attributes {
    ($($has:ident, $lacks:ident: $message:literal, $note:literal;)*) => {$(
        /// Marks an `#[aggregate]` struct that has a field with this attribute.
        pub trait $has {}

        /// Holds only for `()`.
        #[diagnostic::on_unimplemented(
            message = $message,
            label = "its input is an updating table, whose rows can be taken back",
            note = $note
        )]
        pub trait $lacks {
            checkable!();
        }

        #[diagnostic::do_not_recommend]
        impl $lacks for () {}

        #[expect(non_snake_case)]
        impl<A: $has> Claim<A> {
            /// The same claim, since `A` has the attribute.
            pub fn $has(&self) -> Self {
                Self::NEW
            }
        }

        #[expect(non_snake_case)]
        impl<X: $lacks> Claim<X> {
            /// Returns its argument, since the claim holds.
            pub fn $lacks<S>(&self, passed: S) -> S {
                passed
            }
        }

        #[expect(non_snake_case)]
        impl Refused {
            pub fn $has(&self) -> Claim<()> {
                Claim::NEW
            }

            pub fn $lacks<S, Unknown>(&self, _stopped: S) -> Unknown {
                unreachable!("a refused chain does not compile")
            }
        }
    )*};
}

attributes! {
    HasFirst, WithoutFirst:
        "`{Self}` has a `#[first]` field, which cannot retract",
        "a table's rows have no order; say what comes first, as in `#[min(|row| (row.time, row.price))]`";
    HasLast, WithoutLast:
        "`{Self}` has a `#[last]` field, which cannot retract",
        "a table's rows have no order; say what comes last, as in `#[max(|row| (row.time, row.price))]`";
    HasMinBy, WithoutMinBy:
        "`{Self}` has a `#[min_by]` field, which cannot retract",
        "take the least of a pair, as in `#[min(|row| (row.price, row.id))]`, or use a `#[table_aggregate]` with `bottom = 1`";
    HasMaxBy, WithoutMaxBy:
        "`{Self}` has a `#[max_by]` field, which cannot retract",
        "take the greatest of a pair, as in `#[max(|row| (row.price, row.id))]`, or use a `#[table_aggregate]` with `top = 1`";
    HasApproxCountDistinct, WithoutApproxCountDistinct:
        "`{Self}` has an `#[approx_count_distinct]` field, which cannot retract",
        "use `#[count_distinct]`, which stores each value";
}
