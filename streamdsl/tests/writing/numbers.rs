//! Integers are written as by `{}`, and floats as by `{:?}`.

use std::fmt::Debug;

use fastrand::Rng;
use streamdsl::io::lines;
use streamdsl::prelude::*;

use crate::writes;

/// Each length of number, at both of its ends and in between. Some come twice in a row.
fn magnitudes() -> Vec<u64> {
    let mut rng = Rng::with_seed(1);
    let powers = (0..20).map(|n| 10u64.pow(n)).chain((0..64).map(|n| 1 << n));
    let mut all = Vec::from_iter(powers.flat_map(|power| [power - 1, power, power, power + 1]));
    all.extend((0..10_000).chain([u64::MAX]));
    all.extend((0..10_000).map(|_| rng.u64(..) >> rng.u32(..64)));
    all
}

#[test]
fn integers_of_every_length() {
    let row = |n: u64| (n, n as i64, (n as i64).wrapping_neg(), n as i32, n as u16, n as i8);
    let rows = Vec::from_iter(magnitudes().into_iter().map(row));
    let shown = |row: &_| format!("{row:?}").replace(' ', "");
    writes(&rows, |path| lines(path), shown);
    writes(&rows, |path| csv(path), |row| shown(row).replace(['(', ')'], ""));
}

#[test]
fn long_integers_that_repeat_keep_to_their_columns() {
    let mut rng = Rng::with_seed(2);
    let values =
        [7, 100_000_000, 1_511_539_200_000, 1_511_539_500_000, -1_511_539_200_000, i64::MAX];
    let row = |_| [(); 20].map(|()| values[rng.usize(..values.len())]);
    let rows = Vec::from_iter((0..500).map(row));
    writes(&rows, |path| csv(path), |row| row.map(|value| value.to_string()).join(","));
}

#[test]
fn a_value_is_the_same_cell_in_an_option_a_box_or_a_newtype() {
    #[derive(Clone, Debug, Serialize)]
    struct Wrapped<T>(T);

    fn check<T: Clone + Debug + Send + Serialize + 'static>(value: T, cell: &str) {
        let v = || value.clone();
        let row = (v(), Some(v()), None::<T>, Box::new(v()), Wrapped(Some(v())));
        writes(&[row], |path| csv(path), |_| format!("{cell},{cell},,{cell},{cell}"));
    }
    check(i64::MIN, "-9223372036854775808");
    check(i32::MIN, "-2147483648");
    check(u64::MAX, "18446744073709551615");
    check(u32::MAX, "4294967295");
    check(u16::MAX, "65535");
    check(u8::MAX, "255");
    check(70_000usize, "70000");
    check(0.1f64, "0.1");
    check(0.1f32, "0.1");
    check(true, "true");
    check(false, "false");
    check(String::from("a,b"), "\"a,b\"");
    check(Text::from("text"), "text");
    check("str", "str");
    check(Timestamp::from_millis(1500), "1970-01-01T00:00:01.5Z");
}

fn floats() -> Vec<f64> {
    let mut rng = Rng::with_seed(3);
    let mut all = vec![0.0, f64::NAN, f64::INFINITY, f64::MAX, f64::MIN_POSITIVE, 5e-324];
    let tens = (-323..309).map(|n| format!("1e{n}").parse::<f64>().unwrap());
    let twos = (1..2047).map(|exponent| f64::from_bits(exponent << 52));
    all.extend(
        tens.chain(twos)
            .flat_map(|power| [power.next_down(), power, power.next_up()]),
    );
    for _ in 0..5000 {
        let whole = (rng.u64(..) >> rng.u32(11..64)) as f64;
        let decimal = whole / 10f64.powi(rng.i32(0..8));
        // With few binary places, a float can lie halfway between its two shortest decimals.
        let binary = whole / 2f64.powi(rng.i32(0..30));
        all.extend([decimal, decimal.next_up(), binary, f64::from_bits(rng.u64(..))]);
    }
    Vec::from_iter(all.into_iter().map(|size| if rng.bool() { size } else { -size }))
}

#[test]
fn floats_have_the_fewest_digits_that_read_back() {
    let mut rng = Rng::with_seed(4);
    let row = |value: f64| (value, value as f32, f32::from_bits(rng.u32(..)));
    let rows = Vec::from_iter(floats().into_iter().chain([-0.0, 0.0]).map(row));
    writes(&rows, |path| csv(path), |(a, b, c)| format!("{a:?},{b:?},{c:?}"));
}

#[test]
fn a_decimal_comma_is_quoted_only_beside_commas() {
    let rows = Vec::from_iter(floats().into_iter().step_by(20));
    let bare = |value: &f64| format!("{value:?}").replace('.', ",");
    writes(&rows, |path| csv(path).separator(';').decimal_comma(), bare);
    let quoted = |value: &f64| match bare(value) {
        text if text.contains(',') => format!("\"{text}\""),
        text => text,
    };
    writes(&rows, |path| csv(path).decimal_comma(), quoted);
}
