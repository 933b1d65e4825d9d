import type { StateValue } from 'xstate';

/** The paths of the active states that have no active child, such as `review.pending`. */
export const listLeafStates = (value: StateValue = {}): string[] =>
  typeof value === 'string'
    ? [value]
    : Object.entries(value).flatMap(([name, inner]) => {
        const leaves = listLeafStates(inner);
        return leaves.length === 0 ? [name] : leaves.map((leaf) => `${name}.${leaf}`);
      });

/** The paths of the active leaf states and of their ancestors. */
export const listActiveStates = (value: StateValue = {}): string[] =>
  typeof value === 'string'
    ? [value]
    : Object.entries(value).flatMap(([name, inner]) => [
        name,
        ...listActiveStates(inner).map((path) => `${name}.${path}`),
      ]);
