use postroom::ingress::ArrivalCounter;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;

/// What this replica's sources have acknowledged, and not stored for a consumer.
#[derive(Debug)]
pub struct Unwanted(pub ArrivalCounter);

impl Collector for Unwanted {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let help = "Messages of a type that the consumer does not want.";
        let mut family = encoder.encode_descriptor("unwanted", help, None, MetricType::Counter)?;
        for ((source, consumer), count) in self.0.unwanted_since_start() {
            let labels = [("source", source.to_string()), ("consumer", consumer.to_string())];
            ConstCounter::new(count).encode(family.encode_family(&labels)?)?;
        }
        Ok(())
    }
}
