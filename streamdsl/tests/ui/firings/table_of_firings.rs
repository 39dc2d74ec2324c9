use streamdsl::prelude::*;

#[aggregate(input = i64)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Total {
    #[sum]
    sum: i64,
}

fn main() {
    let _ = stream!({
        source([1i64])
            .window_all(global())
            .trigger(count(2))
            .reduce(|a, b| a + b)
            .group_by(all = |_| ())
            .aggregate(Total)
            .to_changelog_stream()
            .print();
    });
}
