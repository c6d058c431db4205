use anyhow::Result;
use postroom::{Payload, State};

use super::{create_topic_with, open};
use crate::outbox::{event, json};
use crate::stage::Stage;

#[tokio::test]
#[ignore = "needs the brokers from tests/tools/install"]
async fn a_topics_size_limit_fails_only_the_event_that_is_over_it() -> Result<()> {
    let (pipe, stage) = (open().await?, Stage::new().await?);
    let small = format!("{}-small", pipe.name);
    create_topic_with(&pipe.server, &small, 1, &[("max.message.bytes", "262144")]).await?;
    let _source = stage.serve(&pipe.source.replace(&pipe.name, &small)).await?;
    let sized = |bytes| Payload::bytes(vec![b'x'; bytes], "text/plain");
    let mut events = vec![event!("over", sized(300_000)), event!("tiny", json("1"))];
    for number in 0..30 {
        events.push(event!(number.to_string(), sized(100_000)));
    }

    let sent = stage.send(&pipe.destination.replace(&pipe.name, &small), events).await?;

    assert_eq!((sent[0].state, sent[0].cause.as_deref()), (State::Dead, Some("too large for the Kafka topic")));
    for event in &sent[1..] {
        assert_eq!(event.state, State::Completed, "{:?}", event.error);
    }
    assert_eq!(stage.wait_for_receipts(31).await?.len(), 31);
    Ok(())
}
