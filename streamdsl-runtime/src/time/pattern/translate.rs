//! Finds the `%` form of a pattern such as `yyyy-MM-dd HH:mm:ss`, for the message that refuses it.

/// Whether a word of literal text is one of the codes of Java, SQL or a spreadsheet.
pub(super) fn is_letter_code(word: &str) -> bool {
    const CODES: [&str; 11] =
        ["yyyy", "YYYY", "yy", "MMM", "MM", "dd", "DD", "HH", "hh", "mm", "ss"];
    let mut rest = word.strip_prefix('T').unwrap_or(word).trim_end_matches('Z');
    let length = rest.len();
    while let Some(shorter) = CODES.iter().find_map(|code| rest.strip_prefix(code)) {
        rest = shorter;
    }
    length > 0 && (rest.is_empty() || rest.starts_with("SSS"))
}

/// The pattern in `%` form. `None` if it has no letter code, or has letters that are neither codes nor
/// quoted.
pub(super) fn from_letters(pattern: &str) -> Option<String> {
    let (mut out, mut rest) = (String::new(), pattern);
    let (mut has_code, mut follows_hour) = (false, false);
    while let Some(first) = rest.chars().next() {
        if let Some((quoted, after)) = rest.strip_prefix('\'').and_then(|r| r.split_once('\'')) {
            out += quoted;
            rest = after;
        } else if first == '%' {
            let letter = rest.find(|c: char| c.is_ascii_alphabetic())?;
            follows_hour = rest[letter..].starts_with(['H', 'I']);
            out += &rest[..=letter];
            rest = &rest[letter + 1..];
        } else if first.is_ascii_alphabetic() && first != 'T' {
            let after = rest.trim_start_matches(first);
            out += directive(&rest[..rest.len() - after.len()], follows_hour, pattern)?;
            (has_code, follows_hour) = (true, matches!(first, 'H' | 'h'));
            rest = after;
        } else {
            out.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    has_code.then_some(out)
}

/// The directive for one letter code. The notations disagree on `mm` and `MM`, so either is the minute
/// after an hour, and otherwise the month.
fn directive(code: &str, follows_hour: bool, pattern: &str) -> Option<&'static str> {
    Some(match code {
        "yyyy" | "YYYY" | "uuuu" => "%Y",
        "yy" | "YY" => "%y",
        "MMMM" => "%B",
        "MMM" => "%b",
        "MM" | "mm" if follows_hour => "%M",
        "MM" | "mm" => "%m",
        "M" => "%-m",
        "dd" | "DD" => "%d",
        "d" => "%-d",
        "EEEE" => "%A",
        "EEE" => "%a",
        "hh" if pattern.contains('a') => "%I",
        "h" if pattern.contains('a') => "%-I",
        "HH" | "hh" => "%H",
        "H" | "h" => "%-H",
        "a" => "%p",
        "ss" | "SS" => "%S",
        "SSS" => "%3f",
        "SSSSSS" => "%6f",
        "SSSSSSSSS" => "%9f",
        "Z" | "XX" => "%z",
        "XXX" => "%:z",
        "VV" => "%Q",
        _ => return None,
    })
}
