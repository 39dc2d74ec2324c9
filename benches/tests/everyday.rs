//! Holds the everyday jobs' files to a plain calculation of each, which uses nothing from the library.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use streamdsl::Job;
use streamdsl_benches::{everyday, revenue};

/// Several batches, so that both threads have work.
const RECORDS: i64 = 20_000;
const MINUTE: i64 = 60;

fn check(job: for<'a> fn(&'a Path, &'a Path) -> Job<'a>, input: &str, expected: &[String]) {
    assert!(expected.len() > 100, "the input gives too few rows to show much");
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("input");
    fs::write(&file, input).unwrap();
    for threads in [1, 2] {
        let output = folder.path().join(format!("{threads}.csv"));
        job(&file, &output).threads(threads).pin(false).run().unwrap();
        let written = fs::read_to_string(output).unwrap();
        for (number, (line, row)) in (1..).zip(written.lines().zip(expected)) {
            assert_eq!(line, row, "line {number}, on {threads} threads");
        }
        assert!(written == expected.join("\n") + "\n", "the length differs on {threads} threads");
    }
}

struct Event {
    user: i64,
    item: i64,
    is_view: bool,
    seconds: i64,
}

/// Times are whole half minutes, so that many fall exactly on a limit. `behind` moves some back.
fn behaviour(records: i64, behind: impl Fn(&mut Rng) -> i64) -> (Vec<Event>, String) {
    let mut random = Rng::with_seed(1);
    let events = Vec::from_iter((0..records).map(|number| Event {
        user: random.i64(0..600),
        item: random.i64(1..100),
        is_view: random.u8(..5) > 0,
        seconds: 1_511_539_200 + number / 20 * 30 - behind(&mut random),
    }));
    let line = |e: &Event| {
        format!("{},{},7,{},{}\n", e.user, e.item, if e.is_view { "pv" } else { "buy" }, e.seconds)
    };
    let csv = events.iter().map(line).collect();
    (events, csv)
}

fn hot_items(events: &[Event], lateness: i64) -> Vec<String> {
    const SLIDE: i64 = 5 * MINUTE;
    let row = |end: i64, item: i64, count: i64| format!("{item},{},{count}", end * 1000);
    let (mut counts, mut rows, mut now) = (BTreeMap::new(), Vec::new(), 0);
    for event in events {
        // As in Flink, a record goes to its latest window first.
        for end in (1..=12).rev().map(|ahead| (event.seconds / SLIDE + ahead) * SLIDE) {
            if event.is_view && now < end + lateness {
                let count = counts.entry((end, event.item)).or_insert(0);
                *count += 1;
                rows.extend((end <= now).then(|| row(end, event.item, *count)));
            }
        }
        if event.seconds > now {
            let due = counts.range((now + 1, 0)..(event.seconds + 1, 0));
            rows.extend(due.map(|(&(end, item), &count)| row(end, item, count)));
            now = event.seconds;
        }
    }
    rows.extend(
        counts
            .range((now + 1, 0)..)
            .map(|(&(end, item), &count)| row(end, item, count)),
    );
    rows
}

#[test]
fn hot_items_file() {
    let (events, csv) = behaviour(RECORDS, |_| 0);
    check(everyday::hot_items_file, &csv, &hot_items(&events, 0));
}

#[test]
fn hot_items_late() {
    let behind = |random: &mut Rng| if random.u8(..20) == 0 { 30 * random.i64(1..=4) } else { 0 };
    let (events, csv) = behaviour(RECORDS, behind);
    let rows = hot_items(&events, MINUTE);
    assert!(rows.len() > hot_items(&events, 0).len(), "some windows fire again");
    check(everyday::hot_items_late, &csv, &rows);
}

