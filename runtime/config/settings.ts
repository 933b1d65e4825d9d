import { existsSync, realpathSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { parse } from 'smol-toml';
import type { z } from 'zod';
import { loadCatalog, VENDOR_NAMES, VENDORS } from '../models/catalog.ts';
import type { ModelCatalog } from '../models/types.ts';
import { resolveUserPath } from '../lib/paths.ts';
import { filterCredentialVariables } from '../os/processes/credentials.ts';
import { getErrorMessage } from '../lib/refusal.ts';
import { normalizeText } from '../lib/text.ts';
import { containsPath } from '../os/files/workspace.ts';
import {
  type AppConfig,
  describeApp,
  findAppConflicts,
  formatIssue,
  isDefinedInApp,
  mergeApp,
  NO_APP,
  toAppError,
} from './app-config.ts';
import { ConfigError, toSyntaxProblem } from './config-error.ts';
import { createEchoAgent, withDefaultAgents } from './default-agents.ts';
import { EXAMPLE_AGENT, EXAMPLE_APP_FILE, exampleAgents } from './example.ts';
import { describeIssue, type ConfigIssue, validateConfig, toConfigIssues } from './validation.ts';
import { createKeyLocator } from './key-locator.ts';
import { type AgentConfig, Config } from './schema.ts';
import { listEnvKeys } from './secrets.ts';
import type { ConfigSection } from './section.ts';

/** The validated config, with its defaults resolved. */
export interface Settings {
  /** It includes the agents and playbooks of `app`. */
  config: Config;
  app: AppConfig;
  catalog: ModelCatalog;
  agents: ReadonlyMap<string, AgentConfig>;
  defaultAgent: string;
  /** An absolute path. */
  workspace: string;
  /** Every environment variable that holds a secret. */
  secretEnv: string[];
  /** The bundled example is the default agent, so no language model is in use. */
  example: boolean;
}

interface SettingsOptions {
  file: string;
  dataDir: string;
  toolNames: readonly string[];
  app?: AppConfig;
  /** The extensions' keys. Without them, only the core keys are valid. */
  sections?: readonly ConfigSection[];
  /** A node runs no agents of its own, so any in the file are ignored, with their playbooks. */
  forNode?: boolean;
}

function toConfigError(file: string, text: string, issues: ConfigIssue[], app = NO_APP): ConfigError {
  if (issues.every(({ path }) => isDefinedInApp(app, path))) return toAppError(app, issues);
  const findLine = createKeyLocator(text);
  const problems = issues.map((issue) =>
    isDefinedInApp(app, issue.path)
      ? { line: null, message: `In ${describeApp(app)}, ${formatIssue(issue)}` }
      : { line: findLine(issue.path), message: formatIssue(issue) },
  );
  return new ConfigError(
    file,
    problems.sort((a, b) => (a.line ?? 0) - (b.line ?? 0)),
  );
}

/** Cached by list, because zod compiles each object schema on its first use. */
const schemasBySections = new WeakMap<readonly ConfigSection[], z.ZodType<Config>>();

const createSchema = (sections: readonly ConfigSection[]) =>
  sections.reduce<typeof Config>((schema, { shape }) => schema.extend<object>(shape), Config);

function parseTable(file: string, text: string): Record<string, unknown> {
  try {
    return parse(text);
  } catch (error) {
    throw new ConfigError(file, [toSyntaxProblem(error, text)]);
  }
}

function parseConfig(file: string, text: string, sections: readonly ConfigSection[]): Config {
  const schema = schemasBySections.getOrInsertComputed(sections, createSchema);
  const parsed = schema.safeParse(parseTable(file, text), { error: describeIssue });
  if (!parsed.success) throw toConfigError(file, text, parsed.error.issues.flatMap(toConfigIssues));
  return parsed.data;
}

/** Resolves symbolic links in the longest existing prefix of `path`. */
const resolveRealPath = (path: string): string =>
  existsSync(path) ? realpathSync(path) : join(resolveRealPath(dirname(path)), basename(path));

function resolveWorkspace({ workspace }: Config, { file, dataDir }: SettingsOptions): string {
  if (workspace === undefined) return `${resolve(dataDir)}-workspace`;
  return resolveUserPath(dirname(file), workspace);
}

/** Each configured workspace, with the key that sets it. */
export function listWorkspaces({ workspace, agents }: Pick<Settings, 'workspace' | 'agents'>) {
  const shared = [...agents].flatMap(([name, { workspace: directory }]) =>
    directory ? { path: ['agents', name, 'workspace'], directory } : [],
  );
  return [{ path: ['workspace'], directory: workspace }, ...shared];
}

/** The variables whose values are redacted: those that hold Troupe's secrets, and the credentials that commands are granted. */
export function listRedactedVariables({ secretEnv, config, agents }: Settings): string[] {
  const granted = [config, ...agents.values()].flatMap(({ env }) => (Array.isArray(env) ? env : []));
  return [...secretEnv, ...filterCredentialVariables(granted)];
}

export async function parseSettings(source: string, options: SettingsOptions): Promise<Settings> {
  const { file, dataDir, toolNames, sections = [], forNode } = options;
  // The example app only adds to the default agents, so it neither replaces them nor conflicts with a config.
  const exampleApp = options.app?.file === EXAMPLE_APP_FILE ? options.app : undefined;
  const app = exampleApp ? NO_APP : (options.app ?? NO_APP);
  const text = normalizeText(source);
  const fileConfig = parseConfig(file, text, sections);
  const conflicts = findAppConflicts(fileConfig, app);
  if (conflicts.length > 0) throw toConfigError(file, text, conflicts);
  const parsed = mergeApp(fileConfig, app);
  const declared = forNode
    ? { ...parsed, default_agent: undefined, agents: { echo: createEchoAgent() }, playbooks: {} }
    : parsed;
  const config = Object.keys(declared.agents).length > 0 ? declared : withDefaultAgents(declared, exampleApp);
  const catalog = await loadCatalog(config ?? declared);
  const toolNamespaces = sections.flatMap((section) => section.listToolNamespaces?.(declared) ?? []);
  const issues = validateConfig(declared, catalog, toolNames, toolNamespaces);
  for (const section of sections) {
    if (section.requiresAgents && (forNode || !config)) continue;
    issues.push(...(section.validate?.(config ?? declared) ?? []));
  }
  if (!config) {
    const model = `${Object.keys(declared.providers)[0]}/<model>`;
    issues.push({
      path: ['providers'],
      cause: `are set up, but no agent uses them. Add [agents.main] with model = "${model}"`,
    });
    throw toConfigError(file, text, issues, app);
  }

  const agents = new Map(Object.entries(config.agents));
  for (const agent of agents.values()) agent.workspace &&= resolveUserPath(dirname(file), agent.workspace);
  const names = [...agents.keys()];
  const defaultAgent = config.default_agent ?? (agents.has('main') ? 'main' : (names[0] ?? ''));
  if (!agents.has(defaultAgent)) {
    issues.push({
      path: ['default_agent'],
      cause: `names no agent: "${defaultAgent}". The agents are: ${names.join(', ')}`,
    });
  }
  const workspace = resolveWorkspace(config, options);
  const workspaces = listWorkspaces({ workspace, agents });
  for (const { path, directory } of workspaces) {
    if (containsPath(resolveRealPath(resolve(dataDir)), resolveRealPath(directory)))
      issues.push({
        path,
        cause: `is ${directory}, inside the data directory, which agents must not access`,
      });
  }
  if (issues.length > 0) throw toConfigError(file, text, issues, app);

  const builtIn = ['TROUPE_TOKEN', ...VENDOR_NAMES.flatMap((name) => VENDORS[name].keyEnvs)];
  const secretEnv = [...new Set([...builtIn, ...listEnvKeys(parsed).map(({ name }) => name)])];
  const example = agents.get(defaultAgent) === exampleAgents[EXAMPLE_AGENT];
  return {
    config,
    app: exampleApp || app,
    catalog,
    agents,
    defaultAgent,
    workspace,
    secretEnv,
    example,
  };
}

export interface ConfigLocation {
  /** By default, `troupe.toml` in the data directory, if it exists. */
  file?: string | undefined;
  dataDir: string;
}

async function readConfigText(location: ConfigLocation): Promise<{ file: string; text: string }> {
  const file = resolve(location.file ?? join(location.dataDir, 'troupe.toml'));
  try {
    return { file, text: new TextDecoder('utf-8', { fatal: true }).decode(await readFile(file)) };
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    if (missing && location.file === undefined) return { file, text: '' };
    const message = missing
      ? 'There is no such file.'
      : `The file cannot be read: ${getErrorMessage(error)}.`;
    throw new ConfigError(file, [{ line: null, message }]);
  }
}

/** The absolute path of the config's `app`. The rest of the config can be validated only once that is imported. */
export async function findAppFile(location: ConfigLocation): Promise<string | undefined> {
  const { file, text } = await readConfigText(location);
  const { app } = parseTable(file, normalizeText(text));
  return app && typeof app === 'string' ? resolveUserPath(dirname(file), app) : undefined;
}

export async function loadSettings(
  options: Omit<SettingsOptions, 'file'> & ConfigLocation,
): Promise<Settings> {
  const { file, text } = await readConfigText(options);
  return parseSettings(text, { ...options, file });
}
