import { type AnyActor, createActor } from 'xstate';
import {
  type AgentContext,
  type AgentEvent,
  agentMachine,
  type AgentPort,
  type AgentRules,
  INITIAL_LOOP_STATE,
  type LoopState,
} from '../../../machines/agent.ts';
import type { LifecycleEvent } from '../../../machines/lifecycle.ts';
import type { Defect, ModelFailure, Stop } from '../../../machines/types.ts';
import { startActor } from '../../../runtime/tree/actor.ts';

export type FakeAgentEvent = AgentEvent | LifecycleEvent;

const DEFAULT_RULES: AgentRules = {
  maxSteps: 10,
  maxRetries: 2,
  maxRestarts: 0,
  compaction: true,
  onBudget: 'fail',
};

/** The results of the port's queries. */
interface PortState {
  answer: string | null;
  defect: Defect | null;
  isAwaitingChildren: boolean;
  openCallCount: number;
  isCompactable: boolean;
  isStoreWritable: boolean;
}

export interface FakeAgentOptions extends Partial<PortState> {
  rules?: Partial<AgentRules>;
  loop?: Partial<LoopState>;
  /** Starts the actor as the runtime does, instead of with `createActor`. */
  parent?: AnyActor;
}

/** An `AgentPort` that records the machine's actions and performs none of them. */
export class FakeAgent implements AgentPort, PortState {
  readonly id = 1;
  readonly children = new Set<{ actor: AnyActor }>();
  readonly rules: AgentRules;
  readonly actor: AnyActor;
  /** The effects whose completion event has not been sent. */
  readonly pendingEffects: ('step' | 'summary' | 'calls' | 'sleep' | 'top_up')[] = [];
  readonly #actions: string[] = [];

  answer: string | null = null;
  defect: Defect | null = null;
  isAwaitingChildren = false;
  openCallCount = 0;
  isCompactable = true;
  isStoreWritable = true;

  constructor({ rules, loop, parent, ...state }: FakeAgentOptions = {}) {
    Object.assign(this, state);
    this.rules = { ...DEFAULT_RULES, ...rules };
    const input = { work: this, stop: null, outcome: null, ...INITIAL_LOOP_STATE, ...loop };
    this.actor = parent
      ? startActor(agentMachine, 'w1', parent, input)
      : createActor(agentMachine, { input }).start();
  }

  /** The path of the active state, such as `running.thinking`. */
  get state(): string {
    const { value } = this.actor.getSnapshot();
    return typeof value === 'string' ? value : Object.entries(value).flat().join('.');
  }

  get context(): AgentContext {
    return this.actor.getSnapshot().context;
  }

  /** Returns the resulting state, followed by the port's actions that `event` caused. */
  send(event: FakeAgentEvent): string[] {
    this.actor.send(event);
    return [this.state, ...this.#actions.splice(0)];
  }

  /** Ends the pending effect, applies `changes` to the queries' results, and sends `event`. */
  completeEffect(event: FakeAgentEvent, changes: Partial<PortState> = {}): string[] {
    if (!this.pendingEffects.shift()) throw new Error(`No effect is pending in state ${this.state}.`);
    Object.assign(this, changes);
    return this.send(event);
  }

  getFinalAnswer = () => this.answer;
  findDefect = () => this.defect;
  awaitsChildren = () => this.isAwaitingChildren;
  hasOpenCalls = () => this.openCallCount > 0;
  canCompact = () => this.isCompactable;
  canCommit = () => this.isStoreWritable;
  getRetryDelayMs = (retries: number) => 100 * (retries + 1);
  isSettled = ({ cascade }: Stop) => this.pendingEffects.length === 0 && !(cascade && this.children.size > 0);

  callModel = (purpose: 'step' | 'summary') => this.#startEffect(purpose, `callModel(${purpose})`);
  runCalls = () => this.#startEffect('calls', 'runCalls');
  sleepUntil = (time: number) => this.#startEffect('sleep', `sleep(${time - Date.now()})`);
  awaitTopUp = () => this.#startEffect('top_up', 'awaitTopUp');

  interrupt = () => void this.#actions.push('interrupt');
  abort = () => void this.#actions.push('abort');
  restart = () => void this.#actions.push('restart');
  requestWrapUp = () => void this.#actions.push('requestWrapUp');
  requestCorrection = () => void this.#actions.push('requestCorrection');
  reportRetry = (_: ModelFailure, delayMs: number) => void this.#actions.push(`reportRetry(${delayMs})`);

  #startEffect(effect: FakeAgent['pendingEffects'][number], action: string): void {
    this.pendingEffects.push(effect);
    this.#actions.push(action);
  }
}

export const createStop = (fields: Partial<Stop> = {}): Stop => ({
  target: 1,
  cascade: true,
  exitClass: 'user_killed',
  reason: 'Killed.',
  ...fields,
});

export const createDefect = (kind: Defect['kind'], count = 1): Defect => ({ kind, count, detail: 'Detail.' });

export const createReply = (contextPct: number | null = null) => ({ type: 'REPLIED', contextPct }) as const;

export const createModelFailure = ({
  hasFallback = false,
  isThrottled = false,
  ...fields
}: Partial<ModelFailure & { hasFallback: boolean; isThrottled: boolean }> = {}): AgentEvent => ({
  type: 'MODEL_FAILED',
  failure: { message: 'Unavailable.', exitClass: 'api_error', retryable: true, ...fields },
  hasFallback,
  isThrottled,
});
