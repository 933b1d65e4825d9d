import { existsSync, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { isRecord } from '../../lib/json.ts';
import { KeyedQueue } from '../../lib/keyed-queue.ts';
import { resolveUserPath, tryStat } from '../../lib/paths.ts';
import { getErrorMessage, Refusal } from '../../lib/refusal.ts';
import type { OperationContext, StatusProblem } from '../../operations/context.ts';
import type { ServiceHooks } from '../../operations/extension.ts';
import { normalizeText } from '../../lib/text.ts';
import { assertVersion } from '../../lib/versions.ts';
import { describeApp, isDefinedInApp } from '../../config/app-config.ts';
import { ConfigError } from '../../config/config-error.ts';
import { type ConfigFile, readConfigFile, replaceConfigFile } from './config-file.ts';
import { createKeyLocator } from '../../config/key-locator.ts';
import type { Config } from '../../config/schema.ts';
import { parseSettings, type Settings } from '../../config/settings.ts';

export const ConfigValidation = z.object({
  problems: z.array(z.object({ line: z.number().nullable(), message: z.string() })),
  warnings: z
    .array(z.string())
    .describe('The tokens and schedules that do not work with it, although it is valid.'),
  applied: z.boolean().describe('It says the same as the config that new jobs begin with.'),
  needs_restart: z.array(z.string()).describe('Its settings that take effect only at the next start.'),
});
export type ConfigValidation = z.infer<typeof ConfigValidation>;

export const ConfigView = ConfigValidation.extend({
  path: z.string(),
  exists: z.boolean(),
  text: z.string(),
  version: z.string().describe('Send it back with a save, which is refused if the file has changed since.'),
});
export type ConfigView = z.infer<typeof ConfigView>;

const FILE_DELETED_MESSAGE = 'The file was deleted after the daemon read it.';

const toFailedValidation = (problems: ConfigValidation['problems']): ConfigValidation => ({
  problems,
  warnings: [],
  applied: false,
  needs_restart: [],
});

/** Applies config changes to a running daemon. The file is the source of truth: it is always written first. */
export class ConfigEditor implements ServiceHooks {
  readonly #initialConfig: Config;
  readonly #changes = new KeyedQueue();
  /** Whether the settings in use came from the file, and not from the defaults. */
  #isFromFile: boolean;
  /** Status is polled, so each version of the file is parsed for it once. */
  #parsedFile: { version: string; settings: Promise<Settings> } | undefined;

  constructor(private readonly runtime: OperationContext) {
    this.#initialConfig = runtime.settings.config;
    this.#isFromFile = existsSync(runtime.configFile);
    runtime.hooks.saveAllowRules = (agents, rules) => this.#saveAllowRules(agents, rules);
  }

  /** Waits until the pending changes are written and applied. */
  stop(): Promise<void> {
    return this.#enqueue(async () => {});
  }

  /** Waits for pending changes, which would otherwise be reported as external edits. */
  getView(): Promise<ConfigView> {
    return this.#enqueue(async () => {
      const file = this.#read();
      const validation = this.#isDeleted(file)
        ? toFailedValidation([{ line: null, message: FILE_DELETED_MESSAGE }])
        : await this.check(file.text);
      return this.#toView(file, validation);
    });
  }

  /** The broken references of the active config, and those that the file would add at the next start. */
  async findProblems(): Promise<StatusProblem[]> {
    const current = this.runtime.findBrokenReferences(this.runtime.settings);
    try {
      const pending = this.runtime
        .findBrokenReferences(await this.#parseFile())
        .filter(({ problem }) => !current.some((known) => known.problem === problem))
        .map(({ problem, fix }) => ({
          problem: `Once the edits in ${this.#path} are applied: ${problem}`,
          fix,
        }));
      return [...current, ...pending];
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      const problem = `The next start cannot use the config file. ${error.message}`;
      const fix = 'Correct or restore the file. Until it stops, the daemon keeps its last valid config.';
      return [...current, { problem, fix }];
    }
  }

  async check(text: string): Promise<ConfigValidation> {
    try {
      return this.#validate(await this.#parse(text));
    } catch (error) {
      if (error instanceof ConfigError) return toFailedValidation(error.problems);
      throw error;
    }
  }

  /** Replaces the file, if it is still `version` and the text is a valid config, and applies it. */
  save(source: string, version: string): Promise<ConfigView> {
    return this.#enqueue(() => {
      const file = this.#read();
      assertVersion(this.#path, file.version, version);
      return this.#replace(file, normalizeText(source));
    });
  }

  /** Applies the file as it is on disk, if that is still `version`. */
  reload(version?: string): Promise<ConfigView> {
    return this.#enqueue(async () => {
      const file = this.#read();
      // Applying it as an empty config would remove every agent.
      if (!file.stats) throw new ConfigError(this.#path, [{ line: null, message: 'There is no such file.' }]);
      assertVersion(this.#path, file.version, version);
      const settings = await this.#prepare(file.text);
      await this.#apply(settings);
      return this.#toView(file, this.#validate(settings));
    });
  }

  #saveAllowRules(agents: readonly string[], rules: readonly string[]): Promise<unknown> {
    return this.#enqueue(async () => {
      const { addAllowRules, declareDefaultAgents } = await import('./add-rules.ts');
      const { app, config } = this.runtime.settings;
      const createRefusal = (reason: string) => new Refusal('conflict', `No rule was saved: ${reason}.`);
      const appAgent = agents.find((agent) => isDefinedInApp(app, ['agents', agent]));
      if (appAgent)
        throw createRefusal(
          `"${appAgent}" is defined in ${describeApp(app)}. Add it to permissions.allow there`,
        );
      const file = this.#read();
      // Saving would also apply the unapplied edits in the file.
      if (!(await this.check(file.text)).applied)
        throw createRefusal(`${this.#path} has edits that are not applied. Reload it or undo them first`);
      const text = declareDefaultAgents(file.text, config.agents);
      return this.#replace(
        file,
        agents.reduce((edited, agent) => addAllowRules(edited, agent, rules), text),
      );
    });
  }

  async #replace(file: ConfigFile, text: string): Promise<ConfigView> {
    const settings = await this.#prepare(text);
    const version = await replaceConfigFile(file, text);
    if (version === null)
      throw new Refusal('conflict', `${this.#path} changed during the save, so nothing was saved.`);
    await this.#apply(settings);
    return { ...this.#toView(file, this.#validate(settings)), exists: true, text, version };
  }

  get #path(): string {
    return this.runtime.configFile;
  }

  #read(): ConfigFile {
    return readConfigFile(this.#path);
  }

  #isDeleted({ stats }: ConfigFile): boolean {
    return this.#isFromFile && !stats;
  }

  #parseFile(): Promise<Settings> {
    const file = this.#read();
    if (this.#isDeleted(file))
      throw new ConfigError(this.#path, [{ line: null, message: FILE_DELETED_MESSAGE }]);
    if (this.#parsedFile?.version !== file.version)
      this.#parsedFile = { version: file.version, settings: this.#parse(file.text) };
    return this.#parsedFile.settings;
  }

  async #apply(settings: Settings): Promise<void> {
    this.#isFromFile = true;
    await this.runtime.reconfigure(settings);
  }

  async #parse(text: string): Promise<Settings> {
    const {
      dataDir,
      tools,
      configSections: sections,
      settings: { app },
    } = this.runtime;
    const toolNames = [...tools.keys()];
    const settings = await parseSettings(text, { file: this.#path, dataDir, app, toolNames, sections });
    // Importing another app would execute it in this process, so only its existence is checked.
    const appFile = settings.config.app && resolveUserPath(dirname(this.#path), settings.config.app);
    if (!appFile || (await tryStat(appFile))?.isFile()) return settings;
    const message = `app names no file: ${appFile}.`;
    throw new ConfigError(this.#path, [{ line: createKeyLocator(text)(['app']), message }]);
  }

  /** Any error that would keep the next daemon from starting must be thrown here, before the file is written. */
  async #prepare(text: string): Promise<Settings> {
    const settings = await this.#parse(text);
    try {
      mkdirSync(settings.workspace, { recursive: true });
    } catch (error) {
      const message = `workspace cannot be created: ${getErrorMessage(error)}.`;
      throw new ConfigError(this.#path, [{ line: createKeyLocator(text)(['workspace']), message }]);
    }
    return settings;
  }

  #validate(settings: Settings): ConfigValidation {
    const { config } = settings;
    const warnings = this.runtime.findBrokenReferences(settings).map(({ problem }) => problem);
    const startupTables = this.runtime.configSections.flatMap(({ requiresRestart, shape }) =>
      requiresRestart ? Object.keys(shape) : [],
    );
    const needs_restart = startupTables.flatMap((table) => {
      const [before, after] = [this.#initialConfig, config]
        .map((tables: Record<string, unknown>) => tables[table])
        .filter(isRecord);
      return Object.keys({ ...before, ...after })
        .filter((key) => !isDeepStrictEqual(before?.[key], after?.[key]))
        .map((key) => `${table}.${key}`);
    });
    if (config.app !== this.#initialConfig.app) needs_restart.push('app');
    return {
      problems: [],
      warnings,
      applied: isDeepStrictEqual(config, this.runtime.settings.config),
      needs_restart,
    };
  }

  #toView({ stats, text, version }: ConfigFile, validation: ConfigValidation): ConfigView {
    return { path: this.#path, exists: stats !== undefined, text, version, ...validation };
  }

  #enqueue<Value>(change: () => Promise<Value>): Promise<Value> {
    return this.#changes.enqueue(this.#path, change);
  }
}
