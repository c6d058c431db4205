"""Serves moto's SQS on a loopback port, with the queues `events` and `events.fifo`.

moto breaks the order of a FIFO group in two ways that SQS does not. A long poll decides which groups
are busy when it starts, and not when it takes messages. And when several messages of a group time
out together, it gives out the last of them first. Both are mended here, so that a message out of
order in a test is Postroom's fault.
"""

import logging
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.moto_server.werkzeug_app import create_backend_app
from moto.sqs.models import Message, sqs_backends
from werkzeug.serving import run_simple

backend = sqs_backends[DEFAULT_ACCOUNT_ID]["us-east-1"]
receive_now = backend.receive_message
lock = threading.RLock()


def receive(name: str, count: int, wait: int, *rest: Any) -> list[Message]:
    deadline = time.monotonic() + wait
    while True:
        with lock:
            in_flight = backend.get_queue(name).pending_messages
            in_flight -= {message for message in in_flight if message.visible}
            messages = receive_now(name, count, 0, *rest)
        if messages or time.monotonic() >= deadline:
            return messages
        time.sleep(0.1)


def locked(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **named: Any) -> Any:
        with lock:
            return method(*arguments, **named)

    return call


if __name__ == "__main__":
    vars(backend).update(
        receive_message=receive,
        send_message=locked(backend.send_message),
        delete_message=locked(backend.delete_message),
        change_message_visibility=locked(backend.change_message_visibility),
    )
    backend.create_queue("events", VisibilityTimeout="3")
    backend.create_queue("events.fifo", VisibilityTimeout="3", FifoQueue="true")
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    run_simple("127.0.0.1", int(sys.argv[1]), create_backend_app("sqs"), threaded=True)
