import { deepStrictEqual } from 'node:assert';
import type { App } from '../app.ts';
import { getErrorMessage } from '../lib/refusal.ts';
import type { WorkRecord } from '../tree/record.ts';
import { isWorkflow } from '../work/workflow/record.ts';
import { type CrashPlan, Simulation } from './simulation.ts';
import { readResult } from './test-run.ts';
import { toTestRuntime } from './test-runtime.ts';
import type { TestOptions, TestRuntime } from './types.ts';

export type StepDecision = { action: 'retry' | 'fail' } | { action: 'output'; output: unknown };

export interface CrashRecoveryOptions<Definition extends App = App> extends TestOptions<Definition> {
  /** Answers for the operator when a crash interrupts a promise actor that is not `repeatable`. By default, `retry`. */
  onInterrupted?: (actor: string) => StepDecision;
}

export interface CrashRecoveryReport<Result> {
  /** What the uninterrupted scenario returned. */
  result: Result;
  /** The commits of the uninterrupted scenario. It was then run once for each. */
  commitCount: number;
  /** The actors for which, in production, an operator would have been asked. */
  interruptedActors: string[];
}

function summarizeRun(record: WorkRecord) {
  const { name, state, outcome } = record;
  const value = isWorkflow(record) ? record.progress.value : undefined;
  // A crash changes the ids of later work items.
  const error = state === 'succeeded' ? undefined : outcome?.text.replace(/\bw\d+\b/g, 'wN');
  return { name, state, value, output: state === 'succeeded' ? readResult(record) : undefined, error };
}

/**
 * Runs `scenario` without a crash, and then once for each of its commits with a crash after that commit.
 * Throws unless it always returns the same value, and leaves its runs in the same states with the same outputs.
 */
export async function checkCrashRecovery<Definition extends App, Result>(
  { onInterrupted = () => ({ action: 'retry' }), ...options }: CrashRecoveryOptions<Definition>,
  scenario: (troupe: TestRuntime<Definition>) => Promise<Result>,
): Promise<CrashRecoveryReport<Result>> {
  const { now = Date.now() } = options;
  async function runScenario(crashPlan?: CrashPlan) {
    const simulation = await Simulation.open({ ...options, now }, crashPlan);
    await using troupe = toTestRuntime<Definition>(simulation);
    const result = await scenario(troupe);
    await simulation.waitUntilIdle();
    // No later commit triggers the crash after the last one.
    if (crashPlan && !simulation.hasPlannedCrashOccurred) await troupe.crash();
    const runs = simulation.runIds.map((id) =>
      summarizeRun(simulation.runtime.records.get(id) as WorkRecord),
    );
    return { outcome: { result, runs }, commitCount: simulation.commitCount };
  }

  const interruptedActors = new Set<string>();
  const decideOutcome = (actor: string) => {
    interruptedActors.add(actor);
    return onInterrupted(actor);
  };
  const { outcome: expected, commitCount } = await runScenario();
  for (let afterCommit = 1; afterCommit <= commitCount; afterCommit++) {
    const crashPlan: CrashPlan = { afterCommit, decideOutcome };
    try {
      deepStrictEqual((await runScenario(crashPlan)).outcome, expected);
    } catch (cause) {
      const live = crashPlan.liveWork?.join(', ') || 'none';
      throw new Error(
        `A crash after commit ${afterCommit} of ${commitCount} changed the outcome. Live at that commit: ${live}.\n${getErrorMessage(cause)}`,
        { cause },
      );
    }
  }
  return { result: expected.result, commitCount, interruptedActors: [...interruptedActors] };
}
