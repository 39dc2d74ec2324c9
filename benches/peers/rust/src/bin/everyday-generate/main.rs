//! `everyday-generate WORKLOAD ROWS SEED` writes an everyday workload's input to standard output.
//! All but `big_state` and `revenue` rewrite the output of `generate`, which comes on standard input.

mod shop;

use std::io::{self, BufRead, BufWriter, Write};

const START_MILLIS: u64 = 1_511_539_200_000;

/// SplitMix64's finalizer. No two inputs give the same output.
fn scramble(z: u64) -> u64 {
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}

struct Random(u64);

impl Random {
    /// Uniform in `0..n`.
    fn below(&mut self, n: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        ((u128::from(scramble(self.0)) * u128::from(n)) >> 64) as u64
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len() as u64) as usize]
    }
}

/// Moves one record in 200 back in time by 1 to 120 seconds.
fn late(input: impl BufRead, random: &mut Random, out: &mut impl Write) -> io::Result<()> {
    for line in input.lines() {
        let line = line?;
        let (rest, seconds) = line.rsplit_once(',').expect("a behaviour row");
        let behind = if random.below(200) == 0 { 1 + random.below(120) } else { 0 };
        writeln!(out, "{rest},{}", seconds.parse::<u64>().expect("seconds") - behind)?;
    }
    Ok(())
}

/// A sensor row's id, time in RFC 3339, and temperature.
fn reading(line: &str) -> (&str, String, &str) {
    let [id, millis, temperature] = line.split(',').collect::<Vec<_>>()[..] else {
        panic!("not a reading: {line}")
    };
    let millis = millis.parse().expect("milliseconds");
    (id, format!("{}.{:03}Z", bench::calendar::format(millis), millis % 1000), temperature)
}

fn iso(input: impl BufRead, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "id,at,temperature")?;
    for line in input.lines() {
        let line = line?;
        let (id, at, temperature) = reading(&line);
        writeln!(out, "{id},{at},{temperature}")?;
    }
    Ok(())
}

/// The nested object has an `id` of its own, and one note in 20 has escapes. Some look like structure.
fn json(input: impl BufRead, random: &mut Random, out: &mut impl Write) -> io::Result<()> {
    const PLAIN: [&str; 4] = ["ok", "routine reading", "battery low, swap soon", "door: open"];
    const ESCAPED: [&str; 4] = [
        r#"sent \"id\":\"x\"} twice"#,
        r"log in C:\\temp\\",
        r"reset\nby caf\u00e9 staff",
        r#"a 19\" rack {"#,
    ];
    for (sequence, line) in input.lines().enumerate() {
        let line = line?;
        let (id, at, temperature) = reading(&line);
        let (site, x, y, humidity) =
            (random.below(40), random.below(200), random.below(200), random.below(101));
        let online = random.below(50) != 0;
        let notes = if random.below(20) == 0 { &ESCAPED } else { &PLAIN };
        let note = random.pick(notes);
        write!(
            out,
            r#"{{"seq":{sequence},"id":"{id}","at":"{at}","site":{{"id":"hall_{site}","xy":[{x},{y}]}},"#
        )?;
        writeln!(
            out,
            r#""note":"{note}","temperature":{temperature},"humidity":{humidity},"online":{online}}}"#
        )?;
    }
    Ok(())
}

/// Half of the payments open an account. The rest go back to an earlier one: each doubling of its age
/// gets the same share, and half are drawn to a rounder account number, which makes a few of them hot.
fn payments(rows: u64, random: &mut Random, out: &mut impl Write) -> io::Result<()> {
    let (accounts, salt) = (rows.div_ceil(2), random.below(u64::MAX));
    let mut opened = 0u64;
    for row in 0..rows {
        let number = if opened == 0 || random.below(rows - row) < accounts - opened {
            opened += 1;
            opened - 1
        } else {
            let octave = 256 << random.below(u64::from((opened / 256).max(1).ilog2()) + 1);
            let earlier = opened - 1 - (octave - 256 + random.below(octave)) % opened;
            let roundness = random.below(2) * random.below(17);
            earlier >> roundness << roundness
        };
        let (account, amount) = (scramble(number ^ salt), 1 + random.below(9999));
        writeln!(out, "{account:016x},{amount},{}", START_MILLIS + row)?;
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [workload, rows, seed] = &args[..] else {
        panic!("usage: everyday-generate WORKLOAD ROWS SEED")
    };
    // Scrambled, so that the choices are independent of those that `generate` made with this seed.
    let random = &mut Random(scramble(seed.parse().expect("SEED is a number")));
    let (input, out) =
        (io::stdin().lock(), &mut BufWriter::with_capacity(1 << 20, io::stdout().lock()));
    match workload.as_str() {
        "hot_items_late" => late(input, random, out)?,
        "sensor_iso" => iso(input, out)?,
        "sensor_json" => json(input, random, out)?,
        "big_state" => payments(rows.parse().expect("ROWS is a number"), random, out)?,
        "revenue" => shop::changes(rows.parse().expect("ROWS is a number"), random, out)?,
        other => panic!("unknown workload {other}"),
    }
    out.flush()
}
