//! The everyday workload `revenue`: a join of two updating tables, with an aggregate. Do not tune it: tune the
//! library.

use std::path::Path;

use streamdsl::Job;
use streamdsl::prelude::*;
use streamdsl::table::{Change, ChangeKind, View};

/// A change of either table. The columns of the other are empty.
#[derive(Clone, Deserialize)]
struct Line {
    kind: ChangeKind,
    #[expect(dead_code, reason = "the empty columns show it too")]
    table: Text,
    id: i64,
    country: Option<Text>,
    customer: Option<i64>,
    cents: Option<i64>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Customer {
    id: i64,
    country: Text,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Order {
    id: i64,
    customer: i64,
    cents: i64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Sale {
    country: Text,
    cents: i64,
}

#[aggregate(input = Sale)]
struct Revenue {
    #[count]
    orders: i64,
    #[sum(cents)]
    cents: i64,
}

/// Each country's row: its name, its number of orders and their cents.
pub type Countries = View<Text, (Text, i64, i64)>;

/// The job, which keeps its result in `countries`.
pub fn job<'a>(input: &'a Path, countries: &Countries) -> Job<'a> {
    stream!({
        let lines = source(csv::<Line>(input));
        let customers = lines
            .filter_map(|Line { kind, id, country, .. }| {
                Some(Change { kind, row: Customer { id, country: country? } })
            })
            .to_table()
            .key_by(id);
        lines
            .filter_map(|Line { kind, id, customer, cents, .. }| {
                Some(Change { kind, row: Order { id, customer: customer?, cents: cents? } })
            })
            .to_table()
            .key_by(customer)
            .join(customers, |order, customer| Sale {
                country: customer.country.clone(),
                cents: order.cents,
            })
            .group_by(country)
            .aggregate(Revenue, |country, revenue| (country.clone(), revenue.orders, revenue.cents))
            .materialize(countries, |row| row.0.clone());
    })
}

/// The table as CSV, in the order of the countries.
pub fn to_csv(countries: &Countries) -> String {
    let line = |(country, orders, cents)| format!("{country},{orders},{cents}\n");
    countries.snapshot().into_values().map(line).collect()
}
