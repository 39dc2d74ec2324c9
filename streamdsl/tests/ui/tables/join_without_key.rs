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
            .latest_by(id)
            .join(others, |order, other| (order.id, other.id))
            .to_changelog_stream()
            .print();
    });
}
