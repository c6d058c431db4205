// Signs webhook requests with the senders' libraries for Node.js. Where a library only verifies, the
// request is signed here and the library must accept it. Reads one JSON object from standard input,
// and writes one.
import assert from "node:assert";
import { Buffer } from "node:buffer";
import { createHmac, generateKeyPairSync, sign } from "node:crypto";
import process from "node:process";
import { parse } from "node:querystring";
import { text } from "node:stream/consumers";

/** @type {{secret: string, body: string, id: string, url: string}} */
const { secret, body, id, url } = JSON.parse(await text(process.stdin));

const seconds = () => Math.floor(Date.now() / 1000);

/** @type {(signed: string, encoding: "hex" | "base64") => string} */
const hmac = (signed, encoding) => createHmac("sha256", secret).update(signed).digest(encoding);

/** @type {Record<string, () => Promise<{headers: object, query?: string, secret?: string}>>} */
const senders = {
  async github() {
    const { sign } = await import("@octokit/webhooks-methods");
    const signature = await sign(secret, body);
    return { headers: { "x-hub-signature-256": signature, "x-github-delivery": id, "x-github-event": "issues" } };
  },

  async shopify() {
    const { getHmac } = await import("@shopify/shopify-api/test-helpers");
    const signature = getHmac(body, secret);
    return {
      headers: { "x-shopify-hmac-sha256": signature, "x-shopify-webhook-id": id, "x-shopify-topic": "orders/create" },
    };
  },

  async paddle() {
    const { Paddle } = await import("@paddle/paddle-node-sdk");
    const at = seconds();
    const signature = `ts=${at};h1=${hmac(`${at}:${body}`, "hex")}`;
    assert(await new Paddle("unused").webhooks.isSignatureValid(body, secret, signature));
    return { headers: { "paddle-signature": signature } };
  },

  async square() {
    const { WebhooksHelper } = await import("square");
    const signatureHeader = hmac(url + body, "base64");
    const request = { requestBody: body, signatureHeader, signatureKey: secret, notificationUrl: url };
    assert(await WebhooksHelper.verifySignature(request));
    return { headers: { "x-square-hmacsha256-signature": signatureHeader } };
  },

  async linear() {
    const { LINEAR_WEBHOOK_SIGNATURE_HEADER, LinearWebhookClient } = await import("@linear/sdk/webhooks");
    const signature = hmac(body, "hex");
    assert(new LinearWebhookClient(secret).verify(Buffer.from(body), signature));
    return { headers: { [LINEAR_WEBHOOK_SIGNATURE_HEADER]: signature } };
  },

  async twilio() {
    const { getExpectedBodyHash, getExpectedTwilioSignature } = await import("twilio/lib/webhooks/webhooks.js");
    const query = body.startsWith("[") ? `?bodySHA256=${getExpectedBodyHash(body)}` : "";
    const signature = getExpectedTwilioSignature(secret, url + query, query ? {} : parse(body));
    return { headers: { "x-twilio-signature": signature }, query };
  },

  async hubspot() {
    const { Signature } = await import("@hubspot/api-client/lib/src/utils/signature.js");
    const request = { signature: "", clientSecret: secret, requestBody: body, url, timestamp: Date.now() };
    const signature = Signature.getSignature("POST", "v3", request);
    return { headers: { "x-hubspot-signature-v3": signature, "x-hubspot-request-timestamp": `${request.timestamp}` } };
  },

  async sendgrid() {
    const { EventWebhook, EventWebhookHeader } = await import("@sendgrid/eventwebhook");
    const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    const key = publicKey.export({ type: "spki", format: "der" }).toString("base64");
    const at = `${seconds() - 3600}`;
    const signature = sign("sha256", Buffer.from(at + body), privateKey).toString("base64");
    const library = new EventWebhook();
    assert(library.verifySignature(library.convertPublicKeyToECDSA(key), body, signature, at));
    return { headers: { [EventWebhookHeader.SIGNATURE()]: signature, [EventWebhookHeader.TIMESTAMP()]: at }, secret: key };
  },
};

process.stdout.write(JSON.stringify({ ...(await senders[process.argv.at(-1) ?? ""]()), body }));
