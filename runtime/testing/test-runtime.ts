import type { App } from '../app.ts';
import { parse } from '../lib/parse.ts';
import type { Runtime } from '../runtime.ts';
import { OPERATOR } from '../tree/caller.ts';
import type { Work } from '../tree/work.ts';
import { RunRequest, spawnAgent } from '../work/agent/spawn.ts';
import { spawnWorkflow } from '../work/workflow/spawn.ts';
import { Simulation } from './simulation.ts';
import { toMilliseconds } from './test-clock.ts';
import { RunHandle, WorkflowRunHandle } from './test-run.ts';
import type { TestOptions, TestRuntime } from './types.ts';

export function toTestRuntime<Definition extends App>(simulation: Simulation): TestRuntime<Definition> {
  async function startRoot(spawn: (runtime: Runtime) => Work): Promise<number> {
    const id = await simulation.commit((runtime) => {
      const work = spawn(runtime);
      work.start();
      return work.id;
    });
    simulation.runIds.push(id);
    return id;
  }
  const options = { caller: OPERATOR };
  const testRuntime: TestRuntime = {
    workspace: simulation.runtime.settings.workspace,
    async startWorkflow(workflow, request) {
      const id = await startRoot((runtime) => spawnWorkflow(runtime, { ...request, workflow }, options));
      return new WorkflowRunHandle(simulation, id);
    },
    async startAgent(request) {
      const id = await startRoot((runtime) =>
        spawnAgent(runtime, parse(RunRequest, request, 'run'), options),
      );
      return new RunHandle(simulation, id);
    },
    now: () => simulation.clock.now(),
    advance: async (duration) => simulation.advance(toMilliseconds(duration)),
    async crash(app) {
      await simulation.waitUntilIdle();
      await simulation.crash(app);
      await simulation.waitUntilIdle();
    },
    close: () => simulation.close(),
    [Symbol.asyncDispose]: () => simulation.close(),
  };
  return testRuntime as unknown as TestRuntime<Definition>;
}

/** Opens the real runtime on an in-memory database, with scripted models and a clock that skips time. */
export async function createTestRuntime<Definition extends App>(
  options: TestOptions<Definition>,
): Promise<TestRuntime<Definition>> {
  return toTestRuntime(await Simulation.open(options));
}
