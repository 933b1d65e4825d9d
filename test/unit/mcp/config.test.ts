import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseSettings } from '../../../runtime/config/settings.ts';
import { mcpConfig } from '../../../runtime/extensions/mcp/config.ts';
import { toProviderSchema } from '../../../runtime/extensions/mcp/schema.ts';
import { toQualifiedToolName } from '../../../runtime/extensions/mcp/names.ts';

const parseConfig = (text) =>
  parseSettings(text, {
    file: '/etc/troupe.toml',
    dataDir: '/srv/troupe',
    toolNames: ['shell', 'read_file'],
    sections: [mcpConfig],
  });
const createConfigWithTools = (tools) =>
  `[mcp.git]\ncommand = "x"\n[agents.main]\nmodel = "playbook/echo"\ntools = ${JSON.stringify(tools)}`;

test("an agent's tools may be patterns, and any name under a configured server", async () => {
  const tools = ['*', 'read_*', 'g*', 'git__*', 'git__log', 'git__get_*'];
  expect((await parseConfig(createConfigWithTools(tools))).agents.get('main').tools).toEqual(tools);
});

test.each([
  [createConfigWithTools(['gti__*']), /names no tool: "gti__\*". The tools are: shell, read_file, git__\*/],
  [createConfigWithTools(['write_*']), /names no tool/],
  ['[mcp.a]', /either a command or a url/],
  ['[mcp.a]\ncommand = "x"\nurl = "http://localhost"', /either a command or a url/],
  ['[mcp.a__b]\ncommand = "x"', /single underscores/],
  ['[mcp.a]\ncommand = "x"\ntoken_env = "KEY"', /token_env applies only to a server that has a url/],
  ['[mcp.a]\nurl = "http://me:word@localhost"', /must not hold a password/],
  ['[mcp.a]\ncommand = "x"\nenv = { GITHUB_TOKEN = "abc" }', /name that variable in secrets_env/],
  ['[mcp.a]\ncommand = "x"\nsecrets_env = ["sk-abc"]', /name of a variable, not a secret/],
])('an invalid config is rejected: %j', (text, cause) => expect(parseConfig(text)).rejects.toThrow(cause));

test('different tools get different names, each of which providers accept', async () => {
  const name = fc.oneof(
    fc.string({ unit: 'binary', maxLength: 128, size: 'max' }),
    fc.stringMatching(/^a[._/]b$/),
  );
  await fc.assert(
    fc.property(fc.uniqueArray(name), (tools) => {
      const names = tools.map((tool) => toQualifiedToolName('server', tool));
      expect(new Set(names).size).toBe(tools.length);
      for (const name of names) expect(name).toMatch(/^server__[\w-]{0,56}$/);
    }),
    { seed: 1 },
  );
});

test('any schema is converted to one with a plain object at the root', async () => {
  const key = fc.constantFrom(
    'type',
    'properties',
    'required',
    'items',
    'anyOf',
    'oneOf',
    'allOf',
    'enum',
    'not',
  );
  await fc.assert(
    fc.property(fc.dictionary(key, fc.anything({ key })), (source) => {
      const { schema } = toProviderSchema(source);
      expect(schema).toMatchObject({ type: 'object', properties: expect.any(Object) });
      expect(Object.keys(schema).filter((key) => /Of$|enum|not/.test(key))).toEqual([]);
    }),
    { seed: 1 },
  );
});

test("a union keeps every branch's fields, and a tuple its members", () => {
  const pair = { type: 'array', items: [{ type: 'number' }] };
  const createBranch = (kind) => ({ properties: { kind: { const: kind } }, required: ['kind'] });
  const source = {
    allOf: [{ properties: { pair }, required: ['pair'] }],
    anyOf: [createBranch('a'), createBranch('b')],
  };
  expect(toProviderSchema(source).schema).toEqual({
    type: 'object',
    properties: {
      pair: { type: 'array', prefixItems: [{ type: 'number' }], items: {} },
      kind: { anyOf: [{ const: 'a' }, { const: 'b' }] },
    },
    required: ['pair'],
  });
});
