import { PASSWORD } from "../support/cluster";
import { test as base, button, expect } from "../support/fixtures";
import { CLIENT, letAnHourPass, signInButton } from "../support/sso";
import { Keycloak, REALM } from "./keycloak";

const test = base.extend<{ keycloak: Keycloak }>({
  keycloak: async ({}, use) => {
    const keycloak = new Keycloak();
    try {
      await keycloak.start();
      await use(keycloak);
    } finally {
      await keycloak.stop();
    }
  },
  configFile: async ({ keycloak }, use) => {
    process.env.ISSUER = `${keycloak.url}/realms/${REALM}`;
    await use("sso.toml");
  },
});

const GROUPS = ["postroom:acme:operator", "postroom:globex:viewer"];

/** Set up as the manual says. */
function realm(origin: string): object {
  const config = { "claim.name": "groups", "full.path": "false", "id.token.claim": "true" };
  const mapper = { name: "groups", protocol: "openid-connect", protocolMapper: "oidc-group-membership-mapper", config };
  const client = {
    clientId: CLIENT.id,
    secret: CLIENT.secret,
    redirectUris: [`${origin}/sign-in/callback`],
    attributes: { "pkce.code.challenge.method": "S256" },
    protocolMappers: [mapper],
  };
  const user = {
    username: "kim",
    firstName: "Kim",
    lastName: "Example",
    email: "kim@example.test",
    emailVerified: true,
    enabled: true,
    credentials: [{ type: "password", value: PASSWORD }],
    groups: GROUPS,
  };
  return { realm: REALM, enabled: true, clients: [client], groups: GROUPS.map((name) => ({ name })), users: [user] };
}

test("Keycloak signs a person in, rotates its key, removes their groups and goes down", async ({
  site,
  keycloak,
  page,
}) => {
  const ids = async (route: string) => (await keycloak.admin<{ id: string }[]>("GET", route)).map(({ id }) => id);
  const renew = async () => {
    await letAnHourPass(site, page);
    await page.goto("/account", { waitUntil: "commit" });
  };
  await keycloak.admin("POST", "", realm(site.url));
  const groups = `/${REALM}/users/${(await ids(`/${REALM}/users`))[0]}/groups`;
  const [acme, globex] = await ids(groups);

  await expect(async () => {
    await page.goto("/account");
    await signInButton(page).click();
    await expect(page.locator("#username")).toBeVisible({ timeout: 10_000 });
  }).toPass();
  await page.locator("#username").fill("kim");
  await page.locator("#password").fill(PASSWORD);
  await button(page, "Sign In").click();
  await expect(page.locator(".chip")).toHaveText(["operator on acme", "viewer on globex"]);
  await expect(page.locator(".heading")).toContainText("kim@example.test (sso-");

  const providerType = "org.keycloak.keys.KeyProvider";
  const [oldKey] = await ids(`/${REALM}/components?type=${providerType}&name=rsa-generated`);
  const newKey = { name: "next", providerId: "rsa-generated", providerType, config: { priority: ["200"] } };
  await keycloak.admin("POST", `/${REALM}/components`, newKey);
  await keycloak.admin("DELETE", `/${REALM}/components/${oldKey}`);
  await keycloak.admin("DELETE", `${groups}/${acme}`);
  await renew();
  await expect(page.locator(".chip")).toHaveText(["viewer on globex"]);

  await keycloak.admin("DELETE", `${groups}/${globex}`);
  await renew();
  await expect(page.getByRole("alert")).toContainText("No group gives kim@example.test");

  await keycloak.stop();
  await expect(async () => {
    const answer = await page.request.get("/sign-in/provider", { maxRedirects: 0 });
    expect(answer.headers().location).toMatch(/^\/sign-in/);
  }).toPass();
  await page.goto("/sign-in");
  await expect(page.getByRole("alert")).toContainText("The identity provider cannot be reached.");
});
