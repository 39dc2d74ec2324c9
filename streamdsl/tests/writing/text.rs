//! A special character is found at any place in a text of any length.

use streamdsl::io::lines;
use streamdsl::prelude::*;

use crate::support::{Folder, USUAL, says, write};
use crate::writes;

/// Texts of up to 40 characters, with none or one of `odd` at each place.
fn texts(odd: &[char]) -> Vec<(u8, String)> {
    let mut all = Vec::new();
    for len in 0..=40 {
        let plain = String::from_iter(('a'..='z').chain('A'..='Z').take(len));
        for (at, odd) in (0..len).flat_map(|at| odd.iter().map(move |odd| (at, odd))) {
            all.push((1, format!("{}{odd}{}", &plain[..at], &plain[at + 1..])));
        }
        all.push((1, plain));
    }
    all
}

#[test]
fn text_is_quoted_exactly_if_it_needs_to_be() {
    let rows = texts(&[',', ';', '"', '\n', '\r', ' ', '\0', '\u{feff}', '\u{fefe}', 'é']);
    for separator in [',', ';', '\0'] {
        let line = |(_, text): &(u8, String)| {
            let needs_quotes = text.contains([separator, '"', '\n', '\r'])
                || text.starts_with([' ', '\0', '\u{feff}'])
                || text.ends_with(' ');
            match needs_quotes {
                true => format!("1{separator}\"{}\"", text.replace('"', "\"\"")),
                false => format!("1{separator}{text}"),
            }
        };
        writes(&rows, |path| csv(path).separator(separator), line);
    }
}

#[test]
fn lines_keep_all_text_but_refuse_a_line_end() {
    writes(&texts(&['\t', '\x7f', 'é']), |path| lines(path), |(_, text)| format!("(1,{text})"));
    let folder = Folder::new();
    for row in texts(&['\n', '\r'])
        .into_iter()
        .filter(|row| row.1.contains(['\n', '\r']))
        .step_by(23)
    {
        says(write(&[row], lines(folder.path("out")), USUAL).unwrap_err(), &["holds a newline"]);
    }
}

#[test]
fn only_the_outermost_fields_in_a_row_or_a_list_have_parentheses() {
    let inner = vec![(4, (5, vec![vec![(6, 7)], vec![]]), 8)];
    let row = (1, (2, (3, inner), 9), 10);
    writes(&[row], |path| lines(path), |_| "(1,2,3,[(4,5,[[(6,7)],[]],8)],9,10)".into());
}
