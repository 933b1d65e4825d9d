import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { ConfigError } from '../../../runtime/config/config-error.ts';
import { loadSettings, parseSettings } from '../../../runtime/config/settings.ts';

const toolNames = ['shell', 'sessions_spawn', 'read_file'];
const parse = (text) =>
  parseSettings(text, { file: '/etc/troupe/troupe.toml', dataDir: '/srv/troupe', toolNames });
const getParseError = (text) =>
  parse(text).then(
    () => expect.unreachable(),
    (error) => error,
  );

const VALID_CONFIG = `# A comment with [brackets] and key = "value"
default_agent = "main"
workspace = "work"
webhook_secret_env = "HOOK_SECRET"

[providers.local]
kind = "openai-compatible"
base_url = "http://127.0.0.1:8080/v1"
api_key_env = "LOCAL_KEY"

[providers.local.models."qwen3.5:8b"]
context_window = 32000

[agents.main]
prompt = """
[agents.other]
model = 'inside a string'
"""
model = "local/qwen3.5:8b"
tools = ["shell"]

[[playbooks.demo.steps]]
say = "one"

[[playbooks.demo.steps]]
wait_seconds = 1
calls = [{ tool = "read_file", args = { path = "x" } }]
`;

function createTempDirectory() {
  const path = mkdtempSync(join(tmpdir(), 'troupe-settings-'));
  onTestFinished(() => rmSync(path, { recursive: true }));
  return path;
}

const VENDOR_KEYS = ['ANTHROPIC_API_KEY', 'OPENAI_API_KEY', 'GEMINI_API_KEY', 'GOOGLE_GENERATIVE_AI_API_KEY'];
beforeEach(() => VENDOR_KEYS.forEach((name) => vi.stubEnv(name, undefined)));
afterEach(() => void vi.unstubAllEnvs());

test('settings contain the agents, the workspace and the secret variable names of a config', async () => {
  const settings = await parse(VALID_CONFIG);
  expect(settings).toMatchObject({ defaultAgent: 'main', workspace: '/etc/troupe/work', example: false });
  expect([...settings.agents.keys()]).toEqual(['main']);
  expect(settings.catalog.resolve('local/qwen3.5:8b').contextWindow).toBe(32_000);
  expect(settings.secretEnv.sort()).toEqual([
    'ANTHROPIC_API_KEY',
    'GEMINI_API_KEY',
    'GOOGLE_GENERATIVE_AI_API_KEY',
    'HOOK_SECRET',
    'LOCAL_KEY',
    'OPENAI_API_KEY',
    'TROUPE_TOKEN',
  ]);
});

test('a byte order mark and CRLF line endings are ignored', async () => {
  expect((await parse(`\uFEFF${VALID_CONFIG.replaceAll('\n', '\r\n')}`)).config).toEqual(
    (await parse(VALID_CONFIG)).config,
  );
});

test.each([
  ['default_agent = "main"', 'default_agent = main', /not valid TOML/],
  ['default_agent = "main"', 'default_agent = "mian"', /default_agent names no agent: "mian"/],
  ['workspace = "work"', 'workspace = "/srv/troupe/work"', /workspace .* inside the data directory/],
  ['kind = "openai-compatible"', 'kind = "ollama"', /providers.local.kind must be one of "anthropic"/],
  ['base_url = "http://127.0.0.1:8080/v1"', 'base_url = "localhost:8080"', /base_url must be an http/],
  ['context_window = 32000', 'context_window = "32k"', /models."qwen3.5:8b".context_window must be a number/],
  [
    'context_window = 32000',
    'context_windw = 1',
    /context_windw is not a known key. The keys here are: context_window/,
  ],
  ['model = "local/qwen3.5:8b"', 'model = "remote/x"', /agents.main.model .* no provider named "remote"/],
  [
    'model = "local/qwen3.5:8b"',
    'model = "playbook/dmeo"',
    /no playbook named "dmeo". The playbooks are: echo, demo/,
  ],
  ['tools = ["shell"]', 'tools = ["shell", "bash"]', /agents.main.tools\[2\] names no tool: "bash"/],
  ['tools = ["shell"]', 'fallback = ["playbook/echo"]', /never stands in/],
  ['wait_seconds = 1', 'wait_seconds = -1', /playbooks.demo.steps\[2\].wait_seconds must be at least 0/],
  ['calls = [{ tool = "read_file"', 'calls = [{ tool = "read"', /steps\[2\].calls\[1\].tool names no tool/],
  ['api_key_env = "LOCAL_KEY"', 'api_key = "sk-hunter2"', /api_key must not be written in this file/],
  ['api_key_env = "LOCAL_KEY"', 'api_key_env = "sk-hunter2"', /must be the name of a variable/],
  [
    'api_key_env = "LOCAL_KEY"',
    `api_key_env = "gsk_hunter2${'aB3'.repeat(15)}"`,
    /must be the name of a variable/,
  ],
  ['api_key_env = "LOCAL_KEY"', 'api_key_env = sk-hunter2', /not valid TOML/],
  ['base_url = "http://', 'base_url = "http://me:hunter2@', /must not hold a password/],
])('%s changed to %s is refused with its file, line and cause', async (original, replacement, cause) => {
  const line = VALID_CONFIG.split('\n').findIndex((text) => text.startsWith(original)) + 1;
  const error = await getParseError(VALID_CONFIG.replace(original, replacement));
  expect(error.problems).toEqual([{ line, message: expect.stringMatching(cause) }]);
  expect(error.message).toContain(`/etc/troupe/troupe.toml:${line}: `);
  expect(error.message).not.toContain('hunter2');
});

