// Keycloak on loopback, from the archive that `connectors/tests/tools/install keycloak` fetches.

import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";

import { expect } from "@playwright/test";

import { freePort, PASSWORD } from "../support/cluster";

export const REALM = "company";

export class Keycloak {
  url = "";
  private readonly folder = mkdtempSync(path.join(tmpdir(), "postroom-keycloak-"));
  private server?: ChildProcess;

  async start(): Promise<void> {
    const installed = path.join(process.env.XDG_CACHE_HOME || path.join(homedir(), ".cache"), "postroom/keycloak");
    const archive = path.join(installed, readdirSync(installed).find((name) => name.endsWith(".tar.gz")) ?? "");
    execFileSync("tar", ["--extract", "--strip-components=1", "--file", archive, "-C", this.folder]);

    const port = await freePort();
    this.url = `http://localhost:${port}`;
    const options = ["start-dev", "--http-host=127.0.0.1", `--http-port=${port}`];
    const server = spawn(path.join(this.folder, "bin/kc.sh"), options, {
      env: {
        ...process.env,
        KC_BOOTSTRAP_ADMIN_USERNAME: "admin",
        KC_BOOTSTRAP_ADMIN_PASSWORD: PASSWORD,
        JAVA_OPTS: "-Xmx768m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Djava.net.preferIPv4Stack=true",
      },
      stdio: ["ignore", "pipe", "inherit"],
      // A group of its own, so that stopping it also stops the Java that its script runs.
      detached: true,
    });
    this.server = server;
    let log = "";
    for await (const line of createInterface(server.stdout)) {
      log += `${line}\n`;
      if (!line.includes("Listening on")) continue;
      server.stdout.resume();
      return expect(() => this.admin("GET", "")).toPass({ timeout: 120_000 });
    }
    throw new Error(`Keycloak ended:\n${log}`);
  }

  async stop(): Promise<void> {
    if (this.server?.pid && this.server.exitCode === null && this.server.signalCode === null) {
      process.kill(-this.server.pid, "SIGKILL");
      await once(this.server, "exit");
    }
    rmSync(this.folder, { recursive: true, force: true });
  }

  /** Calls the admin API under /admin/realms. */
  async admin<Answer = unknown>(method: string, route: string, body?: object): Promise<Answer> {
    const credentials = { grant_type: "password", client_id: "admin-cli", username: "admin", password: PASSWORD };
    const signIn = await fetch(`${this.url}/realms/master/protocol/openid-connect/token`, {
      method: "POST",
      body: new URLSearchParams(credentials),
    });
    const { access_token } = (await signIn.json()) as { access_token: string };
    const response = await fetch(`${this.url}/admin/realms${route}`, {
      method,
      headers: { authorization: `Bearer ${access_token}`, "content-type": "application/json" },
      body: body && JSON.stringify(body),
    });
    const answer = await response.text();
    expect(response.ok, `${method} ${route}: ${answer}`).toBe(true);
    return JSON.parse(answer || "null") as Answer;
  }
}
