import { z } from 'zod';
import { formatProblem, type Plan, type PlanProblem } from './plan.ts';

export const PlanSummary = z.object({
  tasks: z.array(
    z.object({
      id: z.string(),
      title: z.string(),
      depends_on: z.array(z.string()),
      steps: z.int().describe('How many steps it has.'),
      done: z.boolean(),
    }),
  ),
  problems: z.array(z.string()).describe('Each begins with the file that it is in.'),
});
export type PlanSummary = z.infer<typeof PlanSummary>;

export const summarizePlan = ({ plan, problems }: { plan: Plan; problems: PlanProblem[] }): PlanSummary => ({
  tasks: plan.tasks.map(({ id, title, dependsOn, steps, done }) => ({
    id,
    title,
    depends_on: dependsOn,
    steps: steps.length,
    done,
  })),
  problems: problems.map(formatProblem),
});
