use streamdsl::prelude::*;

fn main() {
    let _ = stream!({
        source([1i64])
            .event_time(|s| Timestamp::from_secs(*s), ascending())
            .key_by(|s| s % 2)
            .count_window(2)
            .reduce(|a, b| a + b)
            .window_all(tumbling(1min))
            .reduce(|a, b| a + b)
            .print();
    });
}
