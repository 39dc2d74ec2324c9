use streamdsl::prelude::*;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Order {
    id: u64,
    customer: u32,
}

fn main() {
    let _job = stream!({
        let others = source([Order::default()]).key_by(id);
        source([Order::default()])
            .key_by(id)
            .anti_join(others)
            .to_changelog_stream()
            .print();
    });
}
