import { pluralize, humanize } from '../../ui/format.ts';
import type { Notes } from '../../work/conversation/note-types.ts';

const VERDICT_LABELS = {
  APPROVE: 'approved',
  REVISE: 'sent back',
  RETHINK: 'rejected',
  UNAVAILABLE: 'not judged',
};
const MERGE_FAILURES = { conflict: 'Merge conflict', verify: 'Verification failed', git: 'Merge failed' };

export default {
  reply_sent: ({ to, text }) => ({ title: `Replied to the ${to}`, tone: 'accent', text }),
  escalation_sent: ({ to, text }) => ({ title: `Escalated to the ${to}`, tone: 'parked', text }),
  broadcast_sent: ({ from, text, recipients, refused }) => ({
    title: `Broadcast by the ${from}`,
    tone: refused > 0 ? 'parked' : 'accent',
    text,
    facts: { To: pluralize(recipients, 'worker'), 'Rate limited': refused || null },
  }),

  review_requested: ({ step, kind, reviewer }) => ({
    title: `Step ${step} is up for review`,
    tone: 'queued',
    text: `${reviewer} reviews its ${kind}.`,
  }),
  review_completed: ({ step, kind, reviewer, verdict, summary }) => ({
    title: `Step ${step} ${VERDICT_LABELS[verdict]}`,
    tone: verdict === 'APPROVE' ? 'succeeded' : 'parked',
    text: `${reviewer} gave its ${kind} the verdict ${verdict}.`,
    output: summary,
  }),
  review_failed: ({ step, kind, reviewer, reason }) => ({
    title: `No verdict on step ${step}`,
    tone: 'failed',
    text: reason,
    facts: { Reviewer: reviewer, Of: `its ${kind}` },
  }),
  segment_expansion_requested: ({ repo, reason }) => ({
    title: `Asked for a segment in ${repo}`,
    tone: 'parked',
    text: reason,
  }),
  segment_expansion_decided: ({ repo, approved, by, reason }) => ({
    title: `Segment in ${repo} ${approved ? 'approved' : 'denied'} by the ${by}`,
    tone: approved ? 'succeeded' : 'cancelled',
    text: reason,
  }),
  bridge_failed: ({ request, reason }) => ({
    title: 'Bridge request failed',
    tone: 'failed',
    text: `${request}: ${reason}`,
  }),

  batch_paused: () => ({ title: 'Paused', tone: 'parked', text: 'No task starts until it is resumed.' }),
  batch_resumed: () => ({ title: 'Resumed', tone: 'running' }),
  task_started: ({ title, resumed }) => ({
    title: resumed ? 'Task resumed' : 'Task started',
    tone: 'running',
    text: title,
  }),
  task_complete: ({ summary }) => ({ title: 'Task done', tone: 'succeeded', text: summary }),
  task_failed: ({ exitClass, reason }) => ({
    ...(exitClass === 'user_killed'
      ? { title: 'Task killed', tone: 'cancelled' }
      : { title: 'Task failed', tone: 'failed' }),
    text: reason,
    facts: { 'Exit class': exitClass },
  }),
  merge_start: ({ repos }) => ({ title: 'Merging', tone: 'running', text: repos.join(', ') }),
  merge_success: ({ repo, commit }) => ({
    title: 'Merged',
    tone: 'succeeded',
    text: `${commit.slice(0, 8)} in ${repo}`,
  }),
  merge_failed: ({ repo, cause, reason, files }) => ({
    title: MERGE_FAILURES[cause],
    tone: 'failed',
    text: reason,
    facts: { Repository: repo },
    output: files.join('\n'),
  }),
  supervisor_action: ({ action, classification, by, context, result, detail }) => ({
    title: humanize(action) + (result === 'refused' ? ', refused' : ''),
    tone: result === 'refused' ? 'failed' : classification === 'control' ? 'accent' : 'parked',
    text: detail,
    facts: { By: `The ${by}`, Cause: context },
  }),
} satisfies Notes;
