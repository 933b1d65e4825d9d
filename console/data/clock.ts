import { createSubscriber } from 'svelte/reactivity';

let tickTime: number | undefined;

const subscribeToTicks = createSubscriber((update) => {
  tickTime = Date.now();
  const timer = setInterval(() => {
    tickTime = Date.now();
    update();
  }, 1000);
  return () => {
    clearInterval(timer);
    tickTime = undefined;
  };
});

/** Reactive time, updated each second. All callers get the same value, so elapsed times are consistent. */
export function now(): number {
  subscribeToTicks();
  return tickTime ?? Date.now();
}
