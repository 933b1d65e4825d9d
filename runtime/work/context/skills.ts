import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { parseDocument } from 'yaml';
import { isRecord } from '../../lib/json.ts';
import { toHeadline } from '../../lib/text.ts';
import {
  hasEntry,
  type LoadReport,
  type ProjectScope,
  readProjectFile,
  resolveProjectPath,
} from './project-file.ts';

/** Of two skills with one name, the one in the earlier directory is used. */
const SKILL_DIRECTORIES = ['.agents/skills', '.claude/skills'];
const MAX_SKILLS = 200;
/** The limits of the Agent Skills specification. */
const MAX_LENGTH = { name: 64, description: 1024 };
const MAX_FRONT_MATTER_LENGTH = 16_384;

const HEADING =
  "# Skills\nEach skill is a file of instructions for one kind of task. When a task matches a description, read that file first and follow it. Paths in it are relative to the file's directory.";

/** Returns the fields of the YAML front matter. Every scalar is a string. */
function parseFrontMatter(text: string): Record<string, unknown> {
  const source = /^---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$/msy.exec(text.trimStart())?.[1];
  if (source === undefined) throw new Error('it does not start with front matter between two "---" lines');
  if (source.length > MAX_FRONT_MATTER_LENGTH)
    throw new Error(`its front matter is longer than ${MAX_FRONT_MATTER_LENGTH} characters`);
  const document = parseDocument(`\n${source}`, { schema: 'failsafe' });
  const [error] = document.errors;
  if (error) throw new Error(`its front matter is not valid YAML: ${error.message.replace(/:?\n.*/s, '')}`);
  const fields: unknown = document.toJS();
  return isRecord(fields) ? fields : {};
}

/** Returns undefined for a skill that only a person may invoke. */
function readSkill(scope: ProjectScope, file: string, directoryName: string) {
  const fields = parseFrontMatter(readProjectFile(scope, join(scope.workspace, file)));
  const { name, description } = fields;
  if (typeof description !== 'string' || description.trim() === '')
    throw new Error('its front matter has no "description" text');
  if (fields['disable-model-invocation'] === 'true') return undefined;
  return {
    name: toHeadline((typeof name === 'string' && name) || directoryName, MAX_LENGTH.name),
    description: toHeadline(description, MAX_LENGTH.description),
  };
}

function listSkillNames(scope: ProjectScope, directory: string): string[] {
  const path = join(scope.workspace, directory);
  if (!hasEntry(path)) return [];
  const names = readdirSync(resolveProjectPath(scope, path));
  return names.filter((name) => hasEntry(join(path, name, 'SKILL.md'))).sort();
}

/** The prompt section that lists the workspace's Agent Skills. Empty if there are none. */
export function describeSkills(scope: ProjectScope, report: LoadReport): string {
  const linesByName = new Map<string, string>();
  for (const directory of SKILL_DIRECTORIES) {
    const names = report.attempt(directory, () => listSkillNames(scope, directory)) ?? [];
    if (names.length > MAX_SKILLS)
      report.problems.push(
        `${directory} has ${names.length} skills. Only the first ${MAX_SKILLS} were loaded.`,
      );
    for (const name of names.slice(0, MAX_SKILLS)) {
      const file = join(directory, name, 'SKILL.md');
      const skill = report.attempt(file, () => readSkill(scope, file, name));
      if (!skill || linesByName.has(skill.name)) continue;
      linesByName.set(skill.name, `- ${skill.name} (${file}): ${skill.description}`);
      report.files.push(file);
    }
  }
  return linesByName.size > 0 ? [HEADING, ...linesByName.values()].join('\n') : '';
}
