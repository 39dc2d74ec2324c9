//! Only the fields that an aggregate reads travel to it, unless something needs the whole record.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use fastrand::Rng;
use streamdsl::prelude::*;

use crate::support::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    shop: String,
    time: i64,
    items: u8,
    price: Price,
    tip: Option<i32>,
    note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Price {
    cents: i32,
}

/// Several fields read each operand, as several types, and with or without its `None`.
#[aggregate(input = Order)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Takings {
    #[count]
    orders: u32,
    #[count(note)]
    notes: u32,
    #[sum(price.cents)]
    cents: i64,
    #[max(price.cents)]
    dearest: i64,
    #[min(price.cents)]
    cheapest: Option<i32>,
    #[sum(tip)]
    tips: Option<i64>,
    #[last(tip)]
    last_tip: Option<i64>,
    #[mean(tip)]
    mean_tip: Option<f64>,
    #[mean(items)]
    mean_items: f64,
    #[first(items)]
    first_items: u64,
}

fn orders(seed: u64) -> Vec<Order> {
    let mut random = Rng::with_seed(seed);
    Vec::from_iter((0..300).map(|time| Order {
        shop: "shop".repeat(random.usize(..8)),
        time: time - random.i64(0..4),
        items: random.u8(..),
        price: Price { cents: random.i32(..) },
        tip: random.bool().then(|| random.i32(..)),
        note: random.bool().then(String::new),
    }))
}

#[test]
fn the_operands_alone_give_what_the_records_do() {
    for seed in 0..12 {
        let input = orders(seed);
        let (mut rolling, mut windows, mut sessions) = (Vec::new(), Vec::new(), Vec::new());
        let job = stream!({
            let all = source(input.clone()).event_time(|o| at(o.time), max_delay(4ms));
            all.key_by(shop).aggregate(Takings).collect(&mut rolling);
            all.key_by(shop)
                .window(sliding(30ms, every = 10ms))
                .allowed_lateness(5ms)
                .aggregate(Takings, |shop, window, takings| (shop.clone(), bounds(window), takings))
                .collect(&mut windows);
            all.key_by(shop)
                .window(session(1h))
                .aggregate(Takings, |shop, window, takings| (shop.clone(), bounds(window), takings))
                .collect(&mut sessions);
        });
        run_varied(job, seed);

        let expected = |orders: &[Order], shop: &str, (start, end)| {
            let own = orders
                .iter()
                .filter(|o| o.shop == shop && (start..end).contains(&o.time));
            result_of::<Takings>(&Vec::from_iter(own.cloned()))
        };
        assert_eq!((rolling.len(), sessions.len()), (input.len(), 8));
        for (last, takings) in rolling.iter().enumerate() {
            assert_eq!(*takings, expected(&input[..=last], &input[last].shop, (-9, 999)));
        }
        assert!(windows.len() > 200);
        for (shop, window, takings) in windows.iter().chain(&sessions) {
            assert_eq!(*takings, expected(&input, shop, *window), "seed {seed}");
        }
    }
}

#[test]
fn a_late_record_is_routed_whole() {
    let mut input = orders(1);
    input[299].time = 0;
    let (mut rows, mut late) = (Vec::new(), Vec::new());
    run(stream!({
        let (takings, too_late) = source(input.clone())
            .event_time(|o| at(o.time), max_delay(4ms))
            .key_by(shop)
            .window(tumbling(10ms))
            .aggregate(Takings)
            .with_late();
        takings.collect(&mut rows);
        too_late.collect(&mut late);
    }));
    assert_eq!((rows.iter().map(|row| row.orders).sum::<u32>(), &late[..]), (299, &input[299..]));
}

#[test]
fn a_record_is_dropped_before_the_exchange() {
    static LIVE: AtomicUsize = AtomicUsize::new(0);
    static MOST: AtomicUsize = AtomicUsize::new(0);

    #[derive(Clone, Serialize, Deserialize)]
    struct Watched {
        number: i64,
    }

    impl Drop for Watched {
        fn drop(&mut self) {
            MOST.fetch_max(LIVE.fetch_sub(1, SeqCst), SeqCst);
        }
    }

    #[aggregate(input = Watched)]
    struct Total {
        #[sum(number)]
        sum: i64,
    }

    let mut rows = Vec::new();
    let job = stream!({
        source(0..1000)
            .map(|number| {
                LIVE.fetch_add(1, SeqCst);
                Watched { number }
            })
            .event_time(|w| at(w.number), end_of_input())
            .key_by(|w| w.number % 2)
            .window(tumbling(1s))
            .aggregate(Total, |_, _, total| total.sum)
            .collect(&mut rows);
    });
    job.threads(1).pin(false).run().unwrap();
    assert_eq!((rows, MOST.load(SeqCst)), (vec![249_500, 250_000], 1));
}

#[test]
fn a_late_record_cannot_make_a_closure_fail() {
    #[aggregate(input = Event)]
    struct Shares {
        #[sum(|e| 100 / e.value)]
        sum: i64,
    }

    let input = [event(0, 15, 4), event(0, 1, 0)];
    let mut rows = Vec::new();
    let error = failure(stream!({
        source(input)
            .event_time(|e| at(e.time), ascending())
            .key_by(key)
            .window(tumbling(10ms))
            .aggregate(Shares, |_, _, shares| shares.sum)
            .collect(&mut rows);
    }));
    assert!(error.to_string().contains("late"), "{error}");
    assert_eq!(rows, [25]);
}
