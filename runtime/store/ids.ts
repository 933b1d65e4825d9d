import { randomUUID } from 'node:crypto';

/*
 * A public id (of a run, batch, session or delivery) is a version 8 UUID that ends in its row id.
 * A lookup uses the primary key, so no index of random values is needed.
 */

export function createRef(id: number): string {
  const random = randomUUID();
  return `${random.slice(0, 14)}8${random.slice(15, 24)}${id.toString(16).padStart(12, '0')}`;
}

/** Returns the row id encoded in `ref`, or 0. The caller must still compare the full `ref`. */
export const parseRowId = (ref: string): number =>
  /-[0-9a-f]{12}$/.test(ref) ? parseInt(ref.slice(-12), 16) : 0;
