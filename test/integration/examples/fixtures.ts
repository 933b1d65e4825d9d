import { join } from 'node:path';
import { expect } from 'vitest';
import { Daemon } from '../../support/daemon.ts';

export const EXAMPLE_APP = join(import.meta.dirname, '../../../examples/app.ts');
export const ORDER = { orderId: 'A-1', sku: 'keyboard', quantity: 2 };

/** Starts a daemon as a new user does, with no config file. */
export function startUnconfiguredDaemon(options = {}) {
  return Object.assign(new Daemon(options), { configFile: undefined }).start();
}

/** Returns the `w` number of the run. */
export async function startWorkflow(daemon, workflow, input, fields = {}) {
  const { status, body } = await daemon.post('/api/runs', { workflow, input, ...fields });
  expect(status, body.error).toBe(202);
  return body.work_id;
}

export const waitForState = (daemon, id, value) =>
  expect.poll(async () => (await daemon.get(`/api/runs/${id}`)).snapshot?.value).toEqual(value);
