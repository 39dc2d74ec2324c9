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

/// The words of `name`, joined in each of the ways of `#[serde(rename_all)]`.
pub(crate) fn spellings(name: &str) -> Vec<String> {
    let (mut words, mut before) = (Vec::<String>::new(), ' ');
    for c in name.chars() {
        if c.is_alphanumeric() {
            if !before.is_alphanumeric() || (c.is_uppercase() && !before.is_uppercase()) {
                words.push(String::new());
            }
            words.last_mut().expect("a word was begun").extend(c.to_lowercase());
        }
        before = c;
    }
    let capitalized = |word: &String| {
        let mut letters = word.chars();
        String::from_iter(letters.next().into_iter().flat_map(char::to_uppercase).chain(letters))
    };
    let Some((first, later)) = words.split_first() else { return Vec::new() };
    let later = String::from_iter(later.iter().map(capitalized));
    let mut spellings = vec![first.clone() + &later, capitalized(first) + &later];
    for joined in ["_", "-", ""].map(|joiner| words.join(joiner)) {
        spellings.extend([joined.to_uppercase(), joined]);
    }
    spellings.sort();
    spellings.dedup();
    spellings
}

fn is_no_joiner(c: char) -> bool {
    !matches!(c, ' ' | '_' | '-')
}

fn letters(name: &str, counts: fn(char) -> bool) -> impl Iterator<Item = char> {
    name.chars().filter(move |&c| counts(c)).flat_map(char::to_lowercase)
}
