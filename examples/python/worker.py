"""Handles the consumer `billing`: python worker.py [--once]

Run `postroom serve` beside it, for the console, incidents, retention and recovery runs.
"""

import json
import os
import socket
import sys
import time

from psycopg.errors import DeadlockDetected, SerializationFailure
from sqlalchemy import select, text
from sqlalchemy.orm import Session

from shop import Order, engine

WORKER = f"{socket.gethostname()}:{os.getpid()}"

CLAIM = text("select id, lease, tenant, body from postroom.claim('billing', worker => :worker)")
START = text("select postroom.start(:id, :lease)")
COMPLETE = text("select postroom.complete(:id, :lease)")
FAIL = text("select postroom.fail(:id, :lease, :error)")
RELEASE = text("select postroom.release(:id, :lease)")

# At a stricter level, workers' claims would fail each other. The handler keeps the database's default.
bookkeeping = engine.execution_options(isolation_level="READ COMMITTED")


def mark_paid(session: Session, tenant: str, body: bytes) -> None:
    order = select(Order).filter_by(tenant=tenant, id=json.loads(body)["order"])
    session.scalars(order).one().paid = True


def handle_next() -> bool:
    """Returns whether there was a message."""
    # The claim commits by itself, so that a crash in the handler is counted.
    with bookkeeping.begin() as connection:
        message = connection.execute(CLAIM, {"worker": WORKER}).first()
    if message is None:
        return False

    lease = {"id": message.id, "lease": message.lease}
    try:
        with Session(engine) as session, session.begin():
            session.execute(START, lease)
            mark_paid(session, message.tenant, message.body)
            # Raises if the lease was lost, so the handler's writes can never commit twice.
            session.execute(COMPLETE, lease)
    except Exception as error:
        with bookkeeping.begin() as connection:
            if isinstance(getattr(error, "orig", None), (SerializationFailure, DeadlockDetected)):
                connection.execute(RELEASE, lease)  # It only lost a race, so it spends no attempt.
            else:
                connection.execute(FAIL, {**lease, "error": f"{type(error).__name__}: {error}"})
    return True


if __name__ == "__main__":
    while True:
        if not handle_next():
            if "--once" in sys.argv:
                break
            time.sleep(0.25)
