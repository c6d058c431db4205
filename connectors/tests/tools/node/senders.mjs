// Signs webhook requests with the libraries that exist only for Node.js. Reads one JSON object from
// standard input, and writes one.
import process from "node:process";
import { text } from "node:stream/consumers";

/** @type {{secret: string, body: string, id: string}} */
const { secret, body, id } = JSON.parse(await text(process.stdin));

async function github() {
  const { sign } = await import("@octokit/webhooks-methods");
  return {
    "x-hub-signature-256": await sign(secret, body),
    "x-github-delivery": id,
    "x-github-event": "issues",
  };
}

async function shopify() {
  const { getHmac } = await import("@shopify/shopify-api/test-helpers");
  return {
    "x-shopify-hmac-sha256": getHmac(body, secret),
    "x-shopify-webhook-id": id,
    "x-shopify-topic": "orders/create",
  };
}

const headers = await (process.argv.at(-1) === "github" ? github() : shopify());
process.stdout.write(JSON.stringify({ headers, body }));
