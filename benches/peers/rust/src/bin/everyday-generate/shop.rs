//! The changelog of two tables, `customers(id, country)` and `orders(id, customer, cents)`.

use std::fmt;
use std::io::{self, Write};

use crate::Random;

const COUNTRIES: u64 = 200;

#[derive(Clone, Copy)]
enum Row {
    Customer { id: u64, country: u64 },
    Order { id: u64, customer: u64, cents: u64 },
}

/// The columns `table,id,country,customer,cents`. Those of the other table are empty.
impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = |n: u64| char::from(b'A' + n as u8);
        match *self {
            Self::Customer { id, country } => {
                write!(f, "customers,{id},{}{},,", letter(country / 26), letter(country % 26))
            }
            Self::Order { id, customer, cents } => write!(f, "orders,{id},,{customer},{cents}"),
        }
    }
}

#[derive(Default)]
struct Table {
    rows: Vec<Row>,
    /// How many rows have ever been inserted, which is also the next id.
    inserted: u64,
}

/// Writes `rows` changes, or one more so as not to end within an update.
pub fn changes(rows: u64, random: &mut Random, out: &mut impl Write) -> io::Result<()> {
    let (mut customers, mut orders, mut written) = (Table::default(), Table::default(), 0);
    while written < rows {
        let is_of_customer = customers.rows.is_empty() || random.below(100) < 8;
        let known_customers = customers.inserted;
        let table = if is_of_customer { &mut customers } else { &mut orders };
        let new_row = |id, random: &mut Random| {
            if is_of_customer {
                Row::Customer { id, country: random.below(COUNTRIES) }
            } else {
                let customer = random.below(known_customers);
                Row::Order { id, customer, cents: 1 + random.below(99_999) }
            }
        };
        let mut write = |kind: &str, row: Row| {
            written += 1;
            writeln!(out, "{kind},{row}")
        };
        let at = random.below(table.rows.len() as u64) as usize;
        match if table.rows.is_empty() { 0 } else { random.below(10) } {
            0..=5 => {
                let row = new_row(table.inserted, random);
                table.inserted += 1;
                table.rows.push(row);
                write("+I", row)?;
            }
            6..=8 => {
                let old = table.rows[at];
                let (Row::Customer { id, .. } | Row::Order { id, .. }) = old;
                table.rows[at] = match (old, new_row(id, random)) {
                    // Only one update in ten gives the order to another customer.
                    (Row::Order { customer, .. }, Row::Order { cents, .. })
                        if random.below(10) > 0 =>
                    {
                        Row::Order { id, customer, cents }
                    }
                    (_, new) => new,
                };
                write("-U", old)?;
                write("+U", table.rows[at])?;
            }
            _ => write("-D", table.rows.swap_remove(at))?,
        }
    }
    Ok(())
}
