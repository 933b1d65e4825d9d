import { dirname, join, relative } from 'node:path';
import { hasEntry, type LoadReport, type ProjectScope, readProjectFile } from './project-file.ts';

const FILE_NAMES = ['AGENTS.md', 'CLAUDE.md'];
const MAX_INSTRUCTION_BYTES = 32 * 1024;

const HEADING =
  '# Project instructions\nFollow these. Where they differ, a later file overrides an earlier one. A subdirectory may have its own AGENTS.md: read it before you change files there.';

function readInstructionFile(scope: ProjectScope, directory: string, report: LoadReport) {
  for (const path of FILE_NAMES.map((name) => join(directory, name))) {
    if (!hasEntry(path)) continue;
    const name = relative(scope.workspace, path);
    const text = report.attempt(name, () => readProjectFile(scope, path).trim());
    if (text) return { name, text };
  }
  return undefined;
}

/** The prompt section with the instructions from the git root down to the workspace. Empty if there are none. */
export function describeInstructions(scope: ProjectScope, report: LoadReport): string {
  const sections: string[] = [];
  let remainingBytes = MAX_INSTRUCTION_BYTES;
  // The nearest file is the most specific, so it has the first claim on the limit.
  for (let directory = scope.workspace; ; directory = dirname(directory)) {
    const file = readInstructionFile(scope, directory, report);
    if (file) {
      const bytes = Buffer.from(file.text);
      const isTruncated = bytes.length > remainingBytes;
      const text = new TextDecoder().decode(bytes.subarray(0, remainingBytes), { stream: true });
      sections.unshift(
        `## ${file.name}\n${text}${isTruncated ? '\n[The rest of this file is omitted.]' : ''}`,
      );
      report.files.unshift(file.name);
      if (isTruncated)
        report.problems.push(
          `${file.name} was cut after ${remainingBytes} bytes: instructions are limited to 32 KiB.`,
        );
      remainingBytes = Math.max(0, remainingBytes - bytes.length);
    }
    if (directory === scope.root) return sections.length > 0 ? [HEADING, ...sections].join('\n\n') : '';
  }
}
