import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { ApiError, type Client } from '../../http/client.ts';
import { getErrorMessage } from '../../runtime/lib/refusal.ts';
import type { Question } from '../../runtime/operations/commands/questions.ts';
import type { SessionView } from '../../runtime/operations/queries/conversations.ts';
import type { FeedMessage } from '../../runtime/operations/queries/feed.ts';
import type { Row } from '../../runtime/operations/queries/rows.ts';
import { renderAnswered, sendAnswer } from '../answer.ts';
import { renderApproval } from '../render/approval.ts';
import { collectPages, connect } from '../connection.ts';
import { describeFailure } from '../render/events.ts';
import { renderQuestion } from '../render/question.ts';
import type { ClientOptions } from '../options.ts';
import { isDaemonUnavailable, RETRY_DELAY_MS, retryUntilReachable } from '../retry.ts';
import { readSocket } from '../socket.ts';
import { indent } from '../terminal.ts';
import { toWorkspaceFields, type WorkspaceOptions } from '../workspace-options.ts';
import type { ChatScreen } from './screen.ts';
import { showTurn } from './turn.ts';

const hasEnded = (row: Row) => row.ended_at_unix_ms !== undefined;

/** Tracks one chat's work in the daemon: its turns, its background runs and their descendants. */
export class Conversation {
  sessionId: string | undefined;
  hasFailed = false;
  /** The turns that are not fully displayed yet, oldest first. */
  readonly turns = new Set<string>();
  /** The displayed approvals that are still pending. */
  readonly approvals = new Set<string>();
  /** The displayed approvals that were withdrawn or decided elsewhere since the last line of input. */
  readonly closedApprovals = new Set<string>();
  /** The displayed questions that are still open, by id. */
  readonly questions = new Map<string, Question>();

  readonly #roots = new Map<string, 'turn' | 'background'>();
  /** The turns, results, approvals and questions that are displayed or queued for display. */
  readonly #seenIds = new Set<string>();
  /** An ended turn that started by this time is history, and is not displayed again. */
  readonly #resumedAt: number;
  /** The request fields that the session and the background runs share. */
  readonly #target: Pick<SessionView, 'agent' | 'workspace' | 'isolation'>;
  #displayQueue = Promise.resolve();

  constructor(
    private readonly options: ClientOptions & WorkspaceOptions,
    readonly screen: ChatScreen,
    agent: string,
    resumed: SessionView | undefined,
  ) {
    const { workspace, isolation } = resumed ?? toWorkspaceFields(options);
    this.#target = { agent, workspace, isolation };
    this.sessionId = resumed?.session_id;
    this.#resumedAt = resumed ? Date.parse(resumed.updated_at) : 0;
  }

  /** Not cached, because the daemon may restart on another port. */
  get client(): Client {
    return connect(this.options);
  }

