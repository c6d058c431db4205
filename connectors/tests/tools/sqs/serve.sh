# shellcheck shell=bash
# moto, an emulator of SQS. Ports: HTTP.

prepare() { :; }

start() {
  export AWS_EC2_METADATA_DISABLED=true
  exec "${cache:?}/python/bin/python" "${here:?}/python/sqs.py" "$1"
}
