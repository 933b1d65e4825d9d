import type { z } from 'zod';
import { isRecord } from '../lib/json.ts';
import type { ModelCatalog } from '../models/types.ts';
import { getErrorMessage } from '../lib/refusal.ts';
import type { KeyPath } from './key-locator.ts';
import { type Config, listModelRefs } from './schema.ts';
import { hasCredentials, listEnvKeys, SECRET_HINT } from './secrets.ts';
import { parseRule } from './permission-rules.ts';
import { matchesToolPattern, TOOL_NAME_SEPARATOR } from './tool-patterns.ts';

/** A validation issue at one key. `cause` continues a sentence that begins with the key. */
export interface ConfigIssue {
  path: KeyPath;
  cause: string;
}

const TYPE_NAMES: Record<string, string> = {
  string: 'text in quotes',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a table',
  record: 'a table',
};

const SECRET_KEY = /^(api_?key|key|token|secret|password|webhook_secret)$/i;
const SECRET_VARIABLE = /(^|_)(TOKEN|SECRET|PASSWORD|(API|ACCESS|SECRET)_?KEY)$/i;

/** Formats zod issues in TOML terms. It never includes the value, which could be a secret. */
export const describeIssue: z.core.$ZodErrorMap = (issue) => {
  if (issue.input === undefined) return 'is required';
  switch (issue.code) {
    case 'invalid_type':
      return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
    case 'invalid_value':
      return `must be one of ${issue.values.map((value) => JSON.stringify(value)).join(', ')}`;
    case 'too_small':
      if (issue.origin === 'string' || issue.origin === 'array') return 'must not be empty';
      return `must be ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}`;
    case 'too_big':
      return `must be at most ${issue.maximum}`;
    case 'invalid_format':
      return issue.format === 'url' ? 'must be an http:// or https:// URL' : undefined;
    case 'invalid_union':
      return 'has a kind of value that is not allowed here';
    case 'unrecognized_keys': {
      const shape: unknown = issue.inst && Reflect.get(issue.inst, 'shape');
      return `is not a known key${isRecord(shape) ? `. The keys here are: ${Object.keys(shape).join(', ')}` : ''}`;
    }
    default:
      return undefined;
  }
};

export function toConfigIssues(issue: z.core.$ZodIssue): ConfigIssue[] {
  if (issue.code === 'invalid_union') {
    // If exactly one option matches the value's type, its nested issues are reported.
    const [issues, ...others] = issue.errors.filter((issues) =>
      issues.every(({ code, path }) => path.length > 0 || code === 'unrecognized_keys'),
    );
    if (issues && others.length === 0)
      return issues.flatMap((inner) => toConfigIssues({ ...inner, path: [...issue.path, ...inner.path] }));
  }
  if (issue.code !== 'unrecognized_keys') return [{ path: issue.path, cause: issue.message }];
  return issue.keys.map((key) => ({
    path: [...issue.path, key],
    cause: SECRET_KEY.test(key)
      ? `must not be written in this file. ${SECRET_HINT} ${issue.path[0] === 'providers' ? 'api_key' : key}_env`
      : issue.message,
  }));
}

/** Rejects API keys that are valid identifiers, such as `gsk_` and 52 letters, by their long segment. */
const isVariableName = (name: string) =>
  /^[A-Za-z_]\w*$/.test(name) && !name.split('_').some((word) => word.length >= 24 && /[a-z]/.test(word));

function* validateSecrets(config: Config): Generator<ConfigIssue> {
  for (const { path, name } of listEnvKeys(config)) {
    if (isVariableName(name)) continue;
    yield { path, cause: `must be the name of a variable, not a secret. ${SECRET_HINT} this key` };
  }
  // Any `[table.NAME.env]` sets the variables of a program, in the core schema or in a section.
  for (const [table, entries] of Object.entries<unknown>(config)) {
    for (const [name, entry] of isRecord(entries) ? Object.entries(entries) : []) {
      const cause = `must not be written in this file. ${SECRET_HINT} secrets_env`;
      for (const variable of isRecord(entry) && isRecord(entry.env) ? Object.keys(entry.env) : [])
        if (SECRET_VARIABLE.test(variable)) yield { path: [table, name, 'env', variable], cause };
    }
  }
  for (const [name, { base_url }] of Object.entries(config.providers)) {
    if (base_url === undefined || !(hasCredentials(base_url) || new URL(base_url).search)) continue;
    const cause = `must not hold a password or a query. ${SECRET_HINT} api_key_env`;
    yield { path: ['providers', name, 'base_url'], cause };
  }
}

function* validateNames(config: Config): Generator<ConfigIssue> {
  for (const name of Object.keys(config.providers)) {
    if (name === 'playbook') yield { path: ['providers', name], cause: 'is built in: choose another name' };
    if (name.includes('/')) yield { path: ['providers', name], cause: 'must not have a slash in its name' };
  }
  if (config.playbooks.echo) yield { path: ['playbooks', 'echo'], cause: 'is built in: choose another name' };
}

function* validateModels(config: Config, catalog: ModelCatalog): Generator<ConfigIssue> {
  for (const [name, agent] of Object.entries(config.agents)) {
    for (const [index, ref] of listModelRefs(agent).entries()) {
      const path = index === 0 ? ['agents', name, 'model'] : ['agents', name, 'fallback', index - 1];
      try {
        if (catalog.resolve(ref).isPlaybook && index > 0 && !catalog.resolve(agent.model).isPlaybook) {
          yield { path, cause: 'is a playbook, which never stands in for a provider that fails' };
        }
      } catch (error) {
        yield { path, cause: `cannot be used. ${getErrorMessage(error)}` };
      }
    }
  }
}

function* validateTools(
  config: Config,
  toolNames: readonly string[],
  namespaces: string[],
): Generator<ConfigIssue> {
  const staticNames = toolNames.filter((name) => !name.includes(TOOL_NAME_SEPARATOR));
  const knownNames = [
    ...staticNames,
    ...namespaces.map((namespace) => `${namespace}${TOOL_NAME_SEPARATOR}*`),
  ];
  const validateTool = (tool: string, path: KeyPath): ConfigIssue[] =>
    knownNames.some(
      (name) => matchesToolPattern(name, tool) || (path[0] === 'agents' && matchesToolPattern(tool, name)),
    )
      ? []
      : [{ path, cause: `names no tool: "${tool}". The tools are: ${knownNames.join(', ')}` }];
  for (const [name, { tools = [], permissions = {} }] of Object.entries(config.agents)) {
    yield* tools.flatMap((tool, index) => validateTool(tool, ['agents', name, 'tools', index]));
    for (const [list, rules] of Object.entries<string[]>(permissions)) {
      yield* rules.flatMap((rule, index) =>
        parseRule(rule).kind === 'tool'
          ? validateTool(rule, ['agents', name, 'permissions', list, index])
          : [],
      );
    }
  }
  for (const [name, { steps }] of Object.entries(config.playbooks)) {
    for (const [step, { calls = [] }] of steps.entries()) {
      yield* calls.flatMap(({ tool }, index) =>
        validateTool(tool, ['playbooks', name, 'steps', step, 'calls', index, 'tool']),
      );
    }
  }
}

/** The checks that the schema cannot express: inline secrets and unresolved references. */
export const validateConfig = (
  config: Config,
  catalog: ModelCatalog,
  toolNames: readonly string[],
  toolNamespaces: string[],
): ConfigIssue[] => [
  ...validateSecrets(config),
  ...validateNames(config),
  ...validateModels(config, catalog),
  ...validateTools(config, toolNames, toolNamespaces),
];
