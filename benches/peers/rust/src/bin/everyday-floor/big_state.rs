//! `big_state`: a plain loop over the standard hash map, all in memory.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use crate::output::Output;
use crate::text::{array, digits, for_each_block, word};

#[derive(Default)]
struct Totals {
    count: i64,
    sum: i64,
    last: i64,
}

pub fn run(path: &str, out: &mut Output) {
    let mut accounts = HashMap::<[u8; 16], Totals, FixedState>::default();
    let mut payments = Vec::new();
    for_each_block(path, |bytes, len| {
        let mut at = 0;
        while at < len {
            let line = array::<64>(bytes, at);
            let (amount, width) = digits(word(line, 17));
            // Milliseconds have 13 digits.
            let millis =
                digits(word(line, 18 + width)).0 * 100_000 + digits(word(line, 26 + width)).0;
            payments.push((*array(line, 0), amount, millis));
            at += 32 + width;
        }
        for (account, amount, millis) in payments.drain(..) {
            let totals = accounts.entry(account).or_default();
            *totals = Totals { count: totals.count + 1, sum: totals.sum + amount, last: millis };
            if totals.count == 3 {
                out.row(|row| {
                    row.text(u128::from_le_bytes(account))
                        .int(totals.count)
                        .int(totals.sum)
                        .int(totals.last)
                });
            }
        }
    });
}
