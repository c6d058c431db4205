"""Stores an order and its event in one transaction: python place_order.py acme 4200"""

import json
import sys

from sqlalchemy import text
from sqlalchemy.orm import Session

from shop import Order, engine

EMIT = text("select postroom.emit(:tenant, 'order', :order_id, 'order.placed', cast(:payload as json))")


def place_order(tenant: str, cents: int) -> int:
    with Session(engine) as session, session.begin():
        order = Order(tenant=tenant, cents=cents)
        session.add(order)
        session.flush()
        payload = json.dumps({"order": order.id, "cents": cents})
        session.execute(EMIT, {"tenant": tenant, "order_id": str(order.id), "payload": payload})
        return order.id


if __name__ == "__main__":
    print(place_order(sys.argv[1], int(sys.argv[2])))
