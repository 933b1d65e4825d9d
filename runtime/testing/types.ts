import type { AnyEventObject, ContextFrom, EventFrom, InputFrom, OutputFrom, StateValue } from 'xstate';
import type { App } from '../app.ts';
import type { Approval } from '../operations/commands/approvals.ts';
import type { Question } from '../operations/commands/questions.ts';
import type { Detail } from '../operations/queries/tasks.ts';
import type { RunMetadata } from '../tree/run-metadata.ts';
import type { RunRequest } from '../work/agent/spawn.ts';
import type { Mocks } from './mocks.ts';
import type { ModelScript } from './scripted-models.ts';
import type { Duration } from './test-clock.ts';

export interface TestOptions<Definition extends App = App> {
  app: Definition;
  /** By agent name. An agent with neither a script nor a playbook fails: no provider is ever called. */
  models?: Readonly<Record<string, ModelScript>>;
  /** By tool name. A mock keeps its tool's schema and approval. */
  tools?: Mocks;
  /** By key in `setup({ actors })`. */
  actors?: Mocks;
  /** The config file, as an object. */
  config?: Record<string, unknown>;
  /** The clock's initial time. By default, the current time. */
  now?: number | Date;
  /** The real time after which a method that waits throws. 30 seconds by default. */
  timeoutMs?: number;
}

export interface TestSnapshot<Context = unknown> {
  value: StateValue;
  context: Context;
}

/** Every asynchronous method resolves when the runtime is idle again, so an assertion can follow it directly. */
export interface TestRun<Output = unknown> {
  /** Its `w` number. */
  readonly id: string;
  /** Skips time until the run ends, and returns its output. Throws if it fails, or waits for the test. */
  getResult(): Promise<Output>;
  getDetail(): Detail;
  /** The open questions below the run, oldest first. */
  listQuestions(): Question[];
  /** Answers the question `id`, which can be omitted if only one is open. */
  answer(answer: unknown, id?: string): Promise<void>;
  /** The tool calls below the run that wait for approval. */
  listApprovals(): Approval[];
  /** Approves the call `id`, which can be omitted if only one waits. */
  approve(id?: string): Promise<void>;
  deny(id?: string): Promise<void>;
  kill(): Promise<void>;
  /** Starts the next attempt of a failed run. */
  retry(): Promise<void>;
}

export interface TestWorkflowRun<
  Output = unknown,
  Context = unknown,
  Event = AnyEventObject,
> extends TestRun<Output> {
  send(event: Event): Promise<'processed' | 'ignored'>;
  getSnapshot(): TestSnapshot<Context>;
  /** Skips time until the run is idle in a state that matches `value`, such as `'paid'` or `'review.open'`. */
  waitForState(value: StateValue): Promise<TestSnapshot<Context>>;
}

type Workflows<Definition extends App> = NonNullable<Definition['workflows']>;
type Machine<
  Definition extends App,
  Name extends keyof Workflows<Definition>,
> = Workflows<Definition>[Name]['machine'];

export interface TestWorkflowRequest<Input = unknown> extends RunMetadata {
  input?: Input;
  budget_usd?: number;
  timeout_seconds?: number;
}

export interface TestRuntime<Definition extends App = App> extends AsyncDisposable {
  /** The directory in which tools run. `close` deletes it, unless `config` names another. */
  readonly workspace: string;
  startWorkflow<Name extends keyof Workflows<Definition> & string>(
    workflow: Name,
    request?: TestWorkflowRequest<InputFrom<Machine<Definition, Name>>>,
  ): Promise<
    TestWorkflowRun<
      OutputFrom<Machine<Definition, Name>>,
      ContextFrom<Machine<Definition, Name>>,
      EventFrom<Machine<Definition, Name>>
    >
  >;
  /** Its result is the answer's text, or with `output_schema` the parsed value. */
  startAgent(request: RunRequest): Promise<TestRun>;
  /** The clock's time, in Unix milliseconds. */
  now(): number;
  advance(duration: Duration): Promise<void>;
  /** Restarts from the last commit, as after `kill -9`. With `app`, the restart is also a deploy of that app. */
  crash(app?: App): Promise<void>;
  close(): Promise<void>;
}
