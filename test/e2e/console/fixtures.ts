import { expect } from 'vitest';
import { createToolStep } from '../../support/daemon.ts';

/* Locators and playbook steps shared by the console tests. */

export const getTreeLine = (page, id) => page.locator(`#line-${id}`);
export const getPanel = (page) => page.getByRole('complementary');
export const getDialog = (page) => page.getByRole('dialog');
export const getLog = (page) => page.getByRole('log');
export const clickButton = (scope, name) => scope.getByRole('button', { name, exact: true }).click();
export const navigateTo = (page, name) => page.getByRole('navigation').getByRole('link', { name }).click();

/** Fails if any two of these elements overlap. */
export async function expectNoOverlap(elements) {
  const boxes = await elements.evaluateAll((nodes) =>
    nodes.map((shape) => shape.getBoundingClientRect().toJSON()),
  );
  const overlaps = (a, b) =>
    a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  expect(boxes.filter((a) => boxes.some((b) => overlaps(a, b)))).toEqual([]);
}

export const LONG_WAIT_STEP = { wait_seconds: 600 };
/** A step whose command blocks until the file `name` exists in the workspace. */
export const createFileWaitStep = (name) =>
  createToolStep('shell', { command: `until [ -e ${name} ]; do sleep 0.05; done` });
export const createBatchSteps = (size, agent) => [
  createToolStep('sessions_spawn', {
    action: 'spawn_batch',
    tasks: Array.from({ length: size }, (_, index) => ({ task: `Member ${index}`, agent })),
  }),
  createToolStep('sessions_spawn', { action: 'join', batch_id: '{{result.batch_id}}' }),
];
