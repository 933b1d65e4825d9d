import { fromPromise } from 'xstate';
import { defineApp, defineWorkflow } from '../../../dist/runtime/index.js';
import { createMachines } from './workflow-machines.js';

const { counter, steps } = createMachines(fromPromise);

export default defineApp({
  workflows: { counter: defineWorkflow({ machine: counter }), steps: defineWorkflow({ machine: steps }) },
});
