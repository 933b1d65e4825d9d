import { describeAnswer } from '../../runtime/lib/answer-text.ts';
import type { Question } from '../../runtime/operations/commands/questions.ts';
import { indent, toSingleLine } from '../terminal.ts';

/** Renders the asker, the full text and the accepted answers. The margin marks what a model wrote. */
export function renderQuestion({ id, text, schema, lineage }: Question): string {
  const askers = lineage.map((work) => `${work.id} ${toSingleLine(work.name)}`).join(' → ');
  const body = [text.trim(), ...describeAnswer(schema).map((line) => `  ${toSingleLine(line)}`)].join('\n');
  return `${id}  question from ${askers}\n${indent(body, '  │ ')}`;
}
