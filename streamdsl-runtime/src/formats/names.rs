//! Matches the names in an input, such as a header's columns, with the fields of a row type.

/// Whether these differ at most in letter case and in how their words are joined, as `speed_kmh`,
/// `Speed Kmh` and `speedKmh` do.
pub(crate) fn are_alike(a: &str, b: &str) -> bool {
    letters(a, is_no_joiner).eq(letters(b, is_no_joiner))
}

/// Whether these differ at most in letter case and punctuation, as `pm2.5` and `pm25` do. That is
/// too loose for a match, since `pm1.0` is not `pm10`, but it shows a likely mistake.
pub(crate) fn are_close(a: &str, b: &str) -> bool {
    a.contains(char::is_alphanumeric)
        && letters(a, char::is_alphanumeric).eq(letters(b, char::is_alphanumeric))
}

/// The one of `fields` that the input's name `written` stands for.
///
/// A name that is spelled exactly as a field wins, so `is_written` says whether the input has a
/// given name too. With both `Amount` and `amount` in the input, `Amount` stands for no field.
pub(crate) fn field_for<'f>(
    written: &str,
    fields: &[&'f str],
    is_written: impl Fn(&str) -> bool,
) -> Option<&'f str> {
    let mut fields = fields.iter().copied();
    let exact = fields.clone().find(|&field| field == written);
    exact.or_else(|| fields.find(|field| are_alike(field, written) && !is_written(field)))
}

fn is_no_joiner(c: char) -> bool {
    !matches!(c, ' ' | '_' | '-')
}

fn letters(name: &str, counts: fn(char) -> bool) -> impl Iterator<Item = char> {
    name.chars().filter(move |&c| counts(c)).flat_map(char::to_lowercase)
}
