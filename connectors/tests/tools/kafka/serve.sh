# shellcheck shell=bash
# Ports: plain text, SASL over mutual TLS, the controller.

prepare() {
  cat server.key server.pem >keystore.pem
  cat >kafka.properties <<CONF
process.roles=broker,controller
node.id=1
log.dirs=$PWD/data
listeners=PLAINTEXT://127.0.0.1:$1,SASL_SSL://127.0.0.1:$2,CONTROLLER://127.0.0.1:$3
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:$3
ssl.keystore.type=PEM
ssl.keystore.location=$PWD/keystore.pem
ssl.truststore.type=PEM
ssl.truststore.location=$PWD/ca.pem
listener.name.sasl_ssl.ssl.client.auth=required
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
num.partitions=4
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=5000
log.cleaner.dedupe.buffer.size=2097152
CONF
  (small_java kafka.tools.StorageTool format --config kafka.properties \
    --cluster-id cG9zdHJvb20tdGVzdHMtMQ --add-scram 'SCRAM-SHA-512=[name=postroom,password=kafka-password]')
}

start() {
  small_java kafka.Kafka kafka.properties
}
