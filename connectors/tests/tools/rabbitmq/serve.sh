# shellcheck shell=bash
# Ports: AMQP, AMQP over mutual TLS, the port mapper, Erlang distribution. It has a quorum queue, `events`.

prepare() {
  echo '[].' >plugins
  cat >definitions.json <<JSON
{
  "vhosts": [{"name": "/"}],
  "users": [
    {"name": "postroom", "password": "rabbit-password", "tags": []},
    {"name": "reader", "password": "rabbit-password", "tags": []}
  ],
  "permissions": [
    {"user": "postroom", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"},
    {"user": "reader", "vhost": "/", "configure": "^$", "write": "^$", "read": ".*"}
  ],
  "queues": [{"name": "events", "vhost": "/", "durable": true, "auto_delete": false, "arguments": {"x-queue-type": "quorum"}}]
}
JSON
  cat >rabbitmq.conf <<CONF
listeners.tcp.1 = 127.0.0.1:$1
listeners.ssl.1 = 127.0.0.1:$2
ssl_options.cacertfile = $PWD/ca.pem
ssl_options.certfile = $PWD/server.pem
ssl_options.keyfile = $PWD/server.key
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = true
definitions.import_backend = local_filesystem
definitions.local.path = $PWD/definitions.json
log.console = true
log.console.level = warning
log.file = false
CONF
}

start() {
  export PATH=${cache:?}/rabbitmq/bin:$PATH HOME=$PWD
  export ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT=$3 RABBITMQ_DIST_PORT=$4
  # Through the environment, since the short-lived nodes that it starts must get it too.
  export ERL_AFLAGS='-kernel inet_dist_use_interface {127,0,0,1}'
  export RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+S 1 +sbwt none +sbwtdcpu none +sbwtdio none'
  export RABBITMQ_NODENAME=rabbit@localhost RABBITMQ_CONFIG_FILE=$PWD/rabbitmq.conf
  export RABBITMQ_CONF_ENV_FILE=$PWD/none RABBITMQ_ENABLED_PLUGINS_FILE=$PWD/plugins
  export RABBITMQ_MNESIA_BASE=$PWD/data RABBITMQ_LOG_BASE=$PWD/logs
  # Started here, or Erlang would start it as a daemon that outlives the tests.
  epmd &
  until epmd -names >/dev/null 2>&1; do sleep 0.1; done
  exec rabbitmq-server
}
