//! Times the Kafka source against a bare consume loop, on a broker in a process of its own.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use clap::Parser;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use streamdsl::builder::Stream;
use streamdsl::io::IntoSource;
use streamdsl::prelude::*;
use streamdsl::time::Timed;
use streamdsl_benches::clicks::{Click, clicks};
use streamdsl_benches::process::{cpu_time, peak_memory, resident_memory};
use streamdsl_benches::summary::{median, positive, print_header, repeat};
use streamdsl_test_broker::{Broker, rdkafka};
use streamdsl_test_registry::TestRegistry;

const TOPIC: &str = "clicks";
const PARTITIONS: i32 = 3;
const PATIENCE: Duration = Duration::from_secs(60);

/// How long a job gets to settle, before its steady state is measured.
const WARM_UP: Duration = Duration::from_secs(5);

#[derive(Parser)]
enum Measurement {
    /// Messages a second, for hot items and for a loop that only counts them
    Rate {
        #[command(flatten)]
        input: Input,
        #[arg(long, default_value_t = 5, value_parser = positive())]
        rounds: u64,
    },
    /// The peak memory of hot items, behind a sink that sleeps
    SlowSink {
        #[command(flatten)]
        input: Input,
    },
    /// How the memory of hot items grows, behind a sink that takes nothing
    StuckSink {
        #[command(flatten)]
        input: Input,
        #[arg(long, default_value_t = 60, value_parser = positive())]
        seconds: u64,
    },
    /// The CPU time of hot items, on partitions that get no messages. The target is 5% of a core
    Idle {
        #[arg(long, default_value_t = 4000, value_parser = clap::value_parser!(i32).range(1..))]
        partitions: i32,
        #[arg(long, default_value_t = 20, value_parser = positive())]
        seconds: u64,
    },
    /// Prints the address of a broker in memory, and serves until it is killed
    Broker {
        /// Topics to create
        topics: Vec<String>,
        /// Clicks to write to the topic `clicks`
        #[arg(long, default_value_t = 0)]
        messages: u64,
        /// The partitions of each topic
        #[arg(long, default_value_t = PARTITIONS)]
        partitions: i32,
        /// Ask clients for this user name and password, by SASL's PLAIN
        #[arg(long, num_args = 2, value_names = ["USER", "PASSWORD"])]
        login: Vec<String>,
        /// Write the clicks as Avro, and print the URL of their schema registry too
        #[arg(long)]
        avro: bool,
    },
}

/// The clicks to read, and how.
#[derive(clap::Args)]
struct Input {
    #[arg(long, default_value_t = 3_000_000, value_parser = positive())]
    messages: u64,
    #[arg(long, default_value_t = PARTITIONS, value_parser = clap::value_parser!(i32).range(1..))]
    partitions: i32,
    /// A librdkafka property for the job's source
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"])]
    property: Vec<String>,
    /// The messages are Avro with a schema registry, and not CSV
    #[arg(long)]
    avro: bool,
}

impl Input {
    fn serve(&self) -> Result<Served, BoxError> {
        Served::start(self.messages, self.partitions, self.avro)
    }

    fn job(&self, broker: &Served, sink: impl FnOnce(Rows)) -> Job<'static> {
        let topics = kafka_source(&broker.address, [TOPIC]).until_end();
        let pairs = self.property.chunks(2);
        let topics = pairs.fold(topics, |topics, pair| topics.property(&pair[0], &pair[1]));
        match &broker.registry {
            Some(url) => hot_items(topics.registry(url).avro(), sink),
            None => hot_items(topics.csv(), sink),
        }
    }
}

type Rows = Stream<'static, (u64, u64), Timed>;

#[aggregate(input = Click)]
struct Views {
    #[count]
    views: u64,
}

/// A click as Confluent's Avro serializer writes it.
fn framed(schema_id: u32, click: &Click) -> Vec<u8> {
    let mut bytes = [&[0][..], &schema_id.to_be_bytes()].concat();
    // Avro writes a number that is not negative as Protobuf writes its double.
    let long = |number: u64, bytes: &mut Vec<u8>| prost::encoding::encode_varint(2 * number, bytes);
    for number in [click.user, click.item, click.category.into(), click.behavior.len() as u64] {
        long(number, &mut bytes);
    }
    bytes.extend(click.behavior.as_bytes());
    long(click.seconds.cast_unsigned(), &mut bytes);
    bytes
}

