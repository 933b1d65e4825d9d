import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { createFailure, type Outcome } from '../../../machines/types.ts';
import { listEarlierTurns } from '../../work/agent/earlier-turns.ts';
import { readSecret } from '../../config/secrets.ts';
import { createCommandScope } from '../../os/processes/access.ts';
import { startProgram } from '../../os/processes/command.ts';
import { getErrorMessage } from '../../lib/refusal.ts';
import type { AcpProgram } from '../../config/acp.ts';
import type { AcpConnection } from './connection.ts';
import type { AcpAgent, AcpProgress, AcpSession } from './record.ts';

/** Bounds a program that waits on a terminal instead of speaking ACP, yet allows for an `npx` download. */
const HANDSHAKE_TIMEOUT_SECONDS = 120;

/**
 * Starts the agent's program and opens its session. Returns the run's outcome on failure.
 * The program is killed when `killSignal` aborts, also after this function has returned.
 */
export async function launchProgram(
  agent: AcpAgent,
  killSignal: AbortSignal,
): Promise<AcpConnection | Outcome> {
  const { program } = agent.profile;
  if (!program) return createFailure('spawn_failure', `agents.${agent.profile.name}.acp is no longer set.`);
  try {
    return await performHandshake(agent, program, await spawnProgram(agent, program, killSignal));
  } catch (error) {
    return createFailure('spawn_failure', getErrorMessage(error));
  }
}

async function spawnProgram(
  agent: AcpAgent,
  config: AcpProgram,
  killSignal: AbortSignal,
): Promise<AcpConnection> {
  const { runtime, record, workspace: cwd } = agent;
  const { acp: argv, env, secrets_env = [] } = config;
  for (const provider of runtime.executors.values()) provider.assertSandboxHolds?.(agent.permissions.sandbox);
  const secrets = Object.fromEntries(secrets_env.map((name) => [name, readSecret(name)]));
  const { AcpConnection } = await import('./connection.ts');
  const semaphore = runtime.getWorkerSemaphore(record.spec.depth);
  const acquisition = semaphore.acquire(agent.root.id, killSignal);
  if (acquisition) await agent.parkWhile('queue_full', acquisition);

  try {
    const stderrPath = join(runtime.dataDir, 'stderr', `w${record.id}-${record.attempt}.log`);
    const { trace } = (record.progress.worker = { trace: { marker: randomUUID() }, stderrPath });
    agent.markDirty();
    // Commit the marker before spawning, so that recovery can find every orphaned process.
    await runtime.store.committed(killSignal);
    killSignal.throwIfAborted();
    const program = await startProgram(argv, {
      ...createCommandScope(agent.permissions, cwd, runtime.hiddenPaths),
      marker: trace.marker,
      env: { ...(Array.isArray(env) ? {} : env), ...secrets },
      secretEnv: runtime.settings.secretEnv,
    });
    const connection = new AcpConnection(program, argv[0] ?? '', stderrPath);
    const kill = () => void connection.killAfterPrompt();
    if (killSignal.aborted) kill();
    killSignal.addEventListener('abort', kill);
    void connection.terminated.then(() => {
      killSignal.removeEventListener('abort', kill);
      semaphore.release();
    });
    record.progress.worker.trace.id = program.id;
    agent.markDirty();
    agent.log('process_started', { pid: program.id.pid, command: argv.join(' ') });
    return connection;
  } catch (error) {
    semaphore.release();
    throw error;
  }
}

async function performHandshake(
  agent: AcpAgent,
  config: AcpProgram,
  connection: AcpConnection,
): Promise<AcpConnection | Outcome> {
  const timeoutSeconds = Math.min(HANDSHAKE_TIMEOUT_SECONDS, agent.settings.config.limits.model_idle_seconds);
  let timeoutMessage = '';
  const timer = setTimeout(() => {
    timeoutMessage = `${config.acp[0]} did not answer in ACP within ${timeoutSeconds} s. Does it need a flag for that?`;
    connection.kill();
  }, timeoutSeconds * 1000);
  try {
    const previousSession = agent.progress.session ?? getPreviousTurnSession(agent);
    const id = await connection.openSession(agent.workspace, previousSession?.id, config.auth_method);
    agent.progress.session = id === previousSession?.id ? { ...previousSession } : { id, heard: 0, usd: 0 };
    return connection;
  } catch (error) {
    const protocolError = connection.isOpen && connection.describeError(error, 'spawn_failure');
    const crash = await connection.close();
    if (protocolError) return createFailure(protocolError.exitClass, protocolError.text);
    agent.progress.crash = crash;
    const cause = timeoutMessage || `${crash.message} It had not opened a session.`;
    return createFailure(
      'spawn_failure',
      `${cause}${connection.program.sandboxHint}\n${crash.stderrTail ?? ''}`.trim(),
    );
  } finally {
    clearTimeout(timer);
  }
}

function getPreviousTurnSession(agent: AcpAgent): AcpSession | undefined {
  const [last] = listEarlierTurns(agent);
  return (last?.progress as AcpProgress | undefined)?.session;
}
