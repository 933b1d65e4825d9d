import { withQuery } from '../../../http/client.ts';
import type { ActorInspection, Inspection, TransitionStep } from '../../../inspect/inspector.ts';
import type { InspectMessage } from '../../../inspect/stream.ts';
import type { StreamSource } from '../../data/connection.ts';

const MAX_STEPS = 500;

/** A service actor has no `item`. */
export type AnyInspection = ActorInspection & Partial<Pick<Inspection, 'item'>>;

/** The streamed steps of one actor, and the selected step. */
export class StepHistory implements StreamSource {
  inspection: AnyInspection;
  /** True once the actor has stopped. */
  hasStopped = $state(false);
  /** The `number` of the selected step. If undefined, the view follows the latest step. */
  selectedNumber = $state<number>();

  /** The work id, or the name of a service actor. */
  readonly id: string;

  constructor(id: string, initial: AnyInspection) {
    this.id = initial.item?.id ?? id;
    this.inspection = $state.raw(initial);
  }

  get index(): number {
    const { steps } = this.inspection;
    if (this.selectedNumber === undefined) return steps.length - 1;
    return Math.max(
      0,
      steps.findIndex(({ number }) => number === this.selectedNumber),
    );
  }

  /** The step that produced the displayed state. Undefined if it was not recorded. */
  get step(): TransitionStep | undefined {
    return this.selectedNumber === undefined && this.inspection.behind
      ? undefined
      : this.inspection.steps[this.index];
  }

  get previousStep(): TransitionStep | undefined {
    return this.step?.after_gap === false ? this.inspection.steps[this.index - 1] : undefined;
  }

  /** Moving forward to the latest step clears the selection. */
  move(offset: -1 | 1): void {
    const { steps } = this.inspection;
    const index = Math.max(0, this.index + offset);
    this.selectedNumber = index < steps.length - 1 ? steps[index]?.number : undefined;
  }

  path(): string {
    return withQuery('/api/inspect', this.inspection.item ? { work: this.id } : { actor: this.id });
  }

  receive(message: InspectMessage): void {
    if (message.type === '@xstate.actor' && message.inspection) {
      const { item } = message.inspection;
      if (!item || item.attempt !== this.inspection.item?.attempt) this.selectedNumber = undefined;
      this.inspection = message.inspection;
      this.hasStopped = false;
    } else if (message.type === '@xstate.snapshot') {
      this.hasStopped = message.snapshot.status === 'stopped';
      const last = message.steps?.at(-1);
      if (!last) return;
      const steps = [...this.inspection.steps, ...(message.steps ?? [])].slice(-MAX_STEPS);
      this.inspection = {
        ...this.inspection,
        steps,
        states: last.states,
        context: last.context,
        behind: false,
      };
    }
  }
}