test('a missing key is reported at its table, with every other problem', async () => {
  expect((await getParseError('\n[agents.a]\n[limits]\nmax_steps = 1.5')).problems).toEqual([
    { line: 2, message: 'agents.a.model is required.' },
    { line: 4, message: 'limits.max_steps must be a whole number.' },
  ]);
});

test('any edit of a config yields settings or a ConfigError with valid line numbers', async () => {
  const insert = fc.oneof(
    fc.string({ maxLength: 3 }),
    fc.constantFrom('\n', '"""', '[[', '.', '\n__proto__ = 1\n'),
  );
  await fc.assert(
    fc.asyncProperty(fc.nat(VALID_CONFIG.length), fc.nat(12), insert, async (offset, length, text) => {
      const edited = VALID_CONFIG.slice(0, offset) + text + VALID_CONFIG.slice(offset + length);
      const outcome = await parse(edited).catch((error) => error);
      if (!(outcome instanceof ConfigError))
        return void expect(outcome.agents.has(outcome.defaultAgent)).toBe(true);
      expect(outcome.problems).not.toEqual([]);
      for (const { line } of outcome.problems)
        expect(line ?? 1).toBeLessThanOrEqual(edited.split('\n').length);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('with no config and no key, the example is the default, and its commands contain no user input', async () => {
  const { agents, config, catalog, ...settings } = await parse('');
  expect(settings).toMatchObject({
    defaultAgent: 'example',
    example: true,
    workspace: '/srv/troupe-workspace',
  });
  expect(agents.get('echo').model).toBe('playbook/echo');
  for (const { model } of agents.values()) expect(catalog.resolve(model).isPlaybook).toBe(true);
  const calls = Object.values(config.playbooks).flatMap(({ steps }) =>
    steps.flatMap((step) => step.calls ?? []),
  );
  expect(JSON.stringify(calls).match(/\{\{.*?\}\}/g)).toEqual(['{{result.batch_id}}']);
});

test.each([
  ['ANTHROPIC_API_KEY', 'anthropic'],
  ['OPENAI_API_KEY', 'openai'],
  ['GEMINI_API_KEY', 'google'],
])('%s alone selects %s, and stays out of the source', async (name, kind) => {
  vi.stubEnv(name, 'sk-hunter2');
  const { agents, catalog, defaultAgent, example } = await parse('');
  const { source } = catalog.resolve(agents.get(defaultAgent).model);
  expect({ defaultAgent, example, source }).toMatchObject({
    defaultAgent: 'main',
    example: false,
    source: { kind, apiKeyEnv: name },
  });
  expect(JSON.stringify(source)).not.toContain('hunter2');
});

test('a provider that no agent uses is an error, even when a vendor key is set', async () => {
  const text = '[providers.local]\nkind = "openai-compatible"\nbase_url = "http://127.0.0.1:1/v1"';
  expect((await getParseError(text)).message).toContain('Add [agents.main] with model = "local/<model>"');
  vi.stubEnv('ANTHROPIC_API_KEY', 'key');
  expect(await getParseError(text)).toBeInstanceOf(ConfigError);
});

test("a vendor's models need no providers table", async () => {
  const { catalog, defaultAgent } = await parse('[agents.only]\nmodel = "openai/gpt-5.4"');
  expect(defaultAgent).toBe('only');
  expect(catalog.resolve('openai/gpt-5.4').source.baseUrl).toBe('https://api.openai.com/v1');
});

test('the default file may be missing, but a named one may not', async () => {
  const dataDir = createTempDirectory();
  expect((await loadSettings({ dataDir, toolNames })).example).toBe(true);
  await expect(loadSettings({ dataDir, toolNames, file: join(dataDir, 'gone.toml') })).rejects.toThrow(
    /gone.toml: There is no such file/,
  );
});

test('a workspace that a symlink resolves into the data directory is rejected', async () => {
  const dataDir = join(createTempDirectory(), 'data');
  mkdirSync(dataDir);
  symlinkSync(dataDir, `${dataDir}-link`);
  writeFileSync(join(dataDir, 'troupe.toml'), 'workspace = "../data-link/new"');
  await expect(loadSettings({ dataDir, toolNames })).rejects.toThrow(/inside the data directory/);
});

test.each(['models', 'playbooks'])('every config in docs/%s.md loads', async (page) => {
  const blocks = [...readFileSync(`docs/${page}.md`, 'utf8').matchAll(/```toml\n(.*?)```/gs)];
  expect(blocks).not.toEqual([]);
  for (const [, text] of blocks) expect((await parse(text)).example).toBe(false);
});
