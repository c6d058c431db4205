export const QUEUE = "payments";

export const connection = { host: "127.0.0.1", port: Number(process.env.REDIS_PORT ?? 6379) };

export interface Delivery {
  tenant: string;
  eventId: string;
  /** JSON text, so that large numbers keep their digits on the way through JavaScript. */
  payload: string;
}
