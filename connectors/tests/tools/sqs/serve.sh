# shellcheck shell=bash
# moto, an emulator of SQS. Ports: HTTP.

prepare() { :; }

start() {
  export AWS_EC2_METADATA_DISABLED=true
  exec "${cache:?}/python/bin/moto_server" --host 127.0.0.1 --port "$1"
}