fn serve(
    topics: &[String],
    messages: u64,
    partitions: i32,
    login: &[String],
    is_avro: bool,
) -> Result<(), BoxError> {
    let broker = Broker::start();
    for topic in topics.iter().map(String::as_str).chain([TOPIC]) {
        broker.fake.create_topic(topic, partitions);
    }
    let producer: BaseProducer = ClientConfig::new()
        .set("bootstrap.servers", &broker.address)
        .set("enable.metrics.push", "false")
        .set("enable.idempotence", "true")
        .set("queue.buffering.max.messages", "0")
        // So that the batches do not depend on how busy the machine is.
        .set("linger.ms", "1000")
        .set("batch.num.messages", "1000")
        .create()?;
    let (registry, schema) =
        (is_avro.then(TestRegistry::start), streamdsl::io::avro_schema::<Click>()?);
    let schema_id = registry
        .as_ref()
        .map(|registry| registry.add("clicks-value", &schema));
    for (click, partition) in clicks(messages).zip((0..partitions).cycle()) {
        let Click { user, item, category, behavior, seconds } = &click;
        let value = match schema_id {
            Some(id) => framed(id, &click),
            None => format!("{user},{item},{category},{behavior},{seconds}").into(),
        };
        let record = BaseRecord::<(), _>::to(TOPIC).partition(partition);
        producer.send(record.payload(&value)).map_err(|(why, _)| why)?;
        producer.poll(Duration::ZERO);
    }
    while producer.in_flight_count() > 0 {
        producer.poll(Duration::from_millis(1));
    }
    broker.limit_fetches();
    if let [user, password] = login {
        broker.fake.require_sasl_plain(user, password);
    }
    println!("{}", broker.address);
    registry.iter().for_each(|registry| println!("{}", registry.url));
    loop {
        std::thread::park();
    }
}

struct Served {
    process: Child,
    address: String,
    registry: Option<String>,
}

