import { basename } from 'node:path';
import { parse } from 'yaml';
import { z } from 'zod';
import { describeIssue } from '../../../config/validation.ts';
import { getErrorMessage } from '../../../lib/refusal.ts';
import { parseDependencies, NUMBERED_ID } from './dependencies.ts';
import { findField, type OutlineLine, parseOutline, findSection, parseSteps } from './outline.ts';
import { createTask, type TaskPacket, type PlanProblem, type TaskSegment, type Task } from './plan.ts';

const Ids = z.union([z.array(z.string()), z.string().transform((ids) => ids.split(/[\s,]+/))]);
const FrontMatter = z
  .object({ id: z.string(), name: z.string(), title: z.string(), size: z.string() })
  .extend({ review_level: z.string(), depends_on: Ids, dependencies: Ids })
  .partial();

const FRONT_MATTER = /^\s*---[ \t]*\n([^]*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|$)/;
const ID_AND_TITLE = new RegExp(`^(${NUMBERED_ID.source}(?:\\.\\d+)*)(?:\\s*[:–—-]\\s*|\\s+|$)(.*)`);

function splitFrontMatter(text: string, addProblem: (message: string) => void) {
  const [block = '', yaml = ''] = FRONT_MATTER.exec(text) ?? [];
  let frontMatter: z.infer<typeof FrontMatter> = {};
  try {
    // The failsafe schema reads every value as text, so `id: 007` keeps its zeros.
    const document: unknown = yaml && parse(yaml, { schema: 'failsafe', logLevel: 'error' });
    const parsed = FrontMatter.safeParse(document || {}, { error: describeIssue });
    if (parsed.success) frontMatter = parsed.data;
    for (const { path, message } of parsed.error?.issues ?? []) {
      addProblem(`${['The front matter', ...path].join(' key ')} ${message}.`);
    }
  } catch (error) {
    addProblem(`The front matter is not valid YAML: ${getErrorMessage(error).split(/:?\n/)[0]}.`);
  }
  return { front: frontMatter, body: text.slice(block.length) };
}

function parseIdAndTitle(lines: OutlineLine[], frontMatter: z.infer<typeof FrontMatter>, directory: string) {
  const titleLine = lines.find(({ level, text }) => level === 1 || (level > 0 && /^task\s*:/i.test(text)));
  const heading = titleLine?.text.replace(/^task(?:\s*:\s*|\s+(?=\S+-\d))/i, '') ?? '';
  const [, headingId, headingTitle = heading] = ID_AND_TITLE.exec(heading) ?? [];
  const [, directoryId, directoryTitle] = ID_AND_TITLE.exec(basename(directory)) ?? [];
  const id = frontMatter.id || headingId || directoryId || basename(directory);
  const ownTitle =
    headingTitle.startsWith(id) && headingTitle.slice(id.length).match(/^\s*[:–—-]\s+(.*)/)?.[1];
  return {
    id,
    title: ownTitle || headingTitle || frontMatter.title || frontMatter.name || directoryTitle || id,
  };
}

function parseFileScope(lines: OutlineLine[]): string[] {
  return lines.flatMap(({ raw, bullet }) => {
    // Text after a dash or a parenthesis is a note, even if it contains backticks.
    const parts = raw.split('`');
    const note = parts.findIndex((part, index) => index > 0 && index % 2 === 0 && /\(|\s[–-]\s|—/.test(part));
    const paths = parts.slice(0, note < 0 ? undefined : note).filter((_, index) => index % 2 === 1);
    if (paths.length > 0) return bullet || parts[0] === '' || /:\W*$/.test(parts[0] ?? '') ? paths : [];
    const [word = ''] = raw.split(/\s/);
    return bullet && /\/|\.\w/.test(word) && !/^n\/a$/i.test(word) ? [word] : [];
  });
}

/** Returns unresolved segments: a repository may appear more than once, and in any letter case. */
function parseSegmentDag(lines: OutlineLine[], addProblem: (message: string) => void): TaskSegment[] {
  let inEdges = false;
  return lines.flatMap(({ text, bullet }): TaskSegment[] => {
    const [, label, rest = text] = /^(repos|edges)\s*:(.*)/i.exec(text) ?? [];
    if (label) inEdges = label.toLowerCase() === 'edges';
    else if (!bullet && !/->|→/.test(text)) return [];
    return rest
      .replace(/\([^()]*\)/g, '')
      .split(',')
      .flatMap((entry) => {
        const chain = entry.split(/-{1,2}>|→/).map((repo) => repo.trim());
        if (/^(none)?$/i.test(entry.trim())) return [];
        if (chain.includes('') || (inEdges && chain.length === 1)) {
          addProblem(`"${entry.trim()}" in the Segment DAG is not an edge. Write it as "api -> web".`);
          return [];
        }
        return chain.map((repo, index) => ({ repo, after: index > 0 ? chain.slice(index - 1, index) : [] }));
      });
  });
}

/** Parses a PROMPT.md. Task and repository ids are left unresolved. */
export function parsePrompt(
  source: string,
  origin: string,
  packet: TaskPacket,
): { task: Task; problems: PlanProblem[] } {
  const problems: PlanProblem[] = [];
  const addProblem = (message: string) => void problems.push({ origin, message });
  const prompt = source.replace(/\r\n?/g, '\n');
  if (prompt.trim() === '') addProblem('The file is empty.');
  const { front, body } = splitFrontMatter(prompt, addProblem);
  const lines = parseOutline(body);

  const level =
    findField(lines, 'review level') ||
    findSection(lines, /^review level:?$/i)[0]?.text ||
    front.review_level ||
    '0';
  const review = /^[0-3](?!\d)/.test(level) ? Number(level[0]) : undefined;
  if (review === undefined) addProblem(`The review level is "${level}". It must be 0, 1, 2 or 3.`);

  const declared = [...(front.depends_on ?? []), ...(front.dependencies ?? [])];
  const inHeading = lines.flatMap((line) => {
    const text = /^dependencies\s*:(.+)/i.exec(line.level > 0 ? line.text : '')?.[1];
    return text ? [{ ...line, text: text.trim(), bullet: true }] : [];
  });
  const task = createTask({
    ...parseIdAndTitle(lines, front, packet.folder),
    origin,
    work: { kind: 'agent', prompt },
    dependsOn: [
      ...declared.filter((id) => !/^(none|null|~)?$/i.test(id)),
      ...parseDependencies([...inHeading, ...findSection(lines, /^(dependencies|depends on)\b/i)]),
    ],
    files: parseFileScope(findSection(lines, /^file scope\b/i)),
    size: (findField(lines, 'size') ?? front.size)?.split(/\s/)[0]?.toUpperCase() || null,
    review: review ?? 0,
    steps: parseSteps(lines),
    repo: findField(findSection(lines, /^execution target\b/i), 'repo|repository')?.split(/\s/)[0] || null,
    segments: parseSegmentDag(findSection(lines, /^segment dag\b/i), addProblem),
    packet,
  });
  return { task, problems };
}
