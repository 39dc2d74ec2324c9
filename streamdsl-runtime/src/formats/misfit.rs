//! Why a value cannot be read or written, and in which field.

use std::fmt::{self, Display};

use serde::{de, ser};

/// A path that is longer than this is shown by its ends. Only a type that contains itself has one.
const LONGEST_PATH: usize = 12;

pub(super) type Result<T, E = Misfit> = std::result::Result<T, E>;

/// It is boxed, so that a result fits in two registers.
#[derive(Debug)]
pub(super) struct Misfit(Box<Details>);

#[derive(Debug)]
struct Details {
    why: String,
    /// The steps to the value, such as `.price` and `[2]`, from the innermost.
    path: Vec<String>,
}

impl Misfit {
    #[cold]
    pub(super) fn new(why: impl Display) -> Self {
        Self(Box::new(Details { why: why.to_string(), path: Vec::new() }))
    }

    #[cold]
    pub(super) fn in_field(mut self, name: &str) -> Self {
        self.0.path.push(format!(".{name}"));
        self
    }

    /// `index` is an array's index or a map's key.
    #[cold]
    pub(super) fn in_item(mut self, index: impl Display) -> Self {
        self.0.path.push(format!("[{index}]"));
        self
    }
}

impl Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut steps = Vec::from_iter(self.0.path.iter().rev().map(String::as_str));
        if steps.len() > LONGEST_PATH {
            steps.splice(LONGEST_PATH / 2..steps.len() - LONGEST_PATH / 2, [".."]);
        }
        if !steps.is_empty() {
            write!(f, "field `{}`: ", steps.concat().trim_start_matches('.'))?;
        }
        f.write_str(&self.0.why)
    }
}

impl From<Misfit> for String {
    #[cold]
    fn from(misfit: Misfit) -> Self {
        misfit.to_string()
    }
}

impl std::error::Error for Misfit {}

impl ser::Error for Misfit {
    fn custom<T: Display>(why: T) -> Self {
        Self::new(why)
    }
}

impl de::Error for Misfit {
    fn custom<T: Display>(why: T) -> Self {
        Self::new(why)
    }

    fn invalid_type(found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::new(match found {
            de::Unexpected::Unit => {
                format!("expected {expected}, found null; a field that can be null is an `Option`")
            }
            de::Unexpected::Str(text) => {
                format!("expected {expected}, found the string {}", crate::base::excerpt(text))
            }
            _ => format!("expected {expected}, found {found}"),
        })
    }

    fn missing_field(name: &'static str) -> Self {
        Self::new("there is no such field; make it an `Option`, or add `#[serde(default)]`")
            .in_field(name)
    }
}
