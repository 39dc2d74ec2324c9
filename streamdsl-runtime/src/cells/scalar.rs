//! Turns values of the commonest types into cells without a call of `serialize`.
//!
//! The compiler does not inline `i64::serialize` once that function holds the code to write an integer. The
//! row's writer would then live in memory and not in registers, and be loaded and stored again for each
//! cell.

use std::any::TypeId;
use std::ptr;

use super::Cell;
use crate::base::Text;
use crate::time::Timestamp;

/// A value that is one cell. A timestamp is kept apart, since each sink spells it in its own format.
pub(super) enum Scalar<'v> {
    Cell(Cell<'v>),
    Time(Timestamp),
}

impl<'v> Scalar<'v> {
    /// What `value` would serialize as, if its type is listed here or is an `Option` of such a type.
    /// An optimized build settles the tests as it compiles.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[expect(unsafe_code, reason = "`Any` cannot downcast a type that may borrow")]
    pub(super) fn of<T: ?Sized>(value: &'v T) -> Option<Self> {
        let (id, value) = (typeid::of::<T>(), ptr::from_ref(value).cast::<()>());
        macro_rules! take {
            ($($known:ty: |$it:ident| $scalar:expr;)*) => {$(
                if id == const { TypeId::of::<$known>() } {
                    // SAFETY: `T` is this type but for lifetimes, and those outlive `'v`.
                    let $it: &'v $known = unsafe { &*value.cast() };
                    return Some($scalar);
                }
                if id == const { TypeId::of::<Option<$known>>() } {
                    // SAFETY: as above.
                    let option: &'v Option<$known> = unsafe { &*value.cast() };
                    return Some(match option {
                        Some($it) => $scalar,
                        None => Self::Cell(Cell::Null),
                    });
                }
            )*};
        }
        take! {
            i64: |number| Self::Cell(Cell::Signed(*number));
            i32: |number| Self::Cell(Cell::Signed((*number).into()));
            u64: |number| Self::Cell(Cell::Unsigned(*number));
            u32: |number| Self::Cell(Cell::Unsigned((*number).into()));
            u16: |number| Self::Cell(Cell::Unsigned((*number).into()));
            u8: |number| Self::Cell(Cell::Unsigned((*number).into()));
            usize: |number| Self::Cell(Cell::Unsigned(*number as u64));
            f64: |number| Self::Cell(Cell::F64(*number));
            f32: |number| Self::Cell(Cell::F32(*number));
            bool: |truth| Self::Cell(Cell::Bool(*truth));
            String: |text| Self::Cell(Cell::Text(text));
            Text: |text| Self::Cell(Cell::Text(text));
            &str: |text| Self::Cell(Cell::Text(text));
            Timestamp: |time| Self::Time(*time);
        }
        None
    }
}
