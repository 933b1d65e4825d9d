import { randomUUID } from 'node:crypto';
import { PREVIEW_LENGTH } from '../../machines/events.ts';
import { type ProcessEvent, processMachine, type ProcessPort } from '../../machines/process.ts';
import { createFailure, type Outcome, type Stop, createSuccess } from '../../machines/types.ts';
import type { Executor } from '../models/executors/executor.ts';
import type { CommandHandle, CommandSpec, ExitStatus, ProcessTrace } from '../os/processes/types.ts';
import { appendLines } from '../os/processes/hints.ts';
import { SemaphorePermit } from '../lib/semaphore.ts';
import { truncate, toHeadline } from '../lib/text.ts';
import type { WorkRecord } from '../tree/record.ts';
import { Work } from '../tree/work.ts';
import { saveOutput } from './saved-output.ts';
import type { WorkContext, WorkWithContext } from './types.ts';

type ProcessSpec = Pick<
  CommandSpec,
  'command' | 'cwd' | 'env' | 'grantedEnv' | 'sandbox' | 'keepsFullOutput'
> & {
  /** Counted from the command's start until its shell exits. */
  timeoutSeconds?: number | undefined;
  /** It sets up its parent's worktree, so the model is not sent its output. */
  isSetup?: true;
};

interface ProcessProgress {
  trace: ProcessTrace;
  /** The node that runs it. If set, `trace` does not identify a local process. */
  node?: string | undefined;
  /** When it was first signalled. */
  killedAt?: number;
  /** True while it waits for a `processSemaphore` permit, which proves after a restart that it never ran. */
  awaitsSlot?: true | undefined;
}

export type ProcessRecord = WorkRecord<ProcessSpec, ProcessProgress>;

const OUTCOME_UNKNOWN =
  'Troupe restarted while this command was running. It was ended, and its outcome is unknown.';
const NOT_RUN = 'Troupe restarted while this command was waiting for a process slot. It was not run.';

function toOutcome({ code, signal }: ExitStatus, command: CommandHandle, output: string): Outcome {
  if (code === 0) return createSuccess(output);
  const exitNote = `[${command.lostReason ?? (signal ? `ended by ${signal}` : `exit code ${code}`)}]`;
  return createFailure(
    'unknown',
    output === '' || output.endsWith('\n') ? output + exitNote : `${output}\n${exitNote}`,
  );
}

declare module '../tree/work.ts' {
  interface WorkTypes {
    process: ProcessWork;
  }
}

