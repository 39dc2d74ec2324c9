use streamdsl::prelude::*;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Order {
    id: u64,
    customer: u32,
}

fn main() {
    let _job = stream!({
        let others = source([Order::default()]).latest_by(id);
        source([Order::default()])
            .key_by(id)
            .semi_join(others)
            .to_changelog_stream()
            .print();
    });
}
