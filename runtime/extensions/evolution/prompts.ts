import { z } from 'zod';
import { isAcp } from '../../config/acp.ts';
import { getPromptVersion } from '../../work/agent/profile.ts';
import type { AgentConfig } from '../../config/schema.ts';
import { describeApp, isDefinedInApp } from '../../config/app-config.ts';
import { WellFormedText } from '../config-editor/config-file.ts';
import type { ConfigEditor } from '../config-editor/editor.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../../operations/context.ts';
import { toHeadline } from '../../lib/text.ts';
import { assertVersion } from '../../lib/versions.ts';

export const PromptText = WellFormedText.max(200_000);

export const PromptVersion = z.object({
  version: z.string(),
  origin: z.enum(['config', 'written', 'drafted']),
  created_at_unix_ms: z.number(),
  preview: z.string(),
  was_active: z.boolean(),
});
export type PromptVersion = z.infer<typeof PromptVersion>;

export const PromptChange = z.object({
  id: z.number(),
  version: z.string(),
  cause: z.enum(['configured', 'promoted', 'rolled_back']),
  at_unix_ms: z.number(),
});
export type PromptChange = z.infer<typeof PromptChange>;

export const ActivationRequest = z.object({
  version: z.string(),
  replaces: z.string().describe('The expected active version. If another is active, nothing changes.'),
});
export type ActivationRequest = z.infer<typeof ActivationRequest>;

const MAX_LISTED_ROWS = 200;

/** Returns the config of `agent`. Throws if it is unknown, or is an ACP agent, which cannot be replayed. */
export function getReplayableAgent({ settings }: OperationContext, agent: string): AgentConfig {
  const config = settings.agents.get(agent);
  if (!config) throw new Refusal('unknown', `There is no agent named "${toHeadline(agent)}".`);
  if (isAcp(config)) {
    throw new Refusal(
      'invalid',
      `"${agent}" is an external command that runs its own tools, so it cannot be replayed.`,
    );
  }
  return config;
}

/** Every prompt version of each agent. The config alone determines which one is active. */
export class PromptStore {
  constructor(
    private readonly runtime: OperationContext,
    private readonly editor: ConfigEditor,
  ) {}

  getActiveVersion(agent: string): string {
    return getPromptVersion(getReplayableAgent(this.runtime, agent).prompt);
  }

  getText(agent: string, version: string): string {
    const row = this.runtime.store
      .prepare<{ prompt: string }>('SELECT prompt FROM prompts WHERE agent = ? AND version = ?')
      .get(agent, version);
    if (row) return row.prompt;
    throw new Refusal('unknown', `"${toHeadline(agent)}" has no prompt version "${toHeadline(version)}".`);
  }

  /** The active version first, then the rest from newest to oldest. */
  listVersions(agent: string): PromptVersion[] {
    return this.runtime.store
      .prepare<Omit<PromptVersion, 'was_active'>>(
        `SELECT version, origin, created_at AS created_at_unix_ms, substr(prompt, 1, 800) AS preview
         FROM prompts WHERE agent = ? ORDER BY version = ? DESC, rowid DESC LIMIT ${MAX_LISTED_ROWS}`,
      )
      .all(agent, this.getActiveVersion(agent))
      .map((row) => ({
        ...row,
        preview: toHeadline(row.preview, 200),
        was_active: this.#wasActive(agent, row.version),
      }));
  }

  listChanges(agent: string): PromptChange[] {
    return this.runtime.store
      .prepare<PromptChange>(
        `SELECT id, version, cause, at AS at_unix_ms FROM prompt_changes WHERE agent = ? ORDER BY id DESC LIMIT ${MAX_LISTED_ROWS}`,
      )
      .all(agent);
  }

  add(agent: string, prompt: string, origin: PromptVersion['origin']): string {
    const version = getPromptVersion(prompt);
    this.runtime.store.write(
      'INSERT OR IGNORE INTO prompts VALUES (?, ?, ?, ?, ?)',
      agent,
      version,
      origin,
      Date.now(),
      prompt,
    );
    return version;
  }

  /** Records each agent's configured prompt, so that a manual edit can be rolled back like a promotion. */
  recordConfiguredPrompts(): void {
    for (const [agent, { prompt }] of this.runtime.settings.agents) {
      this.runtime.store.write(
        `INSERT INTO prompt_changes SELECT NULL, @agent, @version, 'configured', @at
         WHERE @version IS NOT (SELECT version FROM prompt_changes WHERE agent = @agent ORDER BY id DESC LIMIT 1)`,
        { agent, version: this.add(agent, prompt, 'config'), at: Date.now() },
      );
    }
  }

  /** Writes a version into the config file, which applies it to new jobs. */
  async activate(
    agent: string,
    { version, replaces }: ActivationRequest,
    cause: 'promoted' | 'rolled_back',
  ): Promise<void> {
    const { setPrompt } = await import('../config-editor/set-prompt.ts');
    const file = await this.editor.getView();
    const prompt = this.getText(agent, version);
    const active = this.getActiveVersion(agent);
    const createRefusal = (reason: string) => new Refusal('conflict', `Nothing was changed: ${reason}.`);
    assertVersion(`The prompt of "${agent}"`, active, replaces);
    const { app } = this.runtime.settings;
    if (isDefinedInApp(app, ['agents', agent]))
      throw createRefusal(`"${agent}" is defined in ${describeApp(app)}. Copy the prompt there, and restart`);
    if (active === version) throw createRefusal(`version ${version} is already in use`);
    if (cause === 'rolled_back' && !this.#wasActive(agent, version))
      throw createRefusal(`version ${version} has never been in use, so it can only be promoted`);
    // Saving would also apply the unapplied edits in the file.
    if (!file.applied)
      throw createRefusal(`${file.path} has edits that are not applied. Reload it or undo them first`);

    await this.editor.save(setPrompt(file.text, agent, prompt), file.version);
    this.runtime.store.write(
      'UPDATE prompt_changes SET cause = ? WHERE id = (SELECT max(id) FROM prompt_changes WHERE agent = ? AND version = ?)',
      cause,
      agent,
      version,
    );
  }

  #wasActive(agent: string, version: string): boolean {
    return !!this.runtime.store
      .prepare('SELECT 1 FROM prompt_changes WHERE agent = ? AND version = ?')
      .get(agent, version);
  }
}