/** A shell command. It is live until its last descendant process exits, which can be long after its result. */
export class ProcessWork
  extends Work<ProcessSpec, ProcessProgress, ProcessEvent, WorkContext>
  implements ProcessPort
{
  #executor: Executor | undefined;
  #command: CommandHandle | undefined;
  #result: Outcome | undefined;
  /** Tells the model where the full output was saved. */
  #savedOutputNote = '';
  readonly #permit = new SemaphorePermit(this.runtime.processSemaphore);
  #isOrphaned = false;

  static create(parent: WorkWithContext, spec: ProcessSpec, executor: Executor): ProcessWork {
    const progress = { trace: { marker: randomUUID() }, node: executor.nodeName };
    const draft = { name: toHeadline(spec.command, 80), spec, progress };
    const record = parent.runtime.tree.createRecord(parent, { kind: 'process', ...draft });
    const process = new ProcessWork(parent.runtime, record, parent);
    process.#executor = executor;
    return process.spawn();
  }

  protected get machine() {
    return processMachine;
  }

  /** What the command has printed so far. */
  get output(): string {
    return appendLines(this.runtime.redactor.redact(this.#command?.getOutput() ?? ''), this.#savedOutputNote);
  }

  /** Processes that outlive the command's shell do not delay a shutdown. */
  override get hasEffectInFlight(): boolean {
    return this.phase === 'running' && this.step !== 'lingering';
  }

  /** Resolves when the command itself has exited, or the item has ended without that. */
  async waitForResult(signal: AbortSignal): Promise<Outcome> {
    await this.waitUntil(() => this.#result !== undefined, signal);
    return this.#result as Outcome;
  }

  override start(): void {
    // A node enforces its own process limit.
    if (this.record.progress.node) return super.start();
    this.runEffect(async (signal) => {
      const waiting = this.#permit.acquire(this.root.id, signal);
      if (waiting) await this.#waitForPermit(waiting, signal);
      return { type: 'START' };
    });
  }

  launch(): void {
    this.runEffect(async (signal) => {
      const command = await this.#startCommand(signal);
      const kill = () => command.kill();
      if (signal.aborted) kill();
      else signal.addEventListener('abort', kill);
      this.send({ type: 'SPAWNED' });

      const timer = this.#startCommandTimeout();
      const exit = await command.exited;
      clearTimeout(timer);
      this.#permit.release();
      const fullOutput = command.takeFullOutput();
      if (fullOutput !== undefined) await this.#saveOutput(fullOutput);
      const output = truncate(this.output, PREVIEW_LENGTH.text);
      if (!command.lostReason)
        this.log('process_exited', { exitCode: exit.code, signal: exit.signal, output });
      if (!signal.aborted) this.#result = toOutcome(exit, command, this.output);
      this.send({ type: 'EXITED' });

      await command.treeExited;
      return { type: 'END', outcome: toOutcome(exit, command, this.output) };
    });
  }

  override abort(stop: Stop): void {
    this.record.progress.killedAt ??= Date.now();
    super.abort(stop);
    if (!this.#executor) this.#waitForNode();
  }

  override recover(): void {
    const { node, awaitsSlot } = this.record.progress;
    if (node) this.#waitForNode();
    else
      this.send({
        type: 'END',
        outcome: createFailure('session_vanished', awaitsSlot ? NOT_RUN : OUTCOME_UNKNOWN),
      });
  }

  protected override onEnded(outcome: Outcome): void {
    this.#permit.release();
    const wasKilled = outcome.state === 'cancelled' || outcome.exitClass === 'wall_clock_timeout';
    if (wasKilled && this.output !== '') {
      this.record.outcome = { ...outcome, text: `${outcome.text} It had printed:\n${this.output}` };
    }
    this.#result ??= this.record.outcome ?? outcome;
  }

  /** After a restart, a remote command is live until its node has ended it. */
  #waitForNode(): void {
    const { node } = this.record.progress;
    if (!node || this.#isOrphaned) return;
    this.#isOrphaned = true;
    this.runEffect(async () => {
      for (const provider of this.runtime.executors.values()) await provider.waitUntilReaped?.(node, this);
      const text = `Troupe restarted while this command was running on node ${node}, so its outcome is unknown.`;
      return { type: 'END', outcome: createFailure('unknown', text) };
    });
  }

  async #waitForPermit(waiting: Promise<void>, signal: AbortSignal): Promise<void> {
    const { progress } = this.record;
    progress.awaitsSlot = true;
    this.markDirty();
    await this.withWaitReason('a free process slot (limits.max_processes)', waiting);
    await this.blockDuringDrain(signal);
    progress.awaitsSlot = undefined;
    this.markDirty();
  }

  async #startCommand(signal: AbortSignal): Promise<CommandHandle> {
    if (!this.#executor) throw new Error(OUTCOME_UNKNOWN);
    for (const provider of this.runtime.executors.values())
      provider.assertSandboxHolds?.(this.record.spec.sandbox);
    // The marker is committed before any process carries it, so a restart can find every orphan.
    await this.runtime.store.committed(signal);
    signal.throwIfAborted();
    const { spec, progress } = this.record;
    const { marker } = progress.trace;
    const { secretEnv, config } = this.runtime.settings;
    const { grantedEnv = config.env } = spec;
    this.#command = await this.#executor.startCommand({ ...spec, marker, secretEnv, grantedEnv }, this);
    progress.trace.id = this.#command.id;
    this.markDirty();
    this.log('process_started', {
      pid: this.#command.id.pid,
      command: truncate(spec.command, PREVIEW_LENGTH.text),
    });
    return this.#command;
  }

  /** The command has run, so a failure to save its output must not fail it. */
  async #saveOutput(text: string): Promise<void> {
    const { dataDir, redactor, logger } = this.runtime;
    try {
      const path = await saveOutput(dataDir, redactor.redact(text));
      this.#savedOutputNote = `[The output was shortened. To page through it, call read_file with the path ${path}]\n`;
    } catch (err) {
      logger.error({ err, work: this.id }, 'the full output of a command could not be saved');
    }
  }

  #startCommandTimeout(): NodeJS.Timeout | undefined {
    const { timeoutSeconds } = this.record.spec;
    if (timeoutSeconds === undefined) return undefined;
    const reason = `The command timed out after ${timeoutSeconds} s (timeout_seconds), and was killed.`;
    return setTimeout(() => this.cancel(reason, { exitClass: 'wall_clock_timeout' }), timeoutSeconds * 1000);
  }
}

export const isAwaitingProcessPermit = (work: Work): boolean =>
  work.is('process') && work.isLive && work.record.progress.awaitsSlot === true;
