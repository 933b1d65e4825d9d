import {
  type CommandAccess,
  createCommandScope,
  grantRead,
  resolveCommandAccess,
} from '../../../os/processes/access.ts';
import { DEFAULT_SANDBOX } from '../../../os/processes/config.ts';
import type { Task } from '../input/plan.ts';
import { sortTasks } from '../task-states.ts';
import type { TaskItem } from './types.ts';

const SANDBOX_HINT =
  'The command ran in the sandbox. To grant it more, set sandbox = { network = true, read = [...], write = [...] } or sandbox = false in plan.toml.';

/** Lists the agents that may write files before the task's commands run: all but its dependents' agents. */
function listWriters({ parent: { definition }, task }: TaskItem): Set<string> {
  const dependents = new Set([task.id]);
  const writers = new Set<string>();
  const isDependent = ({ dependsOn }: Task) => dependsOn.some((id) => dependents.has(id));
  for (const other of sortTasks(definition.tasks)) {
    if (other.done) continue;
    if (isDependent(other)) dependents.add(other.id);
    else if (other.work.kind === 'agent') {
      writers.add(other.agent ?? definition.agent);
      if (other.review > 0 && definition.reviewer !== null) writers.add(definition.reviewer);
    }
  }
  return writers;
}

/** Commands run code that agents wrote, so they get only the access that all those agents have. */
export function resolveTaskAccess(work: TaskItem): CommandAccess {
  const { sandbox } = work.parent.definition;
  let access: CommandAccess = { sandbox: false };
  if (sandbox === false) return access;
  for (const name of listWriters(work)) {
    const agent = work.settings.agents.get(name);
    if (agent?.approval === 'auto' && !agent.sandbox) continue;
    access = resolveCommandAccess({ sandbox: agent?.sandbox || true, env: agent?.env }, access);
  }
  return sandbox ? { ...access, sandbox: sandbox === true ? DEFAULT_SANDBOX : sandbox } : access;
}

/** The scope of a command in `cwd`. In a sandbox it can still read `readablePaths`. */
export function createTaskScope({ access, runtime }: TaskItem, cwd: string, readablePaths: string[]) {
  const scope = createCommandScope(grantRead(access, readablePaths), cwd, runtime.hiddenPaths);
  if (scope.sandbox) scope.sandbox.accessHint = SANDBOX_HINT;
  return scope;
}

/** Adds to a failed command's output the setting that grants it access, if it was sandboxed and has no hint yet. */
export const appendSandboxHint = ({ access }: TaskItem, output: string): string =>
  access.sandbox && !output.includes(SANDBOX_HINT) ? `${output}\n${SANDBOX_HINT}` : output;
