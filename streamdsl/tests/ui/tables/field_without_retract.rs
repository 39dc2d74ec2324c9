use streamdsl::prelude::*;
use streamdsl::table::{Change, ChangeKind};

#[aggregate(input = i64)]
struct Ends {
    #[count]
    count: u64,
    #[last]
    last: i64,
    #[max_by]
    greatest: i64,
}

fn main() {
    let _job = stream!({
        source([Change { kind: ChangeKind::Insert, row: 1i64 }])
            .to_table()
            .group_by(parity = |n| n % 2)
            .aggregate(Ends, |_, ends| (ends.count, ends.last, ends.greatest))
            .to_retract_stream()
            .print();
    });
}
