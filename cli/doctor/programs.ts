import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdir, mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startCommand } from '../../runtime/os/processes/command.ts';
import { getErrorMessage } from '../../runtime/lib/refusal.ts';
import { type DoctorFinding, createFindingBuilders } from './finding.ts';

/** Runs `program`, and returns its stdout or the reason that it failed. */
function tryProgram(program: string, args: string[]): { output: string } | { failure: string } {
  const { error, status, stdout, stderr } = spawnSync(program, args, {
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: 10_000,
  });
  if (status === 0) return { output: stdout.trim() };
  if ((error as NodeJS.ErrnoException | undefined)?.code === 'ENOENT')
    return { failure: `${program} is not installed` };
  return { failure: `${program} does not work (${error?.message ?? stderr.trim()})` };
}

/** Always passes, since `main.ts` rejects an unsupported Node version. */
export const checkNode = (): DoctorFinding => createFindingBuilders('node').ok(process.versions.node);

export function checkGit(): DoctorFinding {
  const { ok, warn } = createFindingBuilders('git');
  const result = tryProgram('git', ['--version']);
  return 'output' in result
    ? ok(result.output)
    : warn(`${result.failure}, so plans cannot run.`, 'Install git.');
}

/** It starts a real sandbox, since a kernel or a container can forbid one that is installed. */
export async function checkSandbox(sandboxedAgents: string[]): Promise<DoctorFinding> {
  const { ok, warn, fail } = createFindingBuilders('bubblewrap');
  try {
    await using directory = await mkdtempDisposable(join(tmpdir(), 'troupe-doctor-'));
    // A path that the sandbox locks, so that a bubblewrap too old for that is detected.
    await mkdir(join(directory.path, '.vscode'));
    const spec = {
      command: 'true',
      cwd: directory.path,
      marker: randomUUID(),
      secretEnv: [],
      sandbox: { hidden: [] },
    };
    const command = await startCommand(spec);
    await command.treeExited;
    return ok('a sandbox starts');
  } catch (error) {
    const failure = `A test command failed. ${getErrorMessage(error)}`;
    const fix = 'Install bubblewrap 0.10 or later, and allow unprivileged user namespaces.';
    return sandboxedAgents.length > 0
      ? fail(`${failure}\nThese agents can run no command: ${sandboxedAgents.join(', ')}.`, fix)
      : warn(`${failure}\nNo agent can have a sandbox.`, fix);
  }
}