impl Served {
    fn start(messages: u64, partitions: i32, is_avro: bool) -> Result<Self, BoxError> {
        let mut process = Command::new(std::env::current_exe()?)
            .args(["broker", "--messages", &messages.to_string()])
            .args(["--partitions", &partitions.to_string()])
            .args(is_avro.then_some("--avro"))
            .stdout(Stdio::piped())
            .spawn()?;
        let mut lines = process
            .stdout
            .take()
            .into_iter()
            .flat_map(|out| BufReader::new(out).lines());
        let mut line = || Ok::<_, BoxError>(lines.next().ok_or("the broker has not started")??);
        Ok(Self { address: line()?, registry: is_avro.then(line).transpose()?, process })
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// It has librdkafka's defaults, but for the pause of a second whenever its queue is full.
fn bare_loop(address: &str, &Input { messages, partitions, .. }: &Input) -> Result<f64, BoxError> {
    let started = Instant::now();
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", address)
        .set("group.id", "bare")
        .set("enable.auto.commit", "false")
        .set("enable.metrics.push", "false")
        .set("fetch.queue.backoff.ms", "2")
        .create()?;
    let mut list = TopicPartitionList::new();
    (0..partitions).try_for_each(|at| list.add_partition_offset(TOPIC, at, Offset::Beginning))?;
    consumer.assign(&list)?;
    for _ in 0..messages {
        consumer.poll(PATIENCE).ok_or("the broker does not answer")??;
    }
    Ok(started.elapsed().as_secs_f64())
}

fn hot_items(input: impl IntoSource<Item = Click>, sink: impl FnOnce(Rows)) -> Job<'static> {
    stream!({
        source(input)
            .event_time(|e| Timestamp::from_secs(e.seconds), ascending())
            .filter(|e| e.behavior == "pv")
            .key_by(|e| e.item)
            .window(sliding(1h, every = 5min))
            .aggregate(Views, |&item, _, Views { views }| (item, views))
            .pipe(|rows| sink(rows.boxed()));
    })
}

/// The seconds that it takes to read every message, with none late.
fn time(job: Job<'_>, messages: u64) -> Result<f64, BoxError> {
    let started = Instant::now();
    let report = job.run()?;
    if (report.records_in, report.late) != (messages, 0) {
        return Err(format!("the job has lost messages: {report}").into());
    }
    Ok(started.elapsed().as_secs_f64())
}

fn discard(rows: Rows) {
    rows.for_each(|row| {
        std::hint::black_box(row);
    })
}

fn rate(input: &Input, rounds: u64) -> Result<(), BoxError> {
    let &Input { messages, partitions, .. } = input;
    let broker = input.serve()?;
    let job = |threads| time(input.job(&broker, discard).threads(threads), messages);
    let runs = repeat(rounds, || {
        let bare = with_cpu(|| bare_loop(&broker.address, input))?;
        Ok::<_, BoxError>([bare, with_cpu(|| job(1))?, with_cpu(|| job(2))?])
    })?;
    print_header(
        &format!("{messages} messages in {partitions} partitions."),
        &["Consumer", "M messages a second", "Of the loop's rate", "CPU seconds"],
    );
    let bare = median(&runs, |run| run[0].0);
    let names = ["bare loop", "hot items, 1 thread", "hot items, 2 threads"];
    for (at, name) in names.into_iter().enumerate() {
        let (own, cpu) = (median(&runs, |run| run[at].0), median(&runs, |run| run[at].1));
        let (rate, share) = (messages as f64 / own / 1e6, 100.0 * bare / own);
        println!("| {name} | {rate:.2} | {share:.0}% | {cpu:.2} |");
    }
    Ok(())
}

/// What `run` gives, and the process's CPU seconds meanwhile. Those include threads that have ended.
fn with_cpu(run: impl FnOnce() -> Result<f64, BoxError>) -> Result<(f64, f64), BoxError> {
    let so_far = || -> Result<f64, BoxError> {
        let stat = std::fs::read_to_string("/proc/self/stat")?;
        // The user and the system time, in ticks of 10 ms.
        let times = stat
            .rsplit(')')
            .next()
            .unwrap_or_default()
            .split_whitespace()
            .skip(11)
            .take(2);
        Ok(times.map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
    };
    let before = so_far()?;
    Ok((run()?, so_far()? - before))
}

fn slow_sink(input: &Input) -> Result<(), BoxError> {
    let &Input { messages, partitions, .. } = input;
    let (broker, mut rows) = (input.serve()?, 0_u64);
    let sleep = move |_| {
        rows += 1;
        if rows % 200 == 0 {
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    let seconds = time(input.job(&broker, |rows| rows.for_each(sleep)), messages)?;
    println!(
        "{messages} messages in {partitions} partitions in {seconds:.1} s, with a peak of {} MiB",
        peak_memory()?
    );
    Ok(())
}

fn stuck_sink(input: &Input, seconds: u64) -> Result<(), BoxError> {
    let broker = input.serve()?;
    let (release, released) = std::sync::mpsc::channel::<()>();
    let wait = move |_| _ = released.recv();
    let job = input.job(&broker, |rows| rows.for_each(wait)).spawn()?;
    std::thread::sleep(2 * WARM_UP);
    let before = resident_memory()?;
    std::thread::sleep(Duration::from_secs(seconds));
    let (after, read) = (resident_memory()?, job.status().report.records_in);
    println!(
        "stuck after {read} messages: {before} MiB at first, and {after} MiB {seconds} s later"
    );
    job.stop();
    drop(release);
    Ok(job.wait().map(drop)?)
}

fn idle(partitions: i32, seconds: u64) -> Result<(), BoxError> {
    let broker = Served::start(0, partitions, false)?;
    let job = hot_items(
        kafka_source(&broker.address, [TOPIC])
            .idle_after(Span::from_secs(1))
            .csv(),
        discard,
    )
    .spawn()?;
    std::thread::sleep(WARM_UP);
    let (started, before) = (Instant::now(), cpu_time()?);
    std::thread::sleep(Duration::from_secs(seconds));
    let share = cpu_time()?.saturating_sub(before).div_duration_f64(started.elapsed());
    let idle = job.status().operators[0]
        .partitions
        .iter()
        .filter(|its| its.is_idle)
        .count();
    println!(
        "{idle} of {partitions} partitions are idle, and take {:.1}% of a core",
        100.0 * share
    );
    job.stop();
    Ok(job.wait().map(drop)?)
}

fn main() -> Result<(), BoxError> {
    match Measurement::parse() {
        Measurement::Rate { input, rounds } => rate(&input, rounds),
        Measurement::SlowSink { input } => slow_sink(&input),
        Measurement::StuckSink { input, seconds } => stuck_sink(&input, seconds),
        Measurement::Idle { partitions, seconds } => idle(partitions, seconds),
        Measurement::Broker { topics, messages, partitions, login, avro } => {
            serve(&topics, messages, partitions, &login, avro)
        }
    }
}
