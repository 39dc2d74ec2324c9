use streamdsl::prelude::*;

fn main() {
    let _ = stream!({
        let numbers = source([1i64]).event_time(|s| Timestamp::from_secs(*s), ascending());
        let sums = numbers.window_all(tumbling(1min)).trigger(count(2)).reduce(|a, b| a + b);
        numbers.key_by(|n| *n).interval_join(sums.key_by(|n| *n), 0s..=1s, |a, b| a + b).print();
    });
}
