use std::convert::Infallible;
use std::num::NonZeroU8;

use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::{DeleteMessageBatchRequestEntry, MessageSystemAttributeName};
use futures_util::future::try_join_all;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::client::{Account, Problem, queue_url};
use super::{Credentials, wire};
use crate::Error;
use crate::broker::{Intake, Interruption};

const DEFAULT_RECEIVERS: u8 = 2;

/// A queue to consume.
#[derive(Clone, Debug, Deserialize, bon::Builder)]
#[serde(deny_unknown_fields)]
#[builder(on(String, into))]
#[non_exhaustive]
pub struct SqsSource {
    /// Its name or its URL.
    pub queue: String,

    pub region: String,

    /// In place of AWS's own, for a private endpoint or an emulator.
    pub endpoint: Option<String>,

    /// Without them, the AWS SDK's usual chain: environment, profile, web identity, instance role.
    pub credentials: Option<Credentials>,

    /// How many requests for ten messages run at once: 2 by default.
    pub receivers: Option<NonZeroU8>,
}

impl SqsSource {
    pub(crate) async fn reader(&self) -> Result<Reader, Error> {
        if self.queue.is_empty() {
            return Err(Error::setting("queue", "must not be empty"));
        }
        let account = Account {
            region: &self.region,
            endpoint: self.endpoint.as_deref(),
            credentials: self.credentials.as_ref(),
        };
        Ok(Reader {
            client: account.client().await?,
            queue: self.queue.clone(),
            receivers: self.receivers.map_or(DEFAULT_RECEIVERS, NonZeroU8::get),
        })
    }
}

pub(crate) struct Reader {
    client: Client,
    queue: String,
    receivers: u8,
}

impl Reader {
    pub async fn consume(&self, intake: &Intake, shutdown: &CancellationToken) -> Option<Interruption> {
        let pumping = async {
            let url = queue_url(&self.client, &self.queue).await?;
            tracing::info!(source = %intake.source(), queue = self.queue, "consuming from SQS");
            // A FIFO queue gives out no more of a group until what it gave is deleted, so
            // receivers cannot overtake each other.
            try_join_all((0..self.receivers).map(|_| self.pump(&url, intake))).await
        };
        let ended = shutdown.run_until_cancelled(pumping).await?;
        ended.err().map(|problem| problem.text)
    }

    async fn pump(&self, url: &str, intake: &Intake) -> Result<Infallible, Problem> {
        let queue = url.rsplit('/').next().unwrap_or(url);
        loop {
            let request = (self.client.receive_message().queue_url(url))
                .max_number_of_messages(10)
                .wait_time_seconds(20)
                .message_attribute_names("All")
                .message_system_attribute_names(MessageSystemAttributeName::MessageGroupId);
            let mut received = request.send().await?.messages.unwrap_or_default();
            if received.is_empty() {
                continue;
            }
            let handles: Vec<_> = received.iter_mut().filter_map(|it| it.receipt_handle.take()).collect();
            let messages: Vec<_> = received.into_iter().map(|it| wire::decode(queue, it)).collect();
            intake.store(messages).await;
            self.delete(url, handles, intake).await?;
        }
    }

    async fn delete(&self, url: &str, handles: Vec<String>, intake: &Intake) -> Result<(), Problem> {
        let mut request = self.client.delete_message_batch().queue_url(url);
        for (index, handle) in handles.into_iter().enumerate() {
            let entry = DeleteMessageBatchRequestEntry::builder().id(index.to_string()).receipt_handle(handle);
            request = request.entries(entry.build().expect("the id and the handle are set"));
        }
        // A batch succeeds even when its entries fail. Those come again, as duplicates.
        for failed in request.send().await?.failed {
            let (source, code) = (intake.source(), failed.code);
            tracing::warn!(%source, code, "SQS did not delete a stored message");
        }
        Ok(())
    }
}
