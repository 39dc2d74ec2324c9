//! Finds users' types in the text that `std::any::type_name` gives.
//!
//! That text is not stable. A path that is not recognised counts as a user's, so a change in the text can
//! make the read-back check slower, but not blind.

/// The crates whose types come back as they were.
const TRUSTED: [&str; 5] = ["core::", "alloc::", "std::", "streamdsl_runtime::", "serde_bytes::"];

/// The prefixes of the names of Rust's containers that pass each item to the serializer, which thus sees
/// the item's type.
const CONTAINERS: [&str; 7] = [
    "(",
    "[",
    "core::option::",
    "core::marker::",
    "alloc::vec::",
    "alloc::collections::",
    "std::collections::",
];

/// The paths in a type's name, outermost first. Primitive types have none.
fn paths(type_name: &str) -> impl Iterator<Item = &str> {
    type_name
        .split(['<', '>', '(', ')', '[', ']', ',', ';', '&', ' '])
        .filter(|word| word.contains("::"))
}

fn is_users(path: &str) -> bool {
    !TRUSTED.iter().any(|root| path.starts_with(root)) && !is_generated(path)
}

/// Whether the path is that of the struct which `#[aggregate]` generates in the user's crate.
fn is_generated(path: &str) -> bool {
    path.ends_with("::__Accumulator")
}

pub(super) fn users_paths(type_name: &str) -> impl Iterator<Item = &str> {
    // The path of serde's wrapper passes through traits, which are no part of the value.
    let count = if is_field_wrapper(type_name) { 1 } else { usize::MAX };
    paths(type_name).take(count).filter(|path| is_users(path))
}

pub(super) fn has_users_type(type_name: &str) -> bool {
    users_paths(type_name).next().is_some()
}

/// The paths of the users' types whose serde code handles a value of this type itself. The types of its
/// fields and items are left out, since serde shows each of those when it comes to one.
pub(super) fn serializing_paths(type_name: &str) -> impl Iterator<Item = &str> {
    let bare = type_name
        .trim_start_matches('&')
        .trim_start_matches("alloc::boxed::Box<");
    let count = match own_path(bare) {
        Some(_) => 1,
        None if is_librarys(bare) || CONTAINERS.iter().any(|start| bare.starts_with(start)) => 0,
        None if paths(bare).next().is_some_and(is_generated) => 0,
        // An unknown wrapper may serialize as its content without showing that type, as an `Arc` does.
        None => usize::MAX,
    };
    users_paths(bare).take(count)
}

/// Whether the type is this library's. Such types must show serde each thing that they hold, as the
/// `CONTAINERS` do. A `#[serde(transparent)]` wrapper would hide a user's type from the survey.
pub(super) fn is_librarys(type_name: &str) -> bool {
    type_name.trim_start_matches('&').starts_with("streamdsl_runtime::")
}

/// The path of the type itself, if it is a user's struct or enum.
pub(super) fn own_path(type_name: &str) -> Option<&str> {
    paths(type_name)
        .next()
        .filter(|path| type_name.starts_with(path) && is_users(path))
}

fn crate_of(path: &str) -> &str {
    path.split("::").next().unwrap_or(path)
}

/// The crate of the type itself, if it is a user's struct or enum.
pub(super) fn own_crate(type_name: &str) -> Option<&str> {
    own_path(type_name.trim_start_matches('&')).map(crate_of)
}

/// Whether the type is, or wraps, a user's type from another crate than `own`.
pub(super) fn is_of_another_crate(type_name: &str, own: &str) -> bool {
    !is_field_wrapper(type_name)
        && users_paths(type_name)
            .next()
            .is_some_and(|path| crate_of(path) != own)
}

/// Whether serde's derive made the type for a field that has `with`, `serialize_with` or
/// `deserialize_with`.
pub(super) fn is_field_wrapper(type_name: &str) -> bool {
    type_name.contains("::__SerializeWith") || type_name.contains("::__DeserializeWith")
}

/// Whether the type is an accumulator of this library's that holds no user's type.
pub(super) fn is_built_in_accumulator(type_name: &str) -> bool {
    type_name.starts_with("streamdsl_runtime::operators::aggregate::fields::")
        && !has_users_type(type_name)
}

/// Names a type in a message: the type itself if it is a user's, or else the users' types in it.
pub(super) fn for_people(type_name: &str) -> String {
    let mut names = Vec::new();
    let count = if own_crate(type_name).is_some() { 1 } else { usize::MAX };
    for path in users_paths(type_name).take(count) {
        let name = format!("`{}`", path.rsplit("::").next().unwrap_or(path));
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names.join(" or ")
}
