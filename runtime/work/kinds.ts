import type { WorkKinds } from '../tree/work-kinds.ts';
import { AgentWork } from './agent/agent.ts';
import type { AgentRecord } from './agent/record.ts';
import { type BatchRecord, BatchWork } from './batch.ts';
import { DeliveryWork } from './delivery.ts';
import { type JobRecord, JobWork } from './job.ts';
import { type ProcessRecord, ProcessWork } from './process.ts';
import { type QuestionRecord, QuestionWork } from './question.ts';
import { type ToolCallRecord, ToolCallWork } from './tool-call.ts';
import type { WorkContext } from './types.ts';
import type { WorkflowRecord } from './workflow/record.ts';
import { type StepRecord, StepWork } from './workflow/step.ts';
import { WorkflowWork } from './workflow/workflow.ts';

export const createBuiltinKinds = (context: WorkContext): WorkKinds => ({
  agent: (record, parent) => new AgentWork(context, record as AgentRecord, parent),
  job: (record, parent) => new JobWork(context, record as JobRecord, parent),
  batch: (record, parent) => new BatchWork(context, record as BatchRecord, parent),
  tool_call: (record, parent) => new ToolCallWork(context, record as ToolCallRecord, parent),
  process: (record, parent) => new ProcessWork(context, record as ProcessRecord, parent),
  question: (record, parent) => new QuestionWork(context, record as QuestionRecord, parent),
  workflow: (record, parent) => new WorkflowWork(context, record as WorkflowRecord, parent),
  step: (record, parent) => new StepWork(context, record as StepRecord, parent),
  delivery: (record, parent) => new DeliveryWork(context, record as DeliveryWork['record'], parent),
});
