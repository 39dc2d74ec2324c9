use streamdsl::prelude::*;

fn main() {
    let _ = stream!({
        source([1i64])
            .event_time(|s| Timestamp::from_secs(*s), ascending())
            .window_all(tumbling(1min).processing_time())
            .reduce(|a, b| a + b)
            .distinct_by(|n| *n, 1min)
            .print();
    });
}
