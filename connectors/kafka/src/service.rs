//! Gives each client a thread that takes its events, renews its token, and in the end closes it.
//!
//! librdkafka queues errors, statistics and delivery reports until the client is polled. The client's
//! owner cannot be relied on for that, since a slow job holds it up and a quiet one does not call it.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::admin::AdminClient;
use rdkafka::client::Client;
use rdkafka::config::FromClientConfigAndContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, Producer};
use streamdsl_runtime::Error;
use streamdsl_runtime::connector::Result;

use crate::events::ClientEvents;
use crate::oauth::TokenRenewal;

/// How often the thread looks at the token, and at whether the client is still in use.
const TURN: Duration = Duration::from_millis(100);

pub(crate) type KafkaConsumer = BaseConsumer<ClientEvents>;
pub(crate) type KafkaProducer = BaseProducer<ClientEvents>;
pub(crate) type KafkaAdmin = AdminClient<ClientEvents>;

/// A consumer, a producer or an admin client.
pub(crate) trait KafkaClient:
    FromClientConfigAndContext<ClientEvents> + Send + Sync + 'static
{
    fn handle(&self) -> &Client<ClientEvents>;

    /// Passes the client's events to its `ClientEvents`, for at most so long.
    fn serve(&self, time: Duration);
}

impl KafkaClient for KafkaConsumer {
    fn handle(&self) -> &Client<ClientEvents> {
        self.client()
    }

    fn serve(&self, time: Duration) {
        // Messages go to a `MessageQueue`. One that came here would be lost without a trace.
        if let Some(Ok(_)) = self.poll(time) {
            self.context().latest().fatal_error = Some("a message has bypassed its queue".into());
        }
    }
}

impl KafkaClient for KafkaProducer {
    fn handle(&self) -> &Client<ClientEvents> {
        self.client()
    }

    fn serve(&self, time: Duration) {
        self.poll(time);
    }
}

impl KafkaClient for KafkaAdmin {
    fn handle(&self) -> &Client<ClientEvents> {
        self.inner()
    }

    /// It has no events, and lives only for a few requests.
    fn serve(&self, time: Duration) {
        std::thread::sleep(time);
    }
}

/// Starts the client's thread, which outlasts all other references to the client. So no job waits for a
/// client to close, which can take as long as a broker is gone.
pub(crate) fn start<C: KafkaClient>(
    client: C,
    mut renewal: Option<TokenRenewal>,
) -> Result<Arc<C>> {
    let client = Arc::new(client);
    let served = client.clone();
    let serve = move || {
        while Arc::strong_count(&served) > 1 {
            served.serve(TURN);
            if let Some(Err(why)) = renewal.as_mut().map(|renewal| renewal.renew(served.handle()))
                && served.handle().context().may_warn("token")
            {
                tracing::warn!("cannot renew the token for Kafka, and will keep trying: {why}");
            }
        }
    };
    let thread = std::thread::Builder::new().name("kafka".into()).spawn(serve);
    thread.map_err(|cause| Error::io("cannot start a Kafka client's thread", cause))?;
    Ok(client)
}
