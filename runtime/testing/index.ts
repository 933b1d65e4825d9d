/* `troupe/testing`: the test kit for apps. It works with any test runner. */

export {
  checkCrashRecovery,
  type CrashRecoveryOptions,
  type CrashRecoveryReport,
  type StepDecision,
} from './crash-recovery.ts';
export type { Mock } from './mocks.ts';
export {
  callTool,
  type ModelCall,
  type ModelReply,
  type ModelScript,
  replyInOrder,
} from './scripted-models.ts';
export type { Duration, MockContext } from './test-clock.ts';
export { createTestRuntime } from './test-runtime.ts';
export type {
  TestOptions,
  TestRun,
  TestRuntime,
  TestSnapshot,
  TestWorkflowRequest,
  TestWorkflowRun,
} from './types.ts';
