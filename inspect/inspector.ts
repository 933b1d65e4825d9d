import type { AnyActor, AnyMachineSnapshot, StateValue } from 'xstate';
import { z } from 'zod';
import { Refusal } from '../runtime/lib/refusal.ts';
import { listLeafStates } from '../runtime/lib/state-value.ts';
import { toHeadline } from '../runtime/lib/text.ts';
import type { OperationContext } from '../runtime/operations/context.ts';
import { getMachine } from '../runtime/tree/actor.ts';
import type { Work } from '../runtime/tree/work.ts';
import { Row, toRow } from '../runtime/operations/queries/rows.ts';
import { Chart, toChart, listTransitionDefinitions } from './chart.ts';
import { type TransitionRecord, TransitionRecorder } from './recorder.ts';
import { toRedactedJson } from './redact.ts';

const JsonRecord = z.record(z.string(), z.unknown());
type JsonRecord = z.infer<typeof JsonRecord>;

const ActorState = z.object({
  /** The paths of the active leaf states. There are several only in a parallel state. */
  states: z.array(z.string()),
  context: JsonRecord,
});
type ActorState = z.infer<typeof ActorState>;

/** A transition that was taken, and the resulting state. */
export const TransitionStep = ActorState.extend({
  number: z.number(),
  at_unix_ms: z.number(),
  /** For an eventless transition, the event that started the macrostep. */
  event: z.looseObject({ type: z.string() }),
  /** Ids in the chart. Empty for the actor's creation. */
  transitions: z.array(z.number()),
  /** Steps may be missing before this one. */
  after_gap: z.boolean(),
});
export type TransitionStep = z.infer<typeof TransitionStep>;

export const ActorInspection = ActorState.extend({
  chart: Chart,
  /** Oldest first. */
  steps: z.array(TransitionStep),
  /** Steps may be missing after the last. */
  behind: z.boolean(),
});
export type ActorInspection = z.infer<typeof ActorInspection>;

export const Inspection = ActorInspection.extend({ item: Row });
export type Inspection = z.infer<typeof Inspection>;

export const ServiceActorView = ActorState.pick({ states: true }).extend({
  name: z.string(),
  machine: z.string(),
});

const inspectors = new WeakMap<OperationContext, Inspector>();

/** Provides redacted views of a runtime's actors. */
export class Inspector {
  /** The work items share one actor system, and each service actor has its own. */
  readonly #recorders = new WeakMap<AnyActor['system'], TransitionRecorder>();

  /** Returns the runtime's inspector. The first call starts recording. `secrets` are also redacted. */
  static getInstance(runtime: OperationContext, secrets: string[] = []): Inspector {
    runtime.redactor.addSecrets(secrets);
    return inspectors.getOrInsertComputed(runtime, () => new Inspector(runtime));
  }

  private constructor(readonly runtime: OperationContext) {
    const { tree, serviceActors } = runtime;
    for (const actor of [tree.actor, ...serviceActors.values()]) this.getRecorder(actor);
    serviceActors.changeListeners.add((name) => this.getRecorder(serviceActors.get(name) ?? tree.actor));
  }

  /** The first call for an actor system starts recording it. */
  getRecorder({ system }: AnyActor): TransitionRecorder {
    return this.#recorders.getOrInsertComputed(system, () => new TransitionRecorder(system));
  }

  /** Ordered by name. */
  listServiceActors(): z.infer<typeof ServiceActorView>[] {
    return Array.from(this.runtime.serviceActors, ([name, actor]) => {
      const { machine, value } = actor.getSnapshot() as AnyMachineSnapshot;
      return { name, machine: machine.id, states: listLeafStates(value as StateValue) };
    }).sort((a, b) => a.name.localeCompare(b.name));
  }

  getServiceActor(name: string): AnyActor {
    const actor = this.runtime.serviceActors.get(name);
    if (!actor) throw new Refusal('unknown', `There is no live service actor named "${toHeadline(name)}".`);
    return actor;
  }

  redact(value: unknown): JsonRecord {
    return toRedactedJson(value, this.runtime.redactor) as JsonRecord;
  }

  #toActorState({ value, context }: Pick<TransitionRecord, 'value' | 'context'>): ActorState {
    return { states: listLeafStates(value), context: this.redact(context) };
  }

  toSteps(actor: AnyActor, records: readonly TransitionRecord[]): TransitionStep[] {
    const definitions = listTransitionDefinitions(getMachine(actor));
    return records.map((record) => ({
      number: record.number,
      at_unix_ms: record.at,
      event: { ...this.redact(record.event), type: record.event.type },
      transitions: record.transitions.map((taken) => definitions.indexOf(taken)).filter((id) => id >= 0),
      after_gap: record.afterGap,
      ...this.#toActorState(record),
    }));
  }

  inspect({ record, actor }: Work): Inspection {
    return { item: toRow(this.runtime, record), ...this.inspectActor(actor) };
  }

  inspectActor(actor: AnyActor): ActorInspection {
    const recorder = this.getRecorder(actor);
    return {
      chart: toChart(getMachine(actor)),
      ...this.#toActorState(actor.getSnapshot() as AnyMachineSnapshot),
      steps: this.toSteps(actor, recorder.getHistory(actor)),
      behind: recorder.mayHaveGap(actor),
    };
  }
}