  /** Resolves when the daemon has accepted the message. The daemon runs turns in order. */
  async send(message: string): Promise<void> {
    const createSession = () => this.client.call('POST /api/sessions', { body: this.#target });
    const id = (this.sessionId ??= (await retryUntilReachable(createSession)).session_id);
    const request = {
      id,
      query: { mode: 'async' },
      body: { message },
      idempotencyKey: randomUUID(),
    } as const;
    const job = await retryUntilReachable(() => this.client.call('POST /api/sessions/:id/message', request));
    if (job.status !== 'accepted') return;
    this.#roots.set(job.work_id, 'turn');
    this.#queueTurn(job.work_id);
    await this.#syncRoot(job.work_id);
  }

  /** True if a turn waits for an answer, so that a new message could only queue behind it. */
  get isAwaitingAnswer(): boolean {
    return this.questions.values().some(({ lineage }) => this.#roots.get(lineage[0]?.id ?? '') === 'turn');
  }

  /** Without `id`, it answers the only displayed question. */
  async answer(text: string, id?: string): Promise<void> {
    const [displayed, ...others] = this.questions.values();
    if (!id && others.length > 0)
      throw new Error(`Say which, with /answer ID ANSWER: ${[...this.questions.keys()].join(', ')}.`);
    const question = id ? await this.client.call('GET /api/questions/:id', { id }) : displayed;
    if (!question) throw new Error('Nothing in this chat is waiting for an answer.');
    this.screen.printNotice(renderAnswered(await sendAnswer(this.client, question, text)));
    this.questions.delete(question.id);
  }

  async startInBackground(task: string): Promise<void> {
    const request = { body: { task, ...this.#target }, idempotencyKey: randomUUID() };
    const { work_id, run_id } = await retryUntilReachable(() => this.client.call('POST /api/runs', request));
    this.screen.printResult(`Started ${work_id} in the background (run ${run_id}).`);
    this.#roots.set(work_id, 'background');
    await this.#syncRoot(work_id);
  }

  async cancelTurns(): Promise<void> {
    // Newest first, so that cancelling a turn does not start the next queued one.
    for (const id of [...this.turns].reverse()) {
      await this.client.call('POST /api/runtime/tasks/:id/kill', { id }).catch((error: unknown) => {
        if (!(error instanceof ApiError && error.status === 404)) throw error;
      });
    }
  }

  /** Resolves when every turn so far has been shown. */
  async waitForTurns(): Promise<void> {
    while (this.turns.size > 0) await this.#displayQueue;
  }

  /** Lists this chat's jobs and runs that are live or have live descendants. */
  async listRunningRoots(): Promise<string[]> {
    const rows = await collectPages(this.client.pages('GET /api/runtime/tasks'), (page) => page.running);
    return [...new Set(rows.map(({ root }) => root))].filter((root) => this.#roots.has(root));
  }

  reportError(error: unknown): void {
    this.hasFailed = true;
    this.screen.printNotice(getErrorMessage(error), 'alert');
  }

  /** Follows the feed, reconnecting after daemon restarts. Throws if the daemon rejects the token. */
  async watchFeed(onReady: () => void): Promise<never> {
    for (let isDisconnected = false; ; await setTimeout(RETRY_DELAY_MS)) {
      try {
        for await (const message of readSocket<FeedMessage>(this.options, '/api/feed?events=false')) {
          if (message.type === 'draft') continue;
          for (const row of message.rows) await this.#handleRow(row);
          if (message.type !== 'snapshot' || message.more) continue;
          if (isDisconnected) this.screen.printNotice('Reconnected.');
          isDisconnected = false;
          for (const root of this.#roots.keys()) await this.#syncRoot(root);
          onReady();
        }
      } catch (error) {
        if (!isDaemonUnavailable(error)) throw error;
        if (!isDisconnected)
          this.screen.printNotice('Lost the daemon. Waiting for it to come back.', 'alert');
        isDisconnected = true;
      }
    }
  }

  /** Fetches the changes under root `id` that were missed while disconnected or before it was tracked. */
  async #syncRoot(id: string): Promise<void> {
    try {
      const { client } = this;
      await this.#handleRow(await client.call('GET /api/runtime/tasks/:id', { id }));
      for await (const { rows } of client.pages('GET /api/runtime/tasks/:id/children', { id }))
        for (const row of rows) if (row.kind === 'turn') await this.#handleRow(row);
      await this.#showApprovals();
      await this.#syncQuestions(id);
    } catch (error) {
      // Archived work (404) no longer changes. If the daemon is unavailable, reconnecting syncs again.
      if (error instanceof ApiError && error.status === 404) this.#roots.delete(id);
      else if (!isDaemonUnavailable(error)) throw error;
    }
  }

  async #handleRow(row: Row): Promise<void> {
    const { id, root } = row;
    if (id === root && row.name === `gateway:session:${this.sessionId}`) this.#roots.set(id, 'turn');
    const kind = this.#roots.get(root);
    if (!kind) return;
    if (row.actor_kind === 'question') return this.#syncQuestions(root);
    if (row.kind === 'tool_call') {
      if (row.parked_on !== 'approval' && this.approvals.delete(id)) this.closedApprovals.add(id);
      else if (!this.#seenIds.has(id)) await this.#showApprovals();
    }
    if (id !== root && !(row.kind === 'turn' && row.parent === root)) return;
    if (kind === 'background') return hasEnded(row) ? this.#showResult(id) : undefined;
    if (!hasEnded(row) || row.started_at_unix_ms > this.#resumedAt) this.#queueTurn(id);
  }

  /** Returns true if `id` had not been seen. */
  #markSeen(id: string): boolean {
    if (this.#seenIds.has(id)) return false;
    this.#seenIds.add(id);
    return true;
  }

  #queueTurn(id: string): void {
    if (!this.#markSeen(id)) return;
    this.turns.add(id);
    this.#displayQueue = this.#displayQueue
      .then(async () => {
        const turn = await showTurn(this.options, this.screen, id);
        if (turn.state !== 'succeeded') this.reportError(describeFailure(turn));
        // A follow-up turn that started as this one ended must be queued before the chat counts as idle.
        await this.#syncRoot(turn.root);
      })
      .catch((error: unknown) => this.reportError(error))
      .finally(() => this.turns.delete(id));
  }

  async #showResult(id: string): Promise<void> {
    if (this.#seenIds.has(id)) return;
    const run = await this.client.call('GET /api/runtime/tasks/:id', { id });
    if (!this.#markSeen(id)) return;
    if (run.result === undefined) return this.screen.printNotice(describeFailure(run), 'alert');
    const heading = id === run.root ? `${id} finished` : `${run.root} has more to report`;
    this.screen.printResult(`${heading}:\n${indent(run.result.trimEnd(), '  ')}`);
  }

  /** Displays the new questions under `root`, and forgets those that have closed. */
  async #syncQuestions(root: string): Promise<void> {
    const displayed = [...this.questions.values()].filter(({ lineage }) => lineage[0]?.id === root);
    const pages = this.client.pages('GET /api/questions', { query: { under: root } });
    const open = await collectPages(pages, (page) => page.questions);
    for (const { id } of displayed)
      if (!open.some((question) => question.id === id)) this.questions.delete(id);
    for (const question of open) {
      if (!this.#markSeen(question.id)) continue;
      this.questions.set(question.id, question);
      const lead = this.isAwaitingAnswer && this.questions.size === 1 ? 'Type the answer, or' : 'Type';
      this.screen.printNotice(
        `${renderQuestion(question)}\n  ${lead} /answer ${question.id} ANSWER`,
        'alert',
      );
    }
  }

  async #showApprovals(): Promise<void> {
    const pending = await collectPages(this.client.pages('GET /api/approvals'), (page) => page.approvals);
    for (const approval of pending) {
      const { id, lineage } = approval;
      if (!this.#roots.has(lineage[0]?.id ?? '') || !this.#markSeen(id)) continue;
      this.approvals.add(id);
      const hint = `Waiting for an operator: /approve ${id} or /deny ${id}`;
      this.screen.printNotice(`${renderApproval(approval)}\n  ${hint}`, 'alert');
    }
  }
}
