import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';

export const BENCH = join(import.meta.dirname, '..');

/** Without anything that would point Troupe or a peer at a real service, or slow Node's own start. */
export const cleanEnv = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) =>
      !/^(NODE_|TROUPE_|ANTHROPIC_|OPENAI_|LANGCHAIN_|LANGSMITH_|DBOS_|RESTATE_|OTEL_|PG)/.test(name),
  ),
);

/** A required program or platform feature is missing. The measurement is skipped, not failed. */
export class MissingDependencyError extends Error {}

const GRACE_MS = 30_000;

/** A child process that a `BenchContext` owns. */
class Program {
  /** The tail of its stdout and stderr. */
  output = '';

  constructor(command, args, { env, ipc, stopSignal = 'SIGTERM', ...options } = {}) {
    const stdio = ['ignore', 'pipe', 'pipe', ...(ipc ? ['ipc'] : [])];
    this.child = spawn(command, args, { env: { ...cleanEnv, ...env }, stdio, ...options });
    this.stopSignal = stopSignal;
    for (const stream of [this.child.stdout, this.child.stderr])
      stream.setEncoding('utf8').on('data', (text) => (this.output = (this.output + text).slice(-8000)));
    this.exited = once(this.child, 'close');
  }

  #raceWithExit(promise) {
    const ended = this.exited.then(() => {
      throw new Error(`${this.child.spawnargs.join(' ')} ended early:\n${this.output}`);
    });
    return Promise.race([promise, ended]);
  }

  /** Waits until `output` matches `pattern`, and returns the match. */
  waitForOutput(pattern) {
    return this.#raceWithExit(
      new Promise((resolve) => {
        const poll = () => pattern.test(this.output) && resolve(pattern.exec(this.output));
        for (const stream of [this.child.stdout, this.child.stderr]) stream.on('data', poll);
        poll();
      }),
    );
  }

  /** Calls a function that the child passed to `serveRpc`. Calls must not overlap. */
  async call(name, ...args) {
    this.child.send({ name, args });
    const [{ value, error }] = await this.#raceWithExit(once(this.child, 'message'));
    if (error) throw new Error(error);
    return value;
  }

  async stop() {
    this.child.kill(this.stopSignal);
    const force = setTimeout(() => this.child.kill('SIGKILL'), GRACE_MS);
    await this.exited.finally(() => clearTimeout(force));
  }
}

/** Owns the processes and directories of one measurement, and cleans them up, also on SIGINT. */
export class BenchContext {
  /** Remarks to print with the results, such as a skipped peer. */
  notes = [];
  #cleanups = [];
  #closing;

  #interrupt = (signal) => this.close().then(() => process.exit(128 + constants.signals[signal]));

  constructor({ quick = false, profiles } = {}) {
    Object.assign(this, { quick, profiles });
    process.on('SIGINT', this.#interrupt).on('SIGTERM', this.#interrupt);
  }

  selectSize(full, quick) {
    return this.quick ? quick : full;
  }

  /** Clean-ups run in reverse order. */
  defer(cleanup) {
    this.#cleanups.push(cleanup);
  }

  createTempDirectory() {
    const directory = mkdtempSync(join(tmpdir(), 'troupe-bench-'));
    this.defer(() => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
    return directory;
  }

  start(command, args, options) {
    const program = new Program(command, args, options);
    this.defer(() => program.stop());
    return program;
  }

  /** Starts a module, relative to `BENCH`, that calls `serveRpc` when it is ready. */
  async fork(file, ...args) {
    const program = this.start(process.execPath, [join(BENCH, file), ...args.map(String)], { ipc: true });
    await program.waitForOutput(/^rpc ready$/m);
    return program;
  }

  /** Returns the result of `start`, or adds a note and returns undefined if a dependency is missing. */
  async runOptional(name, start) {
    try {
      return await start();
    } catch (error) {
      if (!(error instanceof MissingDependencyError)) throw error;
      this.notes.push(`${name} was skipped: ${error.message}`);
    }
  }

  close() {
    return (this.#closing ??= this.#cleanUp());
  }

  async #cleanUp() {
    while (this.#cleanups.length > 0) await Promise.resolve().then(this.#cleanups.pop()).catch(console.error);
    process.off('SIGINT', this.#interrupt).off('SIGTERM', this.#interrupt);
  }
}
