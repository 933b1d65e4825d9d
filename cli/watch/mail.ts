import { join } from 'node:path';
import { z } from 'zod';
import { compareNatural, listFileNames, readSnapshot, LenientText, LenientTime } from './files.ts';

const MAX_MESSAGES = 200;

const MailFile = z.object({
  id: z.string(),
  from: LenientText,
  to: LenientText,
  timestamp: LenientTime,
  type: LenientText,
  content: LenientText,
  replyTo: LenientText,
});
export type MailEntry = z.infer<typeof MailFile> & { status: (typeof MAIL_SUBDIRECTORIES)[number][1] };

/** Ordered as a message moves between them, so that one that moves during a scan is still found. */
const MAIL_SUBDIRECTORIES = [
  ['inbox', 'pending'],
  ['ack', 'delivered'],
  ['failed', 'failed'],
  ['outbox', 'pending'],
  ['outbox/processed', 'delivered'],
] as const;

/** The newest messages of a batch's mailbox, oldest first. A file's name begins with its time. */
export async function readMail(mailbox: string): Promise<MailEntry[]> {
  const files = [];
  for (const agent of await listFileNames(mailbox)) {
    for (const [subdirectory, status] of MAIL_SUBDIRECTORIES) {
      const directory = join(mailbox, agent, subdirectory);
      for (const name of await listFileNames(directory, /\.msg\.json$/))
        files.push({ folder: directory, name, status });
    }
  }
  const mail = new Map<string, MailEntry>();
  for (const { folder, name, status } of files
    .sort((a, b) => compareNatural(a.name, b.name))
    .slice(-MAX_MESSAGES)) {
    const message = await readSnapshot(join(folder, name), MailFile);
    if (!message) continue;
    // A broadcast stays in its inbox while each agent acknowledges a copy.
    const key = `${message.id}\n${message.to}`;
    if (mail.get(key)?.status !== 'delivered') mail.set(key, { ...message, status });
  }
  return [...mail.values()].sort((a, b) => (a.timestamp ?? 0) - (b.timestamp ?? 0));
}
