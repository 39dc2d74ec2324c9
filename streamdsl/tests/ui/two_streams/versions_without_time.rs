use streamdsl::prelude::*;

fn main() {
    let _job = stream!({
        let rates = source([('a', 1i64)]).key_by(0);
        source([('a', 2i64)])
            .event_time(|order| Timestamp::from_secs(order.1), ascending())
            .key_by(0)
            .temporal_join(rates, |order, rate| order.1 * rate.1)
            .print();
    });
}
