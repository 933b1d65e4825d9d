import { setTimeout } from 'node:timers/promises';
import { ApiError, type Client } from '../http/client.ts';
import { getErrorMessage } from '../runtime/lib/refusal.ts';
import type { Approval, Decision } from '../runtime/operations/commands/approvals.ts';
import type { Question } from '../runtime/operations/commands/questions.ts';
import { renderAnswered, sendAnswer } from './answer.ts';
import { collectPages, connect } from './connection.ts';
import { canPrompt, promptLine } from './line-prompt.ts';
import type { ClientOptions } from './options.ts';
import { renderApproval } from './render/approval.ts';
import { renderQuestion } from './render/question.ts';
import { isDaemonUnavailable } from './retry.ts';
import { printNotice } from './terminal.ts';

const POLL_INTERVAL_MS = 1000;
const DENIAL = /^no?(?:[\s,]+(?<reason>.+))?$/i;

/** An approval or a question that waits for a person. */
interface PendingRequest {
  id: string;
  text: string;
  /** How to respond from another terminal. */
  hint: string;
  prompt: string;
  /** Resolves to a confirmation, or to undefined if `line` is not a response. */
  respond(client: Client, line: string): Promise<string | undefined>;
}

/** The ways to approve, by the word that selects each. Its first letter selects it too. */
function listApprovalChoices({ suggested_rules: rules }: Approval) {
  const choices: { word: string; label: string; fields: Pick<Decision, 'scope' | 'rules'> }[] = [
    { word: 'yes', label: 'once', fields: { scope: 'once' } },
    { word: 'job', label: 'this command for this job', fields: { scope: 'job' } },
    { word: 'rules', label: 'the rules for this job', fields: { scope: 'job', rules } },
    { word: 'always', label: 'save the rules', fields: { scope: 'always', rules } },
  ];
  return choices.filter(({ fields }) => fields.rules?.length !== 0);
}

function fromApproval(approval: Approval): PendingRequest {
  const { id } = approval;
  const choices = listApprovalChoices(approval);
  const legend = choices.map(({ word, label }) => `${word[0]}: ${label}`).join('; ');
  return {
    id,
    text: renderApproval(approval),
    hint: `Waiting for "troupe approvals approve ${id}" or "troupe approvals deny ${id}".`,
    prompt: `  ${legend}; n [reason]: deny\nApprove ${id}? `,
    async respond(client, line) {
      const denial = DENIAL.exec(line);
      const choice = choices.find(({ word }) => [word, word[0]].includes(line.toLowerCase()));
      if (!denial && !choice) return undefined;
      const decision = choice ? 'approve' : 'deny';
      const body = { decision, ...choice?.fields, reason: denial?.groups?.reason } as const;
      await client.call('POST /api/approvals/:id', { id, body });
      return `${choice ? 'Approved' : 'Denied'} ${id}.`;
    },
  };
}

const fromQuestion = (question: Question): PendingRequest => ({
  id: question.id,
  text: renderQuestion(question),
  hint: `Waiting for "troupe questions answer ${question.id} ANSWER".`,
  prompt: `Answer ${question.id}: `,
  respond: async (client, line) =>
    line === '' ? undefined : renderAnswered(await sendAnswer(client, question, line)),
});

/**
 * Shows the approvals and questions of a run and its descendants, which would otherwise look like a hang.
 * At a terminal it prompts for each in turn.
 */
export class RequestWatcher {
  readonly #shownIds = new Set<string>();
  /** The request at the prompt. Progress is held back meanwhile, so that it does not overwrite the input. */
  #active: { id: string; closed: AbortController; heldNotices: string[]; done: Promise<void> } | undefined;

  constructor(
    private readonly options: ClientOptions,
    private readonly root: string,
  ) {}

  readonly printProgress = (text: string): void => {
    if (this.#active) this.#active.heldNotices.push(text);
    else printNotice(text);
  };

  /** Resolves once `signal` has aborted and the terminal is released. */
  async watch(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        await setTimeout(POLL_INTERVAL_MS, undefined, { signal });
        this.#update(await this.#listRequests(signal));
      } catch {
        // `followWork` reports an unavailable daemon.
      }
    }
    this.#active?.closed.abort();
    await this.#active?.done;
  }

  async #listRequests(signal: AbortSignal): Promise<PendingRequest[]> {
    const { options, root } = this;
    const client = connect(options);
    const [approvals, questions] = await Promise.all([
      collectPages(client.pages('GET /api/approvals', { signal }), (page) => page.approvals),
      collectPages(
        client.pages('GET /api/questions', { query: { under: root }, signal }),
        (page) => page.questions,
      ),
    ]);
    return [
      ...approvals.filter(({ lineage }) => lineage[0]?.id === root).map(fromApproval),
      ...questions.map(fromQuestion),
    ];
  }

  #update(requests: PendingRequest[]): void {
    if (!requests.some(({ id }) => id === this.#active?.id)) this.#active?.closed.abort();
    for (const request of requests) {
      if (this.#active) return;
      if (this.#shownIds.has(request.id)) continue;
      this.#shownIds.add(request.id);
      if (canPrompt()) this.#startPrompt(request);
      else printNotice(`${request.text}\n  ${request.hint}`);
    }
  }

  #startPrompt(request: PendingRequest): void {
    const closed = new AbortController();
    const heldNotices: string[] = [];
    printNotice(request.text);
    const done = this.#promptUntilResolved(request, closed.signal).then((notice) => {
      this.#active = undefined;
      for (const text of [notice, ...heldNotices]) printNotice(text);
    });
    this.#active = { id: request.id, closed, heldNotices, done };
  }

  /** Returns the notice that ends the prompt. */
  async #promptUntilResolved(request: PendingRequest, signal: AbortSignal): Promise<string> {
    for (let line; (line = await promptLine(request.prompt, signal)) !== undefined;) {
      try {
        const confirmation = await request.respond(connect(this.options), line.trim());
        if (confirmation) return confirmation;
      } catch (error) {
        const isInvalid = error instanceof ApiError && [400, 413].includes(error.status);
        if (!isInvalid && !isDaemonUnavailable(error)) return getErrorMessage(error);
        printNotice(getErrorMessage(error));
      }
    }
    return signal.aborted ? `${request.id} was withdrawn, or answered elsewhere.` : request.hint;
  }
}
