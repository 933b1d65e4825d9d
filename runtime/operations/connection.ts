import { createActor } from 'xstate';
import { type ConnectionActor, connectionMachine, type ConnectionPort } from '../../machines/connection.ts';
import { getBackoffMs } from '../lib/backoff.ts';
import type { OperationContext } from './context.ts';

const RECONNECT_BACKOFF = { baseMs: 500, maxMs: 60_000 };

/** Creates an idle connection, which is listed in `serviceActors` as `name` until it stops. */
export function createConnection(
  { serviceActors }: Pick<OperationContext, 'serviceActors'>,
  name: string,
  open: ConnectionPort['open'],
): ConnectionActor {
  const actor = createActor(connectionMachine, {
    input: { open, getBackoffMs: (failureCount) => getBackoffMs(failureCount, RECONNECT_BACKOFF) },
  });
  serviceActors.set(name, actor);
  actor.subscribe({ complete: () => serviceActors.delete(name) });
  return actor.start();
}
