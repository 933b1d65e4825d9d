import type { CommandHandle, ExitStatus, ProcessId } from '../../../os/processes/types.ts';
import type { CommandEvent } from '../protocol.ts';

/** The daemon's proxy for a command on a node, updated by the node's `CommandEvent`s. */
export class RemoteCommand implements CommandHandle {
  id!: ProcessId;
  lostReason: string | undefined;

  #output = '';
  #fullOutput: string | undefined;
  #hasExited = false;
  readonly #start = Promise.withResolvers<CommandHandle>();
  readonly #exit = Promise.withResolvers<ExitStatus>();
  readonly #end = Promise.withResolvers<void>();

  readonly started = this.#start.promise;
  readonly exited = this.#exit.promise;
  readonly treeExited = this.#end.promise;

  constructor(readonly kill: () => void) {}

  getOutput(): string {
    return this.#output;
  }

  takeFullOutput(): string | undefined {
    const fullOutput = this.#fullOutput;
    this.#fullOutput = undefined;
    return fullOutput;
  }

  handleEvent(event: CommandEvent): void {
    switch (event.type) {
      case 'started':
        this.id = event.id;
        return this.#start.resolve(this);
      case 'refused':
        this.#start.reject(new Error(event.message));
        return this.#end.resolve();
      case 'printed':
        this.#output = event.output;
        return;
      case 'exited':
        this.#hasExited = true;
        this.#fullOutput = event.fullOutput;
        return this.#exit.resolve(event.exit);
      case 'gone':
        return this.#end.resolve();
    }
  }

  /** Settles all promises, as no more events will arrive. An exit that was already reported is kept. */
  markLost(reason: string): void {
    if (!this.#hasExited) this.lostReason = reason;
    this.#start.reject(new Error(reason));
    this.#exit.resolve({ code: null, signal: null });
    this.#end.resolve();
  }
}
