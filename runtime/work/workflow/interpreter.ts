import {
  type AnyActor,
  type AnyActorLogic,
  type AnyActorScope,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  createActor,
  type EventObject,
  type InspectionEvent,
  type Snapshot,
  type StateValue,
} from 'xstate';
import { linkWorkflow } from './restore.ts';
import {
  findUndefinedActorError,
  getChildren,
  getSourceName,
  isMachine,
  parseSnapshot,
  persistWorkflow,
  type Timer,
} from './snapshot.ts';

/** The transitions that one event may cause, in all the actors of a workflow. */
const MAX_MICROSTEPS = 10_000;

const STOP = { type: 'xstate.stop' };
const RESOLVE = 'xstate.promise.resolve';
const REJECT = 'xstate.promise.reject';

type PromiseLogic = AnyActorLogic & { config(args: object): unknown };
type PromiseSnapshot = Snapshot<unknown> & { input: unknown; workId?: number };

/** The members that XState's published types omit. */
type ActorSystem = AnyActor['system'] & {
  _bookId: () => string;
  _relay: (source: AnyActor | undefined, target: AnyActor, event: EventObject) => void;
};

/** An actor that was stopped before it started still has an `active` snapshot. */
const isRunning = (actor: AnyActor): boolean =>
  (actor as AnyActor & { _processingStatus: number })._processingStatus === 1;

const promiseProbes = new WeakMap<AnyActorLogic, boolean>();

/** XState does not label its kinds of logic. Only promise logic is done after a resolve event. */
const isPromiseLogic = (logic: AnyActorLogic): logic is PromiseLogic =>
  promiseProbes.getOrInsertComputed(logic, () => {
    if (isMachine(logic) || !logic.start) return false;
    try {
      return (
        (logic.transition({ status: 'active' }, { type: RESOLVE }, {} as AnyActorScope) as Snapshot<unknown>)
          .status === 'done'
      );
    } catch {
      return false;
    }
  });

/** One run of a promise actor. The interpreter does not start it: the host runs it as a work item. */
export class Invocation {
  constructor(
    readonly logic: PromiseLogic,
    private readonly scope: AnyActorScope,
  ) {}

  get #actor(): AnyActor {
    return this.scope.self as AnyActor;
  }

  get #snapshot(): PromiseSnapshot {
    return this.#actor.getSnapshot() as PromiseSnapshot;
  }

  /** Its key in `setup({ actors })`, or the id of an inline `invoke`. */
  get name(): string {
    const name = getSourceName(this.#actor);
    return name.startsWith('xstate.invoke.') ? this.#actor.id : name;
  }

  get input(): unknown {
    return this.#snapshot.input;
  }

  get isActive(): boolean {
    return this.#snapshot.status === 'active';
  }

  /** The item that runs it. Stored in the snapshot, so a restored invocation reattaches to that item. */
  get workId(): number | undefined {
    return this.#snapshot.workId;
  }

  set workId(workId: number) {
    this.#snapshot.workId = workId;
  }

  /** Calls the function that was passed to `fromPromise`. */
  async run(signal: AbortSignal): Promise<unknown> {
    const { self, system, emit } = this.scope;
    return await this.logic.config({ input: this.input, self, system, emit, signal });
  }

  settle(result: PromiseSettledResult<unknown>): void {
    if (!this.isActive) return;
    const event =
      result.status === 'fulfilled'
        ? { type: RESOLVE, data: result.value }
        : { type: REJECT, data: result.reason as unknown };
    this.#actor.send(event);
  }
}

/** A macrostep of the workflow's machine in which a transition was taken. */
export interface TransitionRecord {
  event: EventObject;
  value: StateValue;
}

/** What the actors did since the last `takeChanges`. */
interface Changes {
  started: Invocation[];
  stopped: Invocation[];
  transitions: TransitionRecord[];
}

