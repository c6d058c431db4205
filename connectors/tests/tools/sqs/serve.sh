# shellcheck shell=bash
# moto, an emulator of SQS. Ports: HTTP. Soon after it starts, it has queues `events` and `events.fifo`.

prepare() { :; }

# The emulator takes the service and the region from the signature, and does not check it.
create_queue() {
  curl --silent --fail --noproxy '*' --retry 100 --retry-delay 1 --retry-connrefused "http://127.0.0.1:$1/" \
    --header 'Authorization: AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/sqs/aws4_request' \
    --data "Action=CreateQueue&QueueName=$2&Attribute.1.Name=VisibilityTimeout&Attribute.1.Value=3${3:-}"
}

start() {
  export AWS_EC2_METADATA_DISABLED=true
  (create_queue "$1" events && create_queue "$1" events.fifo '&Attribute.2.Name=FifoQueue&Attribute.2.Value=true') &
  exec "${cache:?}/python/bin/moto_server" --host 127.0.0.1 --port "$1"
}
