pub(crate) mod csv;
#[cfg(feature = "json")]
pub(crate) mod json;
mod names;
pub(crate) mod print;
