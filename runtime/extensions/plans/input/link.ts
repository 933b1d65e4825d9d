import { sortTopologically } from './graph.ts';
import { DEFAULT_REPO, createIdLookup, type Plan, type PlanProblem, type Task } from './plan.ts';

/** Returns an error message unless `id` is a valid directory and git branch name. */
export function validateId(id: string): string | undefined {
  if (/^[\p{L}\d_][\p{L}\d_.-]{0,63}$/u.test(id) && !/\.\.|\.$|\.lock$/i.test(id)) return undefined;
  return `${JSON.stringify(id)} is not a valid directory and git branch name. Use up to 64 letters, digits, "_", "-" and single inner dots.`;
}

/** Creates one segment for each repository that `task` names, with the plan's spelling of its id. */
function resolveSegments(task: Task, plan: Plan, addProblem: (message: string) => void): Task {
  const ids = Object.keys(plan.repos);
  const findRepoId = createIdLookup(ids, (id) => id);
  const unknown = new Set<string>();
  const resolveRepoId = (name: string): string => {
    const id =
      findRepoId(name) ?? (name.toLowerCase() === DEFAULT_REPO ? (plan.repo ?? DEFAULT_REPO) : undefined);
    if (id === undefined) unknown.add(name);
    return id ?? name;
  };

  const steps = task.steps.map((step) => ({
    ...step,
    segments: [...new Set(step.segments.map(resolveRepoId))],
    checkboxes: step.checkboxes.map((checkbox) => ({
      ...checkbox,
      segment: checkbox.segment && resolveRepoId(checkbox.segment),
    })),
  }));
  const stepRepos = steps.flatMap((step) => step.segments);
  const segmentGraph = new Map<string, string[]>();
  for (const segment of task.segments) {
    const id = resolveRepoId(segment.repo);
    segmentGraph.set(id, [
      ...new Set([...(segmentGraph.get(id) ?? []), ...segment.after.map(resolveRepoId)]),
    ]);
  }
  const target = task.repo && resolveRepoId(task.repo);
  const repo = target ?? [...segmentGraph.keys()][0] ?? stepRepos[0] ?? plan.repo;
  // Checkboxes outside any Segment heading belong to the task's own repository, which then needs a segment.
  const ownsWork =
    stepRepos.length === 0 || steps.some((step) => step.checkboxes.some((checkbox) => !checkbox.segment));
  for (const id of repo !== null && ownsWork ? [repo, ...stepRepos] : stepRepos) {
    if (!segmentGraph.has(id))
      segmentGraph.set(id, task.segments.length > 0 ? [] : [...segmentGraph.keys()].slice(-1));
  }

  const { order, cycles } = sortTopologically(segmentGraph);
  for (const cycle of cycles)
    addProblem(`The segments of ${task.id} form a cycle: ${cycle.toReversed().join(' -> ')}.`);
  const hint = ids.length > 0 ? `The plan has: ${ids.join(', ')}.` : 'Name it under [repos] in a plan.toml.';
  for (const name of unknown) addProblem(`${task.id} names an unknown repository, ${name}. ${hint}`);
  if (ids.length === 0) return { ...task, steps, repo: null, segments: [] };
  if (repo === null)
    addProblem(`${task.id} names no repository. Give it one, or set the plan's repo. ${hint}`);
  return {
    ...task,
    steps,
    repo,
    segments: order.map((id) => ({ repo: id, after: segmentGraph.get(id) ?? [] })),
  };
}

/** Resolves the tasks' references to other tasks and to repositories. */
export function linkTasks(plan: Plan): { tasks: Task[]; problems: PlanProblem[] } {
  const problems: PlanProblem[] = [];
  const findTask = createIdLookup(plan.tasks, ({ id }) => id);
  const tasks = plan.tasks.map((task) => {
    const addProblem = (message: string) => void problems.push({ origin: task.origin, message });
    const idError = validateId(task.id);
    if (idError) addProblem(`The id ${idError}`);
    const first = findTask(task.id);
    if (first !== task) addProblem(`The id ${task.id} is already used by ${first?.origin}.`);

    const dependsOn = [...new Set(task.dependsOn.map((id) => findTask(id)?.id ?? id))];
    // A finished task never runs, so its dependencies need not exist.
    if (task.done) return resolveSegments({ ...task, dependsOn }, plan, () => {});
    for (const id of dependsOn)
      if (!findTask(id)) addProblem(`${task.id} depends on ${id}, which is not in the plan.`);
    return resolveSegments({ ...task, dependsOn }, plan, addProblem);
  });

  const { cycles } = sortTopologically(
    new Map(tasks.map((task) => [task.id, task.done ? [] : task.dependsOn])),
  );
  for (const cycle of cycles) {
    const origin = findTask(cycle[0] ?? '')?.origin ?? plan.source;
    problems.push({ origin, message: `The dependencies form a cycle: ${cycle.join(' -> ')}.` });
  }
  return { tasks, problems };
}
