// One private PostgreSQL for the run, with a migrated database that each test copies.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";

import { expect } from "@playwright/test";
import pg from "pg";

import { postgres, postroom } from "./programs";

export const TEMPLATE = "shop";
export const PASSWORD = "a password for the tests";

export const OPERATORS = {
  admin: ["admin@example.test", "--role", "admin", "--all-tenants"],
  acme: ["acme@example.test", "--role", "operator", "--tenant", "acme"],
  globex: ["globex@example.test", "--role", "operator", "--tenant", "globex"],
  viewer: ["viewer@example.test", "--role", "viewer", "--tenant", "acme"],
} as const;

/** Postroom always connects as `shop`, which is no superuser. */
export function databaseUrl(database: string, login: "shop" | "postgres" = "shop"): string {
  return `postgres://${login}@127.0.0.1:${process.env.CLUSTER_PORT}/${database}`;
}

export async function asSuperuser(statement: string, database = "postgres"): Promise<void> {
  await run(databaseUrl(database, "postgres"), statement);
}

async function run(url: string, statement: string): Promise<void> {
  const client = new pg.Client(url);
  await client.connect();
  await client.query(statement).finally(() => client.end());
}

export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

/** PostgreSQL refuses to run as root. */
function owner(): { uid: number; gid: number } | undefined {
  const id = (flag: string) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }));
  return process.getuid?.() === 0 ? { uid: id("-u"), gid: id("-g") } : undefined;
}

async function fillTemplate(): Promise<void> {
  await expect(() => asSuperuser("create role shop login createrole")).toPass({ timeout: 60_000 });
  await asSuperuser(`create database ${TEMPLATE} owner shop`);
  const env = { ...process.env, DATABASE_URL: databaseUrl(TEMPLATE) };
  execFileSync(postroom(), ["migrate"], { env });
  await run(env.DATABASE_URL, readFileSync(path.join(import.meta.dirname, "shop.sql"), "utf8"));
  for (const operator of Object.values(OPERATORS)) {
    execFileSync(postroom(), ["user", "add", ...operator, "--password-stdin"], { env, input: PASSWORD, stdio: "pipe" });
  }
}

export default async function start(): Promise<() => Promise<void>> {
  const folder = mkdtempSync(path.join(tmpdir(), "postroom-end2end-"));
  const user = owner();
  if (user) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder };
  const init = ["-D", folder, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
  execFileSync(postgres("initdb"), init, options);

  process.env.CLUSTER_PORT = String(await freePort());
  const listen = ["-h", "127.0.0.1", "-p", process.env.CLUSTER_PORT, "-k", ""];
  const server = spawn(postgres("postgres"), ["-D", folder, ...listen], { ...options, stdio: "ignore" });
  const ended = once(server, "exit");
  const stop = async () => {
    server.kill("SIGQUIT");
    await ended;
    rmSync(folder, { recursive: true });
  };
  await fillTemplate().catch(async (error: unknown) => {
    await stop();
    throw error;
  });
  return stop;
}
