import { parseCheckbox, parseOutline, parseSteps } from './outline.ts';
import type { Checkbox, TaskStep, Task } from './plan.ts';

export interface ChecklistProgress {
  /** The first step with an unchecked box, as "Step 2: Name". Null if there is none. */
  currentStep: string | null;
  checked: number;
  total: number;
  steps: TaskStep[];
}

const formatStepHeading = ({ number, name }: TaskStep) =>
  name ? `Step ${number}: ${name}` : `Step ${number}`;
const formatCheckbox = ({ checked, text }: Checkbox) => `- [${checked ? 'x' : ' '}] ${text}`;

/** Generates a STATUS.md. Each step gets at least one checkbox, so that it can be completed. */
export function createStatus({ id, title, steps }: Task): string {
  const name = title.replace(/\s+/g, ' ');
  const defaultStep: TaskStep = { number: 1, name, checkboxes: [], segments: [] };
  const blocks = (steps.length > 0 ? steps : [defaultStep]).flatMap((step) => [
    `### ${formatStepHeading(step)}`,
    ...[null, ...step.segments].flatMap((segment) => {
      const items = step.checkboxes.filter((checkbox) => checkbox.segment === segment).map(formatCheckbox);
      if (segment === null && step.segments.length > 0) return items.length > 0 ? [items.join('\n')] : [];
      const list = items.join('\n') || '- [ ] Complete this step';
      return segment === null ? [list] : [`#### Segment: ${segment}`, list];
    }),
  ]);
  return `${[`# ${id}: ${name} — Status`, ...blocks].join('\n\n')}\n`;
}

export function readProgress(status: string): ChecklistProgress {
  const lines = parseOutline(status);
  const steps = parseSteps(lines);
  const allCheckboxes = lines.flatMap((line) => parseCheckbox(line) ?? []);
  const current = steps.find((step) => step.checkboxes.some((checkbox) => !checkbox.checked));
  return {
    currentStep: current ? formatStepHeading(current) : null,
    checked: allCheckboxes.filter((checkbox) => checkbox.checked).length,
    total: allCheckboxes.length,
    steps,
  };
}
