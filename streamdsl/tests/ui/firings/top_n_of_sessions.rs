use streamdsl::prelude::*;

fn main() {
    let _ = stream!({
        source([1i64])
            .event_time(|s| Timestamp::from_secs(*s), ascending())
            .key_by(|s| s % 2)
            .window(session(10s))
            .reduce(|a, b| a + b)
            .top_n(1, |sum| *sum)
            .print();
    });
}
