import { defineExtension } from '../../operations/extension.ts';
import { PlanService } from './service.ts';
import { createPlanTools } from './tools.ts';

export const plansExtension = defineExtension({
  name: 'plans',
  start: (context) => PlanService.start(context),
  tools: (getService) => createPlanTools(getService),
  workKinds: (service) => ({
    plan: (record) => service.engine.restorePlan(record),
    plan_task: (record, plan) => service.engine.restoreTask(record, plan),
  }),
});
