import { stripVTControlCharacters } from 'node:util';
import MarkdownIt from 'markdown-it';
import type { TaskStep } from './plan.ts';

/** A heading or a line of prose. Code fences and HTML comments yield none. */
export interface OutlineLine {
  /** The source text without its bullet or heading marks. */
  raw: string;
  /** Without bold marks, backticks or link targets. */
  text: string;
  /** A heading's level, or 0. */
  level: number;
  /** True for the first line of a list item. */
  bullet: boolean;
}

// Indentation usually means a nested list, not a code block.
const markdown = new MarkdownIt({ html: true }).disable('code');
markdown.core.ruler.enableOnly(['normalize', 'block']);

const UNDERLINED_HEADING = /^(dependencies|file scope|execution target|segment dag|steps?|review level)\b/i;
const STEP = /^(?:[^\p{L}\d]*)step\s+(\d+)(?:\s*[:.–—-]\s*|\s+|$)(.*)/iu;
const CHECKBOX = /^\[([ xX]?)\](?:\s+|$)(.*)/;

const stripInlineMarkup = (raw: string) =>
  raw
    .replace(/\*\*|`|(?<!\w)__|__(?!\w)/g, '')
    .replace(/\[([^[\]]*)\]\([^()]*\)/g, '$1')
    .trim();

export function parseOutline(source: string): OutlineLine[] {
  const tokens = markdown.parse(
    stripVTControlCharacters(source)
      .replace(/^\uFEFF/, '')
      .replaceAll('\u00A0', ' '),
    {},
  );
  return tokens.flatMap(({ type, content }, index) => {
    const opener = tokens[index - 1];
    if (type !== 'inline' || !opener) return [];
    // A `---` directly under prose is meant as a horizontal rule, not as a setext heading.
    const heading =
      opener.type === 'heading_open' && (opener.markup !== '-' || UNDERLINED_HEADING.test(content));
    return content.split('\n').map((sourceLine, row) => {
      const raw = sourceLine.trim().replace(/^[•◦▪–]\s+/, '');
      const bullet = raw !== sourceLine.trim() || (row === 0 && tokens[index - 2]?.type === 'list_item_open');
      return { raw, text: stripInlineMarkup(raw), level: heading ? Number(opener.tag.slice(1)) : 0, bullet };
    });
  });
}

/** Returns the lines under each heading that matches `title`, up to the end of its section or a step. */
export function findSection(lines: OutlineLine[], title: RegExp): OutlineLine[] {
  let level = 0;
  return lines.filter((line) => {
    if (line.level === 0) return level > 0;
    if (line.level <= level || STEP.test(line.text)) level = 0;
    if (level === 0 && line.level > 1 && title.test(line.text)) level = line.level;
    return false;
  });
}

/** The value of the first `Name: value` line, where `name` is a pattern. */
export function findField(lines: OutlineLine[], name: string): string | undefined {
  const label = new RegExp(`^(?:${name})\\s*:\\s*`, 'i');
  return lines.find(({ text }) => label.test(text))?.text.replace(label, '');
}

export function parseCheckbox({ raw, bullet }: OutlineLine): { text: string; checked: boolean } | undefined {
  const [, mark, text = ''] = (bullet && CHECKBOX.exec(raw)) || [];
  return mark === undefined ? undefined : { text, checked: mark.trim() !== '' };
}

export function parseSteps(lines: OutlineLine[]): TaskStep[] {
  const steps: TaskStep[] = [];
  let current: { step: TaskStep; level: number; segment: string | null } | undefined;
  for (const line of lines) {
    if (line.level === 0) {
      const checkbox = parseCheckbox(line);
      if (checkbox) current?.step.checkboxes.push({ ...checkbox, segment: current.segment });
      continue;
    }
    const [, number, name = ''] = STEP.exec(line.text) ?? [];
    const segment = /^segment\s*:\s*(\S+)/i.exec(line.text)?.[1];
    if (current && segment) {
      current.segment = segment;
      current.step.segments.push(segment);
    } else if (current && line.level > current.level) {
      continue;
    } else if (number) {
      const step = { number: Number(number), name, checkboxes: [], segments: [] };
      current = { step, level: line.level, segment: null };
      steps.push(step);
    } else {
      current = undefined;
    }
  }
  return steps;
}
