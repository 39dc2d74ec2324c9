use streamdsl::prelude::*;

fn main() {
    let _ = stream!({
        source([1i64])
            .event_time(|s| Timestamp::from_secs(*s), ascending())
            .window_all(tumbling(1min))
            .reduce(|a, b| a + b)
            .last_firing()
            .print();
    });
}
