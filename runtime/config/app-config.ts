import { dirname } from 'node:path';
import { resolveUserPath } from '../lib/paths.ts';
import { ConfigError } from './config-error.ts';
import { formatPath } from './key-locator.ts';
import { Config } from './schema.ts';
import { type ConfigIssue, describeIssue, toConfigIssues } from './validation.ts';

const AppTables = Config.pick({ agents: true, playbooks: true });
const TABLE_NAMES = AppTables.keyof().options;

/** The part of an app that is merged into the config. */
export interface AppConfig {
  /** The absolute path of the module. Undefined for an app that was passed as an object. */
  readonly file?: string | undefined;
  readonly agents?: Readonly<Record<string, unknown>> | undefined;
  readonly playbooks?: Readonly<Record<string, unknown>> | undefined;
}

export const NO_APP: AppConfig = {};

export const describeApp = ({ file }: Pick<AppConfig, 'file'>): string => file ?? 'options.app';

/** Whether the key at `path` belongs to an agent or playbook of `app`. */
export const isDefinedInApp = (app: AppConfig, [table, name]: ConfigIssue['path']): boolean =>
  TABLE_NAMES.some((tableName) => tableName === table && Object.hasOwn(app[tableName] ?? {}, name ?? ''));

export const formatIssue = ({ path, cause }: ConfigIssue): string =>
  `${formatPath(path)} ${cause}`.replace(/\.?$/, '.');

export const toAppError = (app: Pick<AppConfig, 'file'>, issues: ConfigIssue[]): ConfigError =>
  new ConfigError(
    describeApp(app),
    issues.map((issue) => ({ line: null, message: formatIssue(issue) })),
  );

/** The issues of the names that both `config` and `app` define. */
export const findAppConflicts = (config: Config, app: AppConfig): ConfigIssue[] =>
  TABLE_NAMES.flatMap((table) => Object.keys(config[table]).map((name) => [table, name]))
    .filter((path) => isDefinedInApp(app, path))
    .map((path) => ({ path, cause: `is also defined in ${describeApp(app)}. Rename or remove one of them` }));

/** Validates the agents and playbooks of `app`, and adds them after those of `config`. */
export function mergeApp(config: Config, app: AppConfig): Config {
  const parsed = AppTables.safeParse(
    { agents: app.agents, playbooks: app.playbooks },
    { error: describeIssue },
  );
  if (!parsed.success) throw toAppError(app, parsed.error.issues.flatMap(toConfigIssues));
  const { agents, playbooks } = parsed.data;
  const directory = app.file ? dirname(app.file) : '.';
  for (const agent of Object.values(agents)) agent.workspace &&= resolveUserPath(directory, agent.workspace);
  return {
    ...config,
    agents: { ...config.agents, ...agents },
    playbooks: { ...config.playbooks, ...playbooks },
  };
}
