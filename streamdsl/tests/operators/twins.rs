//! Under a built-in trigger that ignores its window, sliding windows with the same records share
//! their state. A user's trigger that does the same is asked for each window.

use fastrand::Rng;
use streamdsl::prelude::*;
use streamdsl::window::{Action, Trigger, TriggerContext};

use crate::support::*;

/// Hides from the operator what kind of trigger it has.
struct Hidden<Tr>(Tr);

impl<Tr: Trigger<Event, TimeWindow>> Trigger<Event, TimeWindow> for Hidden<Tr> {
    type State = Tr::State;

    fn on_record(
        &self,
        record: &Event,
        time: Timestamp,
        state: &mut Option<Tr::State>,
        ctx: &mut TriggerContext<'_, TimeWindow>,
    ) -> Result<Action, BoxError> {
        self.0.on_record(record, time, state, ctx)
    }
}

/// The rows, the late records, and the records that were partly late or in no row.
type Outcome = (Vec<(u32, (i64, i64), Timing, Totals)>, Vec<Event>, [u64; 2]);

fn outcome(trigger: impl Trigger<Event, TimeWindow>, seed: u64) -> Outcome {
    let mut random = Rng::with_seed(seed);
    let (size, slide) = (random.i64(1..60), random.i64(1..12));
    let (delay, lateness) = (random.i64(0..20), random.i64(0..20));
    let first = [0, i64::MIN + 1, i64::MAX - 400][random.usize(..3)];
    let input = Vec::from_iter((0..400).step_by(2).map(|time| {
        let time = first + (time - random.i64(0..50) * i64::from(random.bool())).max(0);
        event(random.u32(..random.clone().u32(1..9)), time, random.i64(0..10))
    }));
    let (mut rows, mut late) = (Vec::new(), Vec::new());
    let job = stream!({
        let (fired, too_late) = source(input)
            .event_time(|e| at(e.time), max_delay(ms(delay)))
            .key_by(key)
            .window(sliding(ms(size), every = ms(slide)))
            .trigger(trigger)
            .allowed_lateness(ms(lateness))
            .aggregate(Totals, |key, firing, totals, out| {
                out.collect((*key, bounds(firing.window()), firing.timing(), totals));
            })
            .with_late();
        fired.collect(&mut rows);
        too_late.collect(&mut late);
    });
    let report = run_varied(job, seed);
    (rows, late, [report.partly_late, report.unfired])
}

fn compare(trigger: impl Trigger<Event, TimeWindow> + Copy) {
    let mut rows = 0;
    for seed in 0..60 {
        let shared = outcome(trigger, seed);
        assert_eq!(shared, outcome(Hidden(trigger), seed), "seed {seed}");
        rows += shared.0.len();
    }
    assert!(rows > 5000, "only {rows} rows");
}

#[test]
fn a_count_fires_each_window_as_if_it_were_alone() {
    compare(count(3));
}

#[test]
fn so_does_a_purging_count() {
    compare(purging(count(2)));
}

#[test]
fn so_does_a_delta() {
    compare(delta(3.0, |old: &Event, new: &Event| (new.value - old.value).abs() as f64));
}
