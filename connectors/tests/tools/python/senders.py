"""Makes and checks webhook requests with the senders' own libraries.

Reads one JSON object from standard input, and writes one. Each library is imported only when it is
used, since together they take seconds to load.
"""

import json
import sys
from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]


def standard(job: Json) -> Json:
    from standardwebhooks import Webhook

    return with_prefix("webhook", Webhook(job["secret"]), job)


def svix(job: Json) -> Json:
    from svix.webhooks import Webhook

    return with_prefix("svix", Webhook(job["secret"]), job)


def with_prefix(prefix: str, signer: Any, job: Json) -> Json:
    at = datetime.fromtimestamp(job["timestamp"], UTC)
    headers = {
        f"{prefix}-id": job["id"],
        f"{prefix}-timestamp": str(job["timestamp"]),
        f"{prefix}-signature": signer.sign(job["id"], at, job["body"]),
    }
    return {"headers": headers, "body": job["body"]}


def stripe(job: Json) -> Json:
    from stripe import WebhookSignature

    header = WebhookSignature.generate_signature_header(
        job["body"], job["secret"], job["timestamp"]
    )
    return {"headers": {"stripe-signature": header}, "body": job["body"]}


def slack(job: Json) -> Json:
    from slack_sdk.signature import SignatureVerifier

    timestamp = str(job["timestamp"])
    signature = SignatureVerifier(job["secret"]).generate_signature(
        timestamp=timestamp, body=job["body"]
    )
    headers = {"x-slack-signature": signature, "x-slack-request-timestamp": timestamp}
    return {"headers": headers, "body": job["body"]}


def cloudevents(job: Json) -> Json:
    from cloudevents.core.bindings.http import to_binary_event, to_structured_event
    from cloudevents.core.v1.event import CloudEvent

    encode = to_binary_event if job["mode"] == "binary" else to_structured_event
    message = encode(CloudEvent(attributes=job["attributes"], data=job["data"]))
    return {"headers": message.headers, "body": message.body.decode()}


def verify(job: Json) -> Json:
    from standardwebhooks import Webhook, WebhookVerificationError

    try:
        Webhook(job["secret"]).verify(job["body"], job["headers"])
    except WebhookVerificationError:
        return {"verified": False}
    return {"verified": True}


if __name__ == "__main__":
    tasks = [standard, svix, stripe, slack, cloudevents, verify]
    task = next(task for task in tasks if task.__name__ == sys.argv[1])
    json.dump(task(json.load(sys.stdin)), sys.stdout)
