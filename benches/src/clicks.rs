//! The input of hot items, for the benchmarks of Kafka and Avro.

use streamdsl::prelude::*;

/// One event of an online shop.
#[derive(Clone, Serialize, Deserialize)]
#[allow(missing_docs, reason = "`benches/README.md` defines the workload")]
pub struct Click {
    pub user: u64,
    pub item: u64,
    pub category: u32,
    pub behavior: Text,
    pub seconds: i64,
}

/// The same clicks each time, in order of time. Nine in ten are page views.
pub fn clicks(rows: u64) -> impl Iterator<Item = Click> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..rows).map(move |n| {
        let item = 100_000_f64.powf(random.f64()) as u64;
        Click {
            user: random.u64(..1_000_000),
            item,
            category: item as u32 % 9_000,
            behavior: ["pv", "cart", "fav", "buy"][random.usize(..30).saturating_sub(26)].into(),
            seconds: 1_511_658_000 + n.cast_signed() / 130,
        }
    })
}
