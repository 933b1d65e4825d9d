import { z } from 'zod';
import type { Outcome } from '../../../machines/types.ts';
import type { AgentWork } from '../../work/agent/agent.ts';
import { getCostUsd } from '../../tree/budget/spend.ts';
import { truncateWithNote, toHeadline } from '../../lib/text.ts';
import { toToolDeclaration } from '../../work/tool.ts';
import type { Permissions, Tool } from '../../work/types.ts';
import { type BatchProgress, type BatchSpec, BatchWork } from '../../work/batch.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { ToolCallWork } from '../../work/tool-call.ts';
import type { Work } from '../../tree/work.ts';
import type { WorkContext } from '../../work/types.ts';
import type { CaseStore } from './cases.ts';
import { evaluateExpectations, type Evaluation } from './expectations.ts';
import { findCallIndex } from './recording.ts';

declare module '../../tree/work.ts' {
  interface WorkTypes {
    comparison: ComparisonWork;
  }
}

/** The state of a batch member that has not ended. */
interface Replay {
  caseId: number;
  /** When it acquired a lane. Time spent queued is excluded from `elapsed_ms`. */
  beganAt?: number;
  /** The recorded call used for each tool call. Keyed by work id: call ids can repeat after a summary. */
  served: Record<number, { index: number; tool: string }>;
}

export interface ComparisonProgress extends BatchProgress {
  /** Keyed by the member's work id. */
  replays: Record<number, Replay>;
}

export type ComparisonRecord = WorkRecord<BatchSpec, ComparisonProgress>;

const MAX_ANSWER_LENGTH = 4000;

/** A batch that replays the same cases with two prompts. Its members' tools only return recorded results. */
export class ComparisonWork extends BatchWork<BatchSpec, ComparisonProgress> {
  /** Its members inherit these in place of their agent's own. */
  readonly permissions: Permissions = {
    tools: new Map([...this.runtime.tools].map(([name, tool]) => [name, this.#createReplayTool(tool)])),
    approval: 'auto',
    sandbox: false,
  };

  #isRestored = false;

  constructor(
    runtime: WorkContext,
    record: ComparisonRecord,
    readonly cases: CaseStore,
  ) {
    super(runtime, record, null);
  }

  usesCase({ id }: { id: number }): boolean {
    return Object.values(this.record.progress.replays).some(({ caseId }) => caseId === id);
  }

  override restore(): this {
    this.#isRestored = true;
    return super.restore();
  }

  /** A member's earlier conversation is stored before it starts, so it must be reloaded after a restart. */
  override recover(): void {
    for (const member of this.#isRestored ? this.children : []) {
      if (member.is('agent') && !member.hasStarted) member.transcript.load();
    }
    super.recover();
  }

  protected override onChildChanged(member: Work): void {
    const replay = this.record.progress.replays[member.id];
    if (!replay || replay.beganAt !== undefined || !member.hasStarted) return;
    replay.beganAt = Date.now();
    this.markDirty();
  }

  protected override onChildEnded(member: Work, outcome: Outcome): void {
    const { replays } = this.record.progress;
    const replay = replays[member.id];
    delete replays[member.id];
    try {
      if (replay && member.is('agent')) this.#saveResult(member, replay, outcome);
    } finally {
      super.onChildEnded(member, outcome);
    }
  }

  protected override onEnded(outcome: Outcome): void {
    super.onEnded(outcome);
    this.runtime.store.write('UPDATE comparisons SET state = ? WHERE id = ?', outcome.state, this.id);
  }

  /** A tool with the declaration of `tool` that returns recorded results and has no side effects. */
  #createReplayTool(tool: Tool): Tool {
    const { optIn, unsandboxed } = tool;
    const run = (_args: unknown, call: ToolCallWork) => this.#replayCall(call);
    return { ...toToolDeclaration(tool), optIn, unsandboxed, input: z.unknown(), repeatable: true, run };
  }

  #replayCall({ id, host, record: { spec } }: ToolCallWork): string {
    const replay = this.record.progress.replays[host.id];
    if (!replay) throw new Error('The replay has ended.');
    const recording = this.cases.getRecording({ id: replay.caseId });
    const usedIndexes = Object.values(replay.served).map(({ index }) => index);
    const index = replay.served[id]?.index ?? findCallIndex(recording, spec.tool, spec.args, usedIndexes);
    const recorded = recording.calls[index];
    if (!recorded) {
      // Any further output would be based on a fabricated result, so the replay is cancelled.
      const reason = `No recording of ${spec.tool} ${toHeadline(JSON.stringify(spec.args), 200)}.`;
      host.cancel(reason);
      throw new Error(reason);
    }
    replay.served[id] = { index, tool: spec.tool };
    this.markDirty();
    if (recorded.isError) throw new Error(recorded.result);
    return recorded.result;
  }

  #evaluateReplay(member: AgentWork, { caseId, served }: Replay, { state, text }: Outcome): Evaluation {
    const inconclusive = (reason: string): Evaluation => ({ verdict: 'inconclusive', reason });
    const tools = Object.values(served).map(({ tool }) => tool);
    if (state !== 'succeeded') return inconclusive(toHeadline(text, 400));
    if (tools.length < (member.record.progress.toolCalls ?? 0))
      return inconclusive(
        'No recording of a call that it made: the tool is unknown, or its arguments were not JSON.',
      );
    const [receipt] = this.runtime.receipts.selectWhere('target = ? LIMIT 1', member.id);
    if (receipt) return inconclusive('It was steered.');
    return evaluateExpectations(this.cases.get(caseId).expectations, { answer: text, tools });
  }

  #saveResult(member: AgentWork, replay: Replay, outcome: Outcome): void {
    const { verdict, reason } = this.#evaluateReplay(member, replay, outcome);
    this.runtime.store.write(
      'UPDATE replays SET verdict = ?, reason = ?, cost_usd = ?, elapsed_ms = ?, answer = ? WHERE work = ?',
      verdict,
      reason,
      getCostUsd(member.record.spend),
      replay.beganAt === undefined ? 0 : Date.now() - replay.beganAt,
      outcome.state === 'succeeded' ? truncateWithNote(outcome.text, MAX_ANSWER_LENGTH) : null,
      member.id,
    );
  }
}
