// npm's oidc-provider on loopback. It goes by "localhost", so that to the browser it is another site than the console.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

import Provider from "oidc-provider";

import { CLIENT } from "./sso";

const FORM = '<form method="post"><input name="login" aria-label="Login"><button>Continue</button></form>';

export class IdentityProvider {
  issuer = "";
  /** Each person's groups, by their login. */
  readonly groups = new Map<string, string[]>();

  private provider?: Provider;
  private readonly server = createServer((request, response) => {
    if (!this.provider) response.writeHead(503).end();
    else if (request.url?.startsWith("/interaction/")) void this.interact(this.provider, request, response);
    else void this.provider.callback()(request, response);
  });

  /** It answers 503 until it is opened. */
  async listen(): Promise<void> {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.issuer = `http://localhost:${(this.server.address() as AddressInfo).port}`;
  }

  /** Serves the console at `origin` from now on, with a new signing key. Groups are only at the UserInfo endpoint. */
  open(origin: string): void {
    const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
    this.provider = new Provider(this.issuer, {
      clients: [{ client_id: CLIENT.id, client_secret: CLIENT.secret, redirect_uris: [`${origin}/sign-in/callback`] }],
      jwks: { keys: [{ ...key, kid: randomUUID() }] },
      cookies: { keys: ["the key of the tests"] },
      claims: { email: ["email"], profile: ["groups"] },
      pkce: { required: () => true },
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
      // Its own pages load a font from the internet.
      features: { devInteractions: { enabled: false } },
      renderError: (context, error) => void (context.body = error),
      findAccount: (_, sub) => ({
        accountId: sub,
        claims: () => ({ sub, email: `${sub}@example.test`, groups: this.groups.get(sub) }),
      }),
    });
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }

  private async interact(provider: Provider, request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (request.method === "GET") return void response.writeHead(200, { "content-type": "text/html" }).end(FORM);
    const accountId = new URLSearchParams(await text(request)).get("login") ?? "";
    const grant = new provider.Grant({ accountId, clientId: CLIENT.id });
    grant.addOIDCScope("openid email profile");
    const consent = { grantId: await grant.save() };
    await provider.interactionFinished(request, response, { login: { accountId }, consent });
  }
}
