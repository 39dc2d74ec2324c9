use streamdsl::prelude::*;

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    id: u64,
}

fn main() {
    let _job = stream!({
        table_source(debezium_json::<Order>("orders.json")).to_changelog_stream().print();
    });
}
