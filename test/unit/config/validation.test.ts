import { expect, test } from 'vitest';
import { parseSettings } from '../../../runtime/config/settings.ts';
import { CONFIG_SECTIONS } from '../../../runtime/installed-extensions.ts';

const AGENT = '[agents.main]\nmodel = "playbook/echo"\n';
const parse = (text, options = {}) =>
  parseSettings(text, {
    file: '/etc/troupe.toml',
    dataDir: '/srv/troupe',
    toolNames: [],
    sections: CONFIG_SECTIONS,
    ...options,
  });

test('a label whose name ends in _env is not treated as a secret variable', async () => {
  const { secretEnv } = await parse(`${AGENT}labels = { deploy_env = "prod-eu", build_env = "PATH" }`);
  expect(secretEnv).not.toContain('PATH');
});

test.each([
  '[providers.a]\nkind = "openai"\nbase_url',
  '[channels.a]\nkind = "signal"\nallow = ["+15550100"]\nbase_url',
  '[mcp.a]\nurl',
  '[tracing]\nurl',
])('a token as the URL user name is rejected and omitted from the error, in %j', async (key) => {
  const refusal = await parse(`${AGENT}${key} = "http://hunter2@localhost"`).catch((error) => error);
  expect(refusal.message).toMatch(/url must not hold a/);
  expect(refusal.message).not.toContain('hunter2');
});

test("a node accepts the daemon's config file, and treats all its secret variables as secret", async () => {
  const text = `
    [agents.main]
    model = "playbook/greet"
    [agents.coder]
    acp = ["coder"]
    secrets_env = ["CODER_KEY"]
    [[playbooks.greet.steps]]
    calls = [{ tool = "shell", args = { command = "true" } }]
    [channels.phone]
    kind = "telegram"
    token_env = "BOT_TOKEN"
    allow = [1]
    agent = "main"`;
  const { secretEnv } = await parse(text, { forNode: true });
  expect(secretEnv).toEqual(expect.arrayContaining(['CODER_KEY', 'BOT_TOKEN']));
});

test.each([
  ['model =\u00a0"a/b"', 'Column 8 has the character U+00A0'],
  ['model\u00a0= "a/b"', 'Column 6 has the character U+00A0'],
  ['model = “a/b”', 'Column 9 has the character U+201C'],
])('a syntax error names the non-ASCII lookalike character in %j', (line, cause) =>
  expect(parse(`[agents.main]\n${line}`)).rejects.toThrow(cause),
);
