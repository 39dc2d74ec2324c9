use streamdsl::prelude::*;

fn main() {
    let _ = stream!({
        source([1i64])
            .event_time(|s| Timestamp::from_secs(*s), ascending())
            .window_all(tumbling(1min))
            .allowed_lateness(1min)
            .reduce(|a, b| a + b)
            .boxed()
            .key_by(|_| ())
            .reduce(|a, b| a + b)
            .print();
    });
}