#[test]
fn timers() {
    let (events, csv) = behaviour(RECORDS, |_| 0);
    let (mut deadlines, mut silent, mut now) = (HashMap::new(), Vec::new(), 0);
    for event in &events {
        // The watermark follows its record, so only earlier records can have fired the timer.
        let previous = deadlines.insert(event.user, event.seconds + 30 * MINUTE);
        silent.extend(previous.filter(|&due| due < now).map(|due| (due, event.user)));
        now = event.seconds;
    }
    silent.extend(deadlines.into_iter().map(|(user, due)| (due, user)));
    silent.sort();
    let rows = Vec::from_iter(silent.iter().map(|(due, user)| format!("{user},{due}")));
    check(everyday::timers, &csv, &rows);
}

#[test]
fn view_buy_join() {
    let (events, csv) = behaviour(RECORDS, |_| 0);
    let (mut seen, mut rows) = (HashMap::<_, Vec<&Event>>::new(), Vec::new());
    for event in &events {
        let earlier = seen.entry(event.user).or_default();
        for other in earlier.iter().filter(|other| other.is_view != event.is_view) {
            let (view, buy) = if event.is_view { (event, *other) } else { (*other, event) };
            if (0..=10 * MINUTE).contains(&(buy.seconds - view.seconds)) {
                rows.push(format!("{},{},{}", view.user, view.item, buy.item));
            }
        }
        earlier.push(event);
    }
    check(everyday::view_buy_join, &csv, &rows);
}

/// The input that `line` makes of each reading's id, time and temperature, and the rows for it.
fn sensors(line: impl Fn(&str, &str, &str) -> String) -> (String, Vec<String>) {
    let decimal = |tenths: i64| format!("{:.1}", tenths as f64 / 10.0);
    let mut random = Rng::with_seed(2);
    let (mut input, mut windows) = (String::new(), BTreeMap::<_, Vec<_>>::new());
    for number in 0..RECORDS {
        let (id, tenths) = (format!("sensor_{}", random.u8(..40)), random.i64(-200..400));
        let millis = number * 20 + random.i64(0..=2000);
        let (minute, second) = (millis / 60_000, millis / 1000 % 60);
        let at = format!("2017-11-24T16:{minute:02}:{second:02}.{:03}Z", millis % 1000);
        input += &line(&id, &at, &decimal(tenths));
        windows.entry((minute + 1, id)).or_default().push(tenths);
    }
    let rows = windows.into_iter().map(|((end, id), values)| {
        let (min, max) = (values.iter().min().unwrap(), values.iter().max().unwrap());
        let figures = [*min, *max, values.iter().sum()].map(decimal).join(",");
        format!("{id},2017-11-24T16:{end:02}:00Z,{},{figures}", values.len())
    });
    (input, rows.collect())
}

#[test]
fn sensor_iso() {
    let (csv, rows) = sensors(|id, at, temperature| format!("{id},{at},{temperature}\n"));
    check(everyday::sensor_iso, &format!("id,at,temperature\n{csv}"), &rows);
}

#[test]
fn sensor_json() {
    let (lines, rows) = sensors(|id, at, temperature| {
        let unused = r#""site":{"id":"hall","xy":[1,2]},"note":"a 19\" rack {""#;
        format!(r#"{{"id":"{id}","at":"{at}",{unused},"temperature":{temperature}}}"#) + "\n"
    });
    check(everyday::sensor_json, &lines, &rows);
}

#[test]
fn big_state() {
    let mut random = Rng::with_seed(3);
    let (mut csv, mut totals, mut rows) = (String::new(), HashMap::new(), Vec::new());
    for millis in 0..RECORDS {
        let (account, amount) = (random.u64(..10_000), random.i64(1..10_000));
        csv += &format!("{account:016x},{amount},{millis}\n");
        let (count, sum) = totals.entry(account).or_insert((0, 0));
        (*count, *sum) = (*count + 1, *sum + amount);
        rows.extend((*count == 3).then(|| format!("{account:016x},3,{sum},{millis}")));
    }
    check(everyday::big_state, &csv, &rows);
}

/// `cliffs` fails if a change alters rows that it should leave alone.
#[test]
fn small_changes_agree_with_the_plain_job() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("input");
    fs::write(&file, behaviour(2000, |_| 0).1).unwrap();
    let mut cliffs = Command::new(env!("CARGO_BIN_EXE_cliffs"));
    let done = cliffs
        .arg(file)
        .args(["--rounds=1", "--scratch"])
        .arg(folder.path())
        .output()
        .unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    assert!(
        String::from_utf8(done.stdout)
            .unwrap()
            .contains("| `interval_join` |")
    );
}

