use streamdsl::prelude::*;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Order {
    id: u64,
    customer: u32,
}

fn main() {
    let _job = stream!({
        let others = source([Order::default()]).latest_by(id).key_by(id);
        source([Order::default()])
            .key_by(id)
            .lookup(others, |order, other| (order.id, other.id))
            .print();
    });
}
