//! Keeps a table in Postgres equal to a query over two others:
//!
//! ```sql
//! SELECT country, count(*), sum(cents) FROM orders JOIN customers ON customers.id = customer GROUP BY country
//! ```

use clap::Parser;
use streamdsl::prelude::*;

/// Follows customers(id, country) and orders(id, customer, cents), and keeps revenue(country, orders, cents) up to
/// date. The three tables must exist, each with its first column as its primary key.
#[derive(Parser)]
struct Args {
    /// Such as postgres://user@localhost/shop. The password may be in PGPASSWORD
    #[arg(long, value_name = "URL")]
    database: String,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Customer {
    id: i64,
    country: Option<Text>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Order {
    customer: Option<i64>,
    cents: Option<i64>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Sale {
    country: Option<Text>,
    cents: Option<i64>,
}

#[aggregate(input = Sale)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Revenue {
    #[count]
    orders: i64,
    #[sum(cents)]
    cents: Option<i64>,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let db = postgres(&args.database);
    let job = stream!({
        let customers = table_source(db.changes::<Customer>("customers"))
            .filter(|customer| customer.country.is_some()) // the key of `revenue` cannot be null
            .key_by(id);
        table_source(db.changes::<Order>("orders"))
            .key_by(customer)
            .join(customers, |order, customer| Sale {
                country: customer.country.clone(),
                cents: order.cents,
            })
            .group_by(country)
            .aggregate(Revenue)
            .sink(db.table("revenue").replace_rows());
    });
    job.run_cli_with(&args.run)
}