#[test]
fn funnel() {
    let mut random = Rng::with_seed(4);
    let events = Vec::from_iter((0..RECORDS).map(|seconds| {
        (random.i64(0..200), seconds, ["pv", "pv", "cart", "buy"][random.usize(..4)])
    }));
    let line = |&(user, time, what)| format!("{user},{time},7,{what},{time}\n");
    let mut found = Vec::new();
    for (at, &(user, view, _)) in events.iter().enumerate().filter(|(_, e)| e.2 == "pv") {
        let soon = events[at + 1..].iter().take_while(|e| e.1 < view + 30 * MINUTE);
        let mut later = soon.filter(|e| e.0 == user);
        let steps = later.find(|e| e.2 == "cart").zip(later.find(|e| e.2 == "buy"));
        found.extend(steps.map(|(cart, buy)| (buy.1, view, cart.1, user)));
    }
    found.sort();
    let rows = found
        .iter()
        .map(|(buy, view, cart, user)| format!("{user},{view},{cart},{buy}"));
    check(everyday::funnel, &String::from_iter(events.iter().map(line)), &Vec::from_iter(rows));
}

#[test]
fn recent_items() {
    let (mut events, csv) = behaviour(RECORDS, |_| 0);
    events.sort_by_key(|event| (event.seconds, event.user));
    let mut seen = HashMap::<_, Vec<i64>>::new();
    let rows = events.iter().map(|event| {
        let items = seen.entry(event.user).or_default();
        items.push(event.item);
        let last = &items[items.len().saturating_sub(10)..];
        let (sum, max) = (last.iter().sum::<i64>(), last.iter().max().unwrap());
        format!("{},{},{sum},{max}", event.user, last.len())
    });
    check(everyday::recent_items, &csv, &Vec::from_iter(rows));
}

#[test]
fn revenue() {
    let (mut random, mut csv) = (Rng::with_seed(1), String::new());
    let (mut customers, mut orders) = (HashMap::new(), HashMap::new());
    let mut log = |old: Option<String>, new: Option<String>| {
        let kinds = if old.is_some() && new.is_some() { ["-U", "+U"] } else { ["-D", "+I"] };
        for (kind, row) in kinds.into_iter().zip([old, new]) {
            csv.extend(row.map(|row| format!("{kind},{row}\n")));
        }
    };
    for _ in 0..RECORDS {
        let (customer, is_delete) = (random.i64(0..300), random.u8(..5) == 0);
        if random.u8(..4) == 0 {
            let new = (!is_delete).then(|| random.uppercase());
            let line = |country| format!("customers,{customer},{country},,");
            log(customers.insert(customer, new).flatten().map(line), new.map(line));
        } else {
            let id = random.i64(0..3000);
            let new = (!is_delete).then(|| (customer, random.i64(1..1000)));
            let line = |(customer, cents)| format!("orders,{id},,{customer},{cents}");
            log(orders.insert(id, new).flatten().map(line), new.map(line));
        }
    }
    let mut totals = BTreeMap::<char, (i64, i64)>::new();
    for (customer, cents) in orders.into_values().flatten() {
        if let Some(&Some(country)) = customers.get(&customer) {
            let total = totals.entry(country).or_default();
            *total = (total.0 + 1, total.1 + cents);
        }
    }
    assert_eq!(totals.len(), 26);
    let line = |(country, (orders, cents))| format!("{country},{orders},{cents}\n");
    let expected = String::from_iter(totals.into_iter().map(line));

    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, csv).unwrap();
    for threads in [1, 2] {
        let countries = revenue::Countries::new();
        revenue::job(file.path(), &countries)
            .threads(threads)
            .pin(false)
            .run()
            .unwrap();
        assert_eq!(revenue::to_csv(&countries), expected, "on {threads} threads");
    }
}
