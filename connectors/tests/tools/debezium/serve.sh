# shellcheck shell=bash
# Kafka Connect with Debezium, running the folder's connector.json.
# Ports: Connect's own, and that of a Kafka broker which is already running.

prepare() {
  mkdir plugins
  ln -s "${cache:?}/debezium" plugins/debezium
  cat >connect.properties <<CONF
listeners=http://127.0.0.1:$1
bootstrap.servers=127.0.0.1:$2
plugin.path=$PWD/plugins
plugin.discovery=service_load
config.providers=env
config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
offset.storage.file.filename=$PWD/offsets
offset.flush.interval.ms=1000
CONF
}

start() {
  export DEBEZIUM_PASSWORD=debezium-password
  small_java org.apache.kafka.connect.cli.ConnectStandalone connect.properties connector.json
}
