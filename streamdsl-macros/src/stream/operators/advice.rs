//! Suggests what to write for a name that is not an operator.

use crate::errors::nearest;

/// Flink's methods that have another name or place here.
const FROM_FLINK: &[(&[&str], &str)] = &[
    (&["uid"], "use `id`"),
    (&["leftOuterJoin"], "use `left_join`"),
    (&["rightOuterJoin"], "use `right_join`"),
    (&["fullOuterJoin"], "use `full_join`"),
    (&["fromChangelogStream"], "use `to_table()`, or `to_table_by(key)` for upserts"),
    (&["coGroup"], "use `connect` on two keyed streams, and then `window`"),
    (&["addSink", "sinkTo"], "use `sink`, or `for_each` for a closure"),
    (&["assignTimestampsAndWatermarks"], "use `event_time(|e| .., ascending())`"),
    (&["timeWindow"], "use `window(tumbling(..))` or `window(sliding(..))`"),
    (&["timeWindowAll"], "use `window_all(tumbling(..))` or `window_all(sliding(..))`"),
    (&["countWindowAll"], "use `key_by(|_| ()).count_window(..)`"),
    (&["sideOutputLateData"], "put `with_late()` after the window's function"),
    (&["getSideOutput"], "`with_late()` and `process_with_side(..)` give the side stream"),
    (&["orderedWait"], "use `map_async(limit, |record| async { .. })`"),
    (&["unorderedWait"], "use `map_async(limit, |record| async { .. }).unordered()`"),
    (&["setParallelism"], "set it for the whole job, with `job.threads(n)`"),
    (&["executeAndCollect"], "use `collect(&mut rows)`, and then `job.run()`"),
];

/// Operators that are one edit away from many other words, such as `read` and `batches`. Those are more likely
/// the user's own methods than misspellings.
const NEAR_OTHER_WORDS: [&str; 12] = [
    "broadcast",
    "cache",
    "close",
    "join",
    "lag",
    "lead",
    "matches",
    "open",
    "over",
    "retry",
    "timeout",
    "to_table",
];

/// What to write for a `word` that is one edit away from an operator, or is Flink's name for one.
pub fn advice(word: &str) -> Option<String> {
    let squash = |word: &str| word.replace('_', "").to_lowercase();
    let is_same = |other: &&str| squash(word) == squash(other);
    if let Some((_, advice)) = FROM_FLINK.iter().find(|(names, _)| names.iter().any(is_same)) {
        return Some((*advice).into());
    }
    let is_misspelling =
        |meant: &&str| word.len() > 3 && strsim::damerau_levenshtein(word, meant) == 1;
    let distinctive = names().filter(|name| !NEAR_OTHER_WORDS.contains(name));
    let meant = names()
        .find(is_same)
        .or(nearest(word, distinctive).filter(is_misspelling))?;
    Some(format!("did you mean `{meant}`?"))
}

fn names() -> impl Iterator<Item = &'static str> {
    super::all().map(|operator| operator.name)
}
