use streamdsl::prelude::*;

fn main() {
    let _ = stream!({
        source([1i64])
            .event_time(|s| Timestamp::from_secs(*s), ascending())
            .window_all(tumbling(1min))
            .trigger(continuous(10s))
            .reduce(|a, b| a + b)
            .map(|sum| sum * 2)
            .window_all(tumbling(1h))
            .reduce(|a, b| a + b)
            .print();
    });
}