interface InterpreterPort {
  now(): number;
  /** Called whenever an actor's snapshot changes, in the middle of a macrostep. */
  onChange(): void;
}

/**
 * Runs a user's machine in an actor system of its own, with real XState actors. It replaces the two things
 * that a snapshot cannot restore: promises become invocations, and delays become absolute deadlines.
 */
export class WorkflowInterpreter {
  /** In order of deadline. The host calls `fireTimer` when the first is due. */
  timers: Timer[] = [];
  readonly actor: AnyActor;

  #changes: Changes = { started: [], stopped: [], transitions: [] };
  #failure: { error: unknown } | undefined;
  /** The actors below the machine, until a `persist` finds that they have stopped. */
  readonly #descendants = new Set<AnyActor>();
  #actorCount = 0;
  #microstepCount = 0;
  #hasTransitioned = false;
  #isRestoring: boolean;

  /** Runs no action yet. Throws if `snapshot` does not fit `machine`. */
  constructor(
    machine: AnyStateMachine,
    { input, snapshot, isMigrated }: { input: unknown; snapshot: string | undefined; isMigrated: boolean },
    private readonly port: InterpreterPort,
  ) {
    const stored = snapshot === undefined ? undefined : parseSnapshot(snapshot);
    this.#isRestoring = stored !== undefined;
    this.#hasTransitioned = !this.#isRestoring;
    const { timers, actorCount = 0, ...persisted } = stored ?? {};
    this.actor = createActor(machine, {
      id: machine.id,
      input,
      snapshot: stored && (persisted as Snapshot<unknown>),
      inspect: (event) => this.#inspect(event),
    });
    if (snapshot === undefined) return;
    this.#actorCount = actorCount;
    this.timers = linkWorkflow(this.actor, snapshot, { now: port.now(), isMigrated });
  }

  get snapshot(): AnyMachineSnapshot {
    return this.actor.getSnapshot() as AnyMachineSnapshot;
  }

  /** The error that ends the workflow, if there is one. */
  get failure(): { error: unknown } | undefined {
    return this.#failure;
  }

  start(): void {
    this.actor.start();
    this.#isRestoring = false;
  }

  /** Returns true if the machine took a transition for `event`. */
  send(event: EventObject): boolean {
    const { transitions } = this.#changes;
    const count = transitions.length;
    this.actor.send(event);
    return transitions.length > count || this.#failure !== undefined;
  }

  fireTimer(): void {
    const timer = this.timers.shift();
    if (timer) (this.actor.system as ActorSystem)._relay(timer.source, timer.target, timer.event);
  }

  get hasChanges(): boolean {
    const { started, stopped, transitions } = this.#changes;
    return started.length + stopped.length + transitions.length > 0 || this.#failure !== undefined;
  }

  takeChanges(): Changes {
    const changes = this.#changes;
    this.#changes = { started: [], stopped: [], transitions: [] };
    return changes;
  }

