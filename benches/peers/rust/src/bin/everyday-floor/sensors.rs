//! `sensor_iso` and `sensor_json`: one minute's statistics, from either format.

use std::collections::HashMap;

use bench::{calendar, SENSOR_DISORDER, SENSOR_SIZE};
use foldhash::fast::FixedState;

use crate::json::{self, Scanner, Token};
use crate::output::{Formatted, Output};
use crate::text::{array, find, for_each_block, short_text, tenths, word, Times};

#[derive(Clone, Copy, Default)]
struct Reading {
    id: u128,
    time: i64,
    tenths: i32,
}

#[derive(Clone, Copy)]
struct Stats {
    count: i64,
    sum: i64,
    min: i32,
    max: i32,
}

const EMPTY: Stats = Stats { count: 0, sum: 0, min: i32::MAX, max: i32::MIN };

/// The disorder is shorter than a window, so at most two are open: one odd and one even.
#[derive(Default)]
struct Windows {
    sensors: HashMap<u128, [Stats; 2], FixedState>,
    oldest: i64,
}

impl Windows {
    #[inline(never)]
    fn push_all(&mut self, readings: &mut Vec<Reading>, out: &mut Output) {
        for r in readings.drain(..) {
            if r.time - SENSOR_DISORDER >= (self.oldest + 1) * SENSOR_SIZE {
                self.advance((r.time - SENSOR_DISORDER) / SENSOR_SIZE, out);
            }
            let both = match self.sensors.get_mut(&r.id) {
                Some(both) => both,
                None => self.insert(r.id),
            };
            let s = &mut both[(r.time as usize / SENSOR_SIZE as usize) & 1];
            *s = Stats {
                count: s.count + 1,
                sum: s.sum + i64::from(r.tenths),
                min: s.min.min(r.tenths),
                max: s.max.max(r.tenths),
            };
        }
    }

    #[cold]
    #[inline(never)]
    fn insert(&mut self, id: u128) -> &mut [Stats; 2] {
        // A sparse table makes a second probe rare.
        self.sensors.reserve(3 * self.sensors.len());
        self.sensors.entry(id).or_insert([EMPTY; 2])
    }

    #[cold]
    fn advance(&mut self, to: i64, out: &mut Output) {
        for window in (self.oldest..to).take(2) {
            let end = Formatted::<20>::new(&(calendar::format((window + 1) * SENSOR_SIZE) + "Z"));
            let mut rows = Vec::new();
            self.sensors.retain(|&id, both| {
                let stats = std::mem::replace(&mut both[window as usize & 1], EMPTY);
                rows.extend((stats.count > 0).then_some((id, stats)));
                stats.count + both[0].count + both[1].count > 0
            });
            rows.sort_unstable_by_key(|(id, _)| id.swap_bytes());
            for (id, Stats { count, sum, min, max }) in rows {
                out.row(|row| {
                    row.text(id)
                        .formatted(&end)
                        .int(count)
                        .tenths(min.into())
                        .tenths(max.into())
                        .tenths(sum)
                });
            }
        }
        self.oldest = to;
    }

    fn finish(&mut self, out: &mut Output) {
        self.advance(self.oldest + 2, out);
    }
}

pub fn run_csv(path: &str, out: &mut Output) {
    let (mut windows, mut times, mut readings) = (Windows::default(), Times::default(), Vec::new());
    let mut header = "id,at,temperature\n".len();
    for_each_block(path, |bytes, len| {
        let mut at = std::mem::take(&mut header);
        while at < len {
            let line = array::<64>(bytes, at);
            let (id, comma) = short_text(array(line, 0), b',');
            let time = times.millis(array(line, comma + 1));
            readings.push(Reading { id, time, tenths: tenths(word(line, comma + 26)) });
            at += find(array::<48>(line, 0), b'\n').trailing_zeros() as usize + 1;
        }
        windows.push_all(&mut readings, out);
    });
    windows.finish(out);
}

pub fn run_json(path: &str, out: &mut Output) {
    let (mut windows, mut times, mut readings) = (Windows::default(), Times::default(), Vec::new());
    let (mut scanner, mut reading) = (Scanner::default(), Reading::default());
    for_each_block(path, |bytes, len| {
        scanner.scan(bytes, len, |token| match token {
            Token::Field(colon) if json::is_named(bytes, colon, br#""id""#) => {
                reading.id = short_text(array(bytes, colon + 2), b'"').0;
            }
            Token::Field(colon) if json::is_named(bytes, colon, br#""at""#) => {
                reading.time = times.millis(array(bytes, colon + 2));
            }
            Token::Field(colon) if json::is_named(bytes, colon, br#""temperature""#) => {
                reading.tenths = tenths(word(bytes, colon + 1));
            }
            Token::Field(_) => {}
            Token::EndOfObject => readings.push(reading),
        });
        windows.push_all(&mut readings, out);
    });
    windows.finish(out);
}
