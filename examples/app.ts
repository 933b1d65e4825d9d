import { defineApp } from 'troupe';
import { order } from './order.ts';
import { playbooks } from './playbooks.ts';
import { checkStyle, refine } from './refine.ts';
import { triage } from './triage.ts';

/** Set EXAMPLE_MODEL, such as `anthropic/claude-sonnet-5-5`, to replace the scripted replies. */
const defineAgent = (playbook: keyof typeof playbooks, prompt: string, tools: string[] = []) => ({
  model: process.env.EXAMPLE_MODEL ?? `playbook/${playbook}`,
  prompt,
  tools,
});

export default defineApp({
  workflows: { triage, order, refine },
  agents: {
    triager: defineAgent('triager', 'Rate the severity of the issue, and name the areas that may cause it.'),
    investigator: defineAgent('investigator', 'Find out whether the area causes the issue.', ['read_file']),
    writer: defineAgent('writer', 'Write a release note of one sentence for the change.'),
    critic: defineAgent('critic', 'List what is vague or exaggerated in the release note.', ['check_style']),
    editor: defineAgent('editor', 'Fix the listed problems. Reply with the revised release note only.'),
  },
  tools: [checkStyle],
  playbooks,
});
