/// <reference types="vite/client" />
import { type AnyStateMachine, StateMachine } from 'xstate';
import { type Chart, toChart } from './chart.ts';

const modules = import.meta.glob<object>('../machines/**/*.ts', { eager: true });

/** Every machine that `machines/` exports. */
export const MACHINES = [
  ...new Set(Object.values(modules).flatMap((module): unknown[] => Object.values(module))),
].filter((exported): exported is AnyStateMachine => exported instanceof StateMachine);

export const listCharts = (): Chart[] => MACHINES.map(toChart);
