// Adds one job for each argument, as: node dist/produce.js evt_1 evt_2
import { Queue } from "bullmq";
import { connection, QUEUE, type Delivery } from "./queue.js";

const queue = new Queue<Delivery>(QUEUE, { connection });
for (const eventId of process.argv.slice(2)) {
  const delivery = { tenant: "acme", eventId, payload: '{"cents": 9007199254740993}' };
  await queue.add("payment.received", delivery, { attempts: 10, backoff: { type: "exponential", delay: 1000 } });
}
await queue.close();
