//! `everyday-floor WORKLOAD FILE OUTPUT`: special-purpose single-threaded loops that write the same bytes
//! as streamdsl. Like `floor`, they trust their input, treat keys as opaque and drop state as time passes.

mod big_state;
mod hot_items;
mod join;
mod json;
mod output;
mod sensors;
mod text;
mod timers;

use std::time::Instant;

use bench::input::{Behavior, Blocks};
use output::Output;

#[inline(always)]
fn for_each_behavior(path: &str, mut consume: impl FnMut(&Behavior)) {
    let mut blocks = Blocks::open(path, 0, 1);
    let mut batch = Vec::new();
    while blocks.advance() {
        batch.clear();
        blocks.parse(&mut batch);
        batch.iter().for_each(&mut consume);
    }
}

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [workload, path, output] = &args[..] else {
        panic!("usage: everyday-floor WORKLOAD FILE OUTPUT")
    };
    let run = match workload.as_str() {
        "hot_items_file" | "hot_items_late" => hot_items::run,
        "sensor_iso" => sensors::run_csv,
        "sensor_json" => sensors::run_json,
        "timers" => timers::run,
        "view_buy_join" => join::run,
        "big_state" => big_state::run,
        other => panic!("unknown workload {other}"),
    };
    let started = Instant::now();
    let mut out = Output::create(output);
    run(path, &mut out);
    out.flush();
    println!("seconds={:.3}", started.elapsed().as_secs_f64());
}
