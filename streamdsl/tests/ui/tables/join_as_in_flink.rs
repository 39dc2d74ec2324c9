use streamdsl::prelude::*;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Order {
    id: u64,
    customer: u32,
}

fn main() {
    let _job = stream!({
        source([Order::default()])
            .join(source([Order::default()]))
            .print();
    });
}
