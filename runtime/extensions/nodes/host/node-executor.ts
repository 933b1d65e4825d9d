import { randomUUID } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Settings } from '../../../config/settings.ts';
import type { AppToolRequest, AppToolRunner } from '../../../models/executors/executor.ts';
import type { Effects } from '../../../models/executors/protocol.ts';
import { callModel } from '../../../models/call.ts';
import type { ModelSource } from '../../../models/config.ts';
import { filterCredentialVariables } from '../../../os/processes/credentials.ts';
import { startCommand } from '../../../os/processes/command.ts';
import type { CommandHandle } from '../../../os/processes/types.ts';
import { Redactor } from '../../../lib/redaction.ts';
import { getErrorMessage } from '../../../lib/refusal.ts';
import { runFileTool } from '../../../os/files/files.ts';
import { openOwnerWorkspace } from '../../../work/owner-workspace.ts';
import { Semaphore } from '../../../lib/semaphore.ts';
import type { NodeCommandSpec, NodeLocation } from '../protocol.ts';
import type { NodeDirectory } from './node-directory.ts';

/** Runs effects with the node's own workspace and providers, and redacts the node's secrets. */
export class NodeExecutor implements Effects {
  readonly #processSemaphore = new Semaphore(() => this.settings.config.limits.max_processes);
  /** The daemon does not know this node's secrets, so they are removed here. */
  readonly redactor = new Redactor();

  constructor(
    private readonly name: string,
    private readonly settings: Settings,
    private readonly hidden: readonly string[],
    private readonly directory: NodeDirectory,
    private readonly appToolRunner: AppToolRunner,
  ) {
    this.redactor.addVariables(settings.secretEnv);
  }

  callModel: Effects['callModel'] = async (request, options) => {
    let source: ModelSource = request.source;
    try {
      // Resolve by name only: a URL supplied by the daemon could send this node's API key to any host.
      if (source.kind !== 'playbook')
        source = this.settings.catalog.resolve(`${source.provider}/${source.model}`).source;
    } catch (error) {
      const message = `Node ${this.name} calls only the providers of its own config. ${getErrorMessage(error)}`;
      const failure = { message, exitClass: 'model_access_error', retryable: false } as const;
      return { kind: 'failed', failure, usage: null, accepted: false };
    }
    return callModel({ ...request, source }, options);
  };

  runFileTool: Effects['runFileTool'] = async (request, signal) => {
    const workspace = this.#openWorkspace(request);
    const result = await runFileTool(
      { ...request, workspace, hidden: this.#mergeHiddenPaths(request) },
      signal,
    ).catch((error: unknown) => {
      // The error of a failed edit quotes the file.
      throw new Error(this.redactor.redact(getErrorMessage(error)));
    });
    if (!('text' in result)) return result;
    const text = this.redactor.redact(result.text);
    return { ...result, text, isRedacted: text !== result.text };
  };

  async runAppTool(request: AppToolRequest, signal: AbortSignal): Promise<string | null> {
    try {
      const result = await this.appToolRunner(request, this.#openWorkspace(request), signal);
      return result && this.redactor.redact(result);
    } catch (error) {
      throw new Error(this.redactor.redact(getErrorMessage(error)), { cause: error });
    }
  }

  /** `signal` aborts the wait for a process permit. */
  async startCommand(spec: NodeCommandSpec, signal: AbortSignal): Promise<CommandHandle> {
    const { secretEnv } = this.settings;
    const workspace = this.#openWorkspace(spec);
    this.redactor.addVariables([...spec.secretEnv, ...filterCredentialVariables(spec.grantedEnv ?? [])]);
    const marker = randomUUID();
    await this.#processSemaphore.acquire(0, signal);
    const release = () => this.#processSemaphore.release();
    let command: CommandHandle;
    try {
      signal.throwIfAborted();
      this.directory.saveTrace({ marker });
      command = await startCommand({
        ...spec,
        marker,
        cwd: workspace,
        secretEnv: [...secretEnv, ...spec.secretEnv],
        sandbox: spec.sandbox && { ...spec.sandbox, hidden: this.#mergeHiddenPaths(spec.sandbox) },
      });
    } catch (error) {
      release();
      this.directory.deleteTrace(marker);
      throw error;
    }
    void command.exited.then(release);
    void command.treeExited.then(() => this.directory.deleteTrace(marker));
    try {
      this.directory.saveTrace({ marker, id: command.id });
    } catch {
      // The command is running, so it must still be returned. A sweep can find it by its marker alone.
    }
    return command;
  }

  #openWorkspace({ owner, runId }: NodeLocation): string {
    const { workspace, config } = this.settings;
    if (owner !== undefined) return openOwnerWorkspace(this.directory.dataDir, owner);
    if (runId === undefined || config.workspace !== undefined) return workspace;
    const directory = join(workspace, `run-${basename(runId)}`);
    mkdirSync(directory, { recursive: true });
    return directory;
  }

  /** The daemon's paths stay hidden too, for a node that shares its machine. */
  #mergeHiddenPaths({ hidden }: { hidden: readonly string[] }): string[] {
    return [...new Set([...this.hidden, ...hidden])];
  }
}
