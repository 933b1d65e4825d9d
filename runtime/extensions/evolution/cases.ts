import { z } from 'zod';
import { OPERATOR } from '../../tree/caller.ts';
import { resolveRecord } from '../../operations/commands/address.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../../operations/context.ts';
import { toHeadline } from '../../lib/text.ts';
import { computeVersion } from '../../lib/versions.ts';
import { Expectation, evaluateExpectations, Evaluation } from './expectations.ts';
import { getReplayableAgent } from './prompts.ts';
import { assertRecordable, type Recording, recordRun } from './recording.ts';

export const CaseDefinition = z.object({
  name: z.string().trim().max(100).optional().describe("By default, the start of the run's prompt."),
  expectations: z.array(Expectation).min(1).max(10).describe('A pass meets all of them.'),
});
export type CaseDefinition = z.infer<typeof CaseDefinition>;

export const Case = z.object({
  id: z.number(),
  agent: z.string(),
  name: z.string(),
  expectations: z.array(Expectation),
  run: z.string().describe('The run that it was copied from.'),
  original: Evaluation.describe('The result of that run against the expectations.'),
  calls: z.number().describe('How many tool calls are recorded.'),
  updated_at_unix_ms: z.number(),
  version: z.string(),
});
export type Case = z.infer<typeof Case>;

const MAX_CASES = 100;

const addVersion = (saved: Omit<Case, 'version'>): Case => ({
  ...saved,
  version: computeVersion(saved.name, saved.expectations),
});

/** Saved runs, each with its expectations. */
export class CaseStore {
  constructor(private readonly runtime: OperationContext) {}

  list(agent: string): Case[] {
    return this.#select('agent = ? ORDER BY id', agent);
  }

  get(id: number | string): Case {
    const [found] = this.#select('id = ?', id);
    if (found) return found;
    throw new Refusal('unknown', `There is no case "${toHeadline(String(id))}".`);
  }

  getRecording({ id }: Pick<Case, 'id'>): Recording {
    const row = this.runtime.store
      .prepare<{ recording: string }>('SELECT recording FROM cases WHERE id = ?')
      .get(id);
    if (!row) throw new Refusal('unknown', `Case ${id} was deleted.`);
    return JSON.parse(row.recording) as Recording;
  }

  add(address: string, definition: CaseDefinition): Case {
    const { runtime } = this;
    const run = resolveRecord(runtime, OPERATOR, address);
    assertRecordable(run);
    const { agent } = run.spec;
    getReplayableAgent(runtime, agent);
    if (this.list(agent).length >= MAX_CASES)
      throw new Refusal('limit', `"${agent}" has the maximum of ${MAX_CASES} cases. Delete one first.`);
    const recording = recordRun(runtime, run);
    const source = { agent, run: `w${run.id}`, calls: recording.calls.length };
    const saved = {
      ...source,
      ...this.#evaluateDefinition(definition, recording),
      id: runtime.tree.ids.next(),
    };
    runtime.store.write(
      'INSERT INTO cases VALUES (?, ?, ?, ?)',
      saved.id,
      agent,
      JSON.stringify(saved),
      JSON.stringify(recording),
    );
    return addVersion(saved);
  }

  update(id: string, definition: CaseDefinition): Case {
    const old = this.#getUnused(id);
    const saved = addVersion({ ...old, ...this.#evaluateDefinition(definition, this.getRecording(old)) });
    this.runtime.store.write('UPDATE cases SET summary = ? WHERE id = ?', JSON.stringify(saved), old.id);
    return saved;
  }

  delete(id: string): void {
    this.runtime.store.write('DELETE FROM cases WHERE id = ?', this.#getUnused(id).id);
  }

  #select(clause: string, value: unknown): Case[] {
    const select = this.runtime.store.prepare<{ summary: string }>(
      `SELECT summary FROM cases WHERE ${clause}`,
    );
    return select.all(value).map(({ summary }) => addVersion(JSON.parse(summary) as Case));
  }

  /** Rejects a case in a live comparison, whose two sides must be evaluated against the same expectations. */
  #getUnused(id: string): Case {
    const found = this.get(id);
    for (const work of this.runtime.tree.listLive()) {
      if (work.is('comparison') && work.usesCase(found))
        throw new Refusal(
          'conflict',
          `The comparison w${work.id} is replaying this case. Wait for it, or kill it.`,
        );
    }
    return found;
  }

  #evaluateDefinition({ name, expectations }: CaseDefinition, { task, answer, calls }: Recording) {
    const tools = calls.map(({ tool }) => tool);
    // A misspelled tool is never called, so its expectation would not depend on the prompt.
    for (const { kind, value } of expectations) {
      if (
        (kind === 'calls' || kind === 'not_calls') &&
        !tools.includes(value) &&
        !this.runtime.tools.has(value)
      )
        throw new Refusal('invalid', `There is no tool named "${toHeadline(value)}".`);
    }
    const evaluation = evaluateExpectations(expectations, { answer: answer ?? '', tools });
    const original: Evaluation =
      answer === null ? { verdict: 'fail', reason: 'It ended without an answer.' } : evaluation;
    return { name: name || toHeadline(task), expectations, original, updated_at_unix_ms: Date.now() };
  }
}
