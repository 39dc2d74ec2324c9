use streamdsl::prelude::*;

fn main() {
    let _job = stream!({
        table_source(csv::<(u32, i64)>("in.csv")).to_changelog_stream().print();
    });
}
