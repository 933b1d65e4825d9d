import { parse } from 'smol-toml';
import { expect, test } from 'vitest';
import { AgentConfig } from '../../../runtime/config/schema.ts';
import { addAllowRules, declareDefaultAgents } from '../../../runtime/extensions/config-editor/add-rules.ts';

const TABLE = '[agents.main]\nmodel = "a/b" # mine\n';

test.each([
  [TABLE, `${TABLE}permissions.allow = ["shell(ls)"]\n`],
  [`${TABLE}[agents.main.permissions]\n`, `${TABLE}[agents.main.permissions]\nallow = ["shell(ls)"]\n`],
  [`${TABLE}permissions.allow = []`, `${TABLE}permissions.allow = ["shell(ls)"]`],
  [`${TABLE}permissions.allow = ['shell(ls)']`, `${TABLE}permissions.allow = ['shell(ls)']`],
  [`${TABLE}permissions = { ask = [] }`, `${TABLE}permissions = { ask = [], allow = ["shell(ls)"] }`],
  [
    `${TABLE}permissions.allow = [\n  # first\n  "a",\n]`,
    `${TABLE}permissions.allow = [\n  # first\n  "a",\n  "shell(ls)",\n]`,
  ],
  ['agents.main = { model = "a/b" }', 'agents.main = { model = "a/b", permissions.allow = ["shell(ls)"] }'],
])('a rule is added to %j in its own style', (text, expected) =>
  expect(addAllowRules(text, 'main', ['shell(ls)'])).toBe(expected),
);

test('the default agents survive the first saved rule', () => {
  const agents = {
    main: AgentConfig.parse({ model: 'a/b' }),
    echo: AgentConfig.parse({ model: 'playbook/echo' }),
  };
  const text = addAllowRules(declareDefaultAgents('workspace = "w"', agents), 'main', ['shell(echo "\\")']);
  expect(parse(text)).toEqual({
    workspace: 'w',
    agents: {
      main: { model: 'a/b', permissions: { allow: ['shell(echo "\\")'] } },
      echo: { model: 'playbook/echo' },
    },
  });
});