  /** Returns the snapshot as text, and starts a new count towards `MAX_MICROSTEPS`. */
  persist(): string {
    this.#microstepCount = 0;
    for (const actor of this.#descendants) if (!isRunning(actor)) this.#descendants.delete(actor);
    return persistWorkflow(this.actor, [...this.#descendants], this.timers, this.#actorCount);
  }

  /** Stops every actor. No exit action runs. */
  stop(): void {
    this.actor.stop();
    for (const actor of this.#descendants) if (isRunning(actor)) actor.send(STOP);
  }

  #inspect(event: InspectionEvent): void {
    const actor = event.actorRef as AnyActor;
    if (event.type === '@xstate.actor') this.#adopt(actor);
    else if (event.type === '@xstate.microstep') {
      if (!actor._parent && event._transitions.length > 0) this.#hasTransitioned = true;
      if (++this.#microstepCount > MAX_MICROSTEPS) this.#throwLoopError(event.snapshot as AnyMachineSnapshot);
    } else if (event.type === '@xstate.snapshot') {
      if (!actor._parent && this.#hasTransitioned) {
        this.#hasTransitioned = false;
        this.#changes.transitions.push({
          event: event.event,
          value: (event.snapshot as AnyMachineSnapshot).value as StateValue,
        });
      }
      this.port.onChange();
    }
  }

  /** XState reports a new actor before it computes its first snapshot, so its logic can still be replaced. */
  #adopt(actor: AnyActor): void {
    if (actor._parent) this.#descendants.add(actor);
    else this.#installSystem(actor.system as ActorSystem);
    if (isPromiseLogic(actor.logic)) actor.logic = this.#toInvocationLogic(actor.logic);
    else if (isMachine(actor.logic)) this.#supervise(actor);
  }

  #installSystem(system: ActorSystem): void {
    // XState's counter is shared by the process and restarts at 0, so its ids could collide with stored ones.
    system._bookId = () => `x:${++this.#actorCount}`;
    const removeTimers = (matches: (timer: Timer) => boolean) => {
      if (this.timers.length > 0) this.timers = this.timers.filter((timer) => !matches(timer));
    };
    system.scheduler = {
      schedule: (source, target, event, delay, id) => {
        if (delay === Infinity) return;
        if (Number.isNaN(delay))
          return this.#fail(new RangeError(`The delay of event "${event.type}" is NaN.`));
        const dueAt = this.port.now() + delay;
        const index = this.timers.findLastIndex((timer) => timer.dueAt <= dueAt) + 1;
        this.timers.splice(index, 0, { id, dueAt, event, source, target } as Timer);
      },
      cancel: (source, id) => removeTimers((timer) => timer.source === source && timer.id === id),
      cancelAll: (source) => removeTimers((timer) => timer.source === source),
    };
    if (!this.#isRestoring) return;
    // A restored child sends its snapshot again, which would repeat its parent's `onSnapshot`.
    const relay = system._relay;
    system._relay = (source, target, event) => {
      if (!(this.#isRestoring && event.type.startsWith('xstate.snapshot.'))) relay(source, target, event);
    };
  }

  #toInvocationLogic(logic: PromiseLogic): AnyActorLogic {
    let invocation: Invocation | undefined;
    return {
      ...logic,
      start: (_, scope) => this.#changes.started.push((invocation = new Invocation(logic, scope))),
      transition: (snapshot, event: EventObject, scope) => {
        if (event.type === STOP.type && invocation?.isActive) this.#changes.stopped.push(invocation);
        return logic.transition(snapshot, event, scope) as unknown;
      },
    };
  }

  #supervise(actor: AnyActor): void {
    actor.subscribe({
      error: (error) => {
        if (!actor._parent) this.#fail(findUndefinedActorError(actor) ?? error);
        // XState leaves the children of a failed machine running.
        for (const child of Object.values(getChildren(actor))) child?.send(STOP);
      },
    });
    // XState ignores the result of an action, so an async one that rejects would end the daemon.
    const scope = (actor as unknown as { _actorScope: AnyActorScope })._actorScope;
    const execute = scope.actionExecutor;
    scope.actionExecutor = (action) => {
      const { exec } = action;
      if (!exec) return execute(action);
      execute({
        ...action,
        exec: (info, params) => {
          const result: unknown = exec(info, params);
          if (result instanceof Promise) result.catch((error: unknown) => this.#fail(error));
        },
      });
    };
  }

  #throwLoopError({ machine, value }: AnyMachineSnapshot): never {
    const error = new RangeError(
      `Machine "${machine.id}" took more than ${MAX_MICROSTEPS} transitions for one event, and was in state ${JSON.stringify(value)}. Check its "always" transitions and the events that it raises or sends for a loop.`,
    );
    // An `onError` of a parent machine must not continue the loop.
    this.#fail(error);
    throw error;
  }

  #fail(error: unknown): void {
    this.#failure ??= { error };
    this.port.onChange();
  }
}
