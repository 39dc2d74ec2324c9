//! `Span` and `Timestamp`.

use streamdsl::time::{Span, Timestamp};

#[test]
fn spans_parse_in_each_unit() {
    let spellings =
        [("0ms", 0), ("2s", 2000), ("5 min", 300_000), ("-8h", -28_800_000), ("1d", 86_400_000)];
    for (text, millis) in spellings {
        assert_eq!(text.parse(), Ok(Span::from_millis(millis)));
    }
}

#[test]
fn a_span_may_have_a_fraction() {
    let spellings = [
        ("1.5h", 5_400_000),
        ("0.25d", 21_600_000),
        ("-0.5 min", -30_000),
        ("-0.001s", -1),
        ("2.0ms", 2),
        ("9223372036854775.807s", i64::MAX),
    ];
    for (text, millis) in spellings {
        assert_eq!(text.parse(), Ok(Span::from_millis(millis)), "{text}");
    }
}

#[test]
fn any_whole_count_that_fits_is_exact() {
    let mut rng = fastrand::Rng::with_seed(1);
    let units = [("ms", 1), ("s", 1000), ("min", 60_000), ("h", 3_600_000), ("d", 86_400_000)];
    for (unit, millis) in units.repeat(1000) {
        let count = rng.i64(..) >> rng.u32(..64);
        let expected = count.checked_mul(millis).map(Span::from_millis);
        for text in [format!("{count}{unit}"), format!("{count:+030}\u{a0}{unit}")] {
            assert_eq!(text.parse().ok(), expected, "{text}");
        }
    }
}

#[test]
fn a_bad_span_is_refused_with_the_reason() {
    let refusals = [
        ("one of the units", &["", "10", "5m", "1S", "3µs", "1s "][..]),
        ("one number", &["s", "1h30min", "--1s", " 1s", "1,500s", "1.s", "1e3s", "1:30:00s"]),
        ("a whole number of milliseconds", &["1.5ms", "0.0001s", "-0.000000001d"]),
        ("too long", &["106751991168d", "-9223372036854776s", "9223372036854775807d"]),
    ];
    for (reason, texts) in refusals {
        for text in texts {
            let message = text.parse::<Span>().unwrap_err().to_string();
            assert!(message.contains(reason) && message.contains(text), "{message}");
        }
    }
}

#[test]
fn a_span_reads_back_from_its_display() {
    assert_eq!(Span::from_mins(120).to_string(), "2h");
    for millis in [0, 1, -1, 1500, 90_000, -86_400_000, i64::MIN, i64::MAX] {
        let span = Span::from_millis(millis);
        assert_eq!(span.to_string().parse(), Ok(span));
    }
}

#[test]
fn arithmetic_saturates() {
    let [least, one, most] = [i64::MIN, 1, i64::MAX].map(Span::from_millis);
    assert_eq!([most + one, one - least, most * 2, -least, Span::from_days(i64::MAX)], [most; 5]);
    let (first, last) = (Timestamp::MIN, Timestamp::MAX);
    assert_eq!([last + one, last - least, Timestamp::from_secs(i64::MAX)], [last; 3]);
    assert_eq!([first - one, first + least, Timestamp::from_secs(i64::MIN)], [first; 3]);
    assert_eq!([last - first, first - last], [most, least]);
}

#[test]
fn timestamps_round_down_and_always_display() {
    assert_eq!(Timestamp::from_millis(-1).as_secs(), -1);
    assert_eq!(Timestamp::from_secs(86_400).to_string(), "1970-01-02T00:00:00Z");
    assert_eq!(Timestamp::MAX.to_string(), "9223372036854775807 ms");
}
