import type { Crash, Executor } from '../../models/executors/executor.ts';
import type { WorkContext } from '../types.ts';

/** Holds the executor of a `process` or `remote` agent. It is opened lazily, and reopened after a crash. */
export class ExecutorHandle {
  #opening: Promise<Executor> | undefined;
  #closing: Promise<void> | undefined;
  readonly #controller = new AbortController();

  constructor(
    private readonly runtime: Pick<WorkContext, 'trackCleanup'>,
    private readonly openExecutor: (
      signal: AbortSignal,
      onCrash: (crash: Crash) => void,
    ) => Promise<Executor>,
    private readonly onCrash: (crash: Crash) => void,
  ) {}

  open(): Promise<Executor> {
    return (this.#opening ??= this.#open());
  }

  /** Resolves when the executor has closed. No executor can be opened afterwards. */
  close(): Promise<void> {
    this.#controller.abort();
    return (this.#closing ??= this.runtime.trackCleanup(closeIfOpened(this.#opening)));
  }

  async #open(): Promise<Executor> {
    this.#controller.signal.throwIfAborted();
    return this.openExecutor(this.#controller.signal, (crash) => {
      this.#opening = undefined;
      this.onCrash(crash);
    });
  }
}

async function closeIfOpened(opening: Promise<Executor> | undefined): Promise<void> {
  const executor = await opening?.catch(() => undefined);
  await executor?.close();
}
