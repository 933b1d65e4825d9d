import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { findRecord } from '../../../operations/commands/address.ts';
import { getValueAtPath } from '../../../lib/json.ts';
import type { OperationContext } from '../../../operations/context.ts';
import { parseRowId } from '../../../store/ids.ts';
import type { WorkRecord } from '../../../tree/record.ts';
import { toDeliveryView } from '../../../operations/queries/deliveries.ts';
import { type LoggedEvent, toLoggedEvent } from '../../../operations/queries/events.ts';
import type { PlanDefinition, PlanRecord } from '../record.ts';
import { getDefaultArtifactsRoot, getDefinition, getLastStoredSeq } from '../storage.ts';
import { listAgentRecordsAfter, toPlanAgent } from '../views/agents.ts';
import { listLanes } from '../views/lanes.ts';
import type { PlanAgent } from '../views/schemas.ts';
import { groupIntoWaves, toBatchState, toHistoryEntry, WRITER } from './batch-state.ts';
import { type ArtifactLogLine, LogFile, readJson, replaceFile } from './files.ts';
import { toLogLines, toLaneSnapshot, toMailFile, toRegistryEntry, MAIL_SUBDIRECTORIES } from './formats.ts';

/** The range of sequence numbers that one query scans. */
const EVENT_BATCH_SIZE = 1000;
/** The registry holds the newest `REGISTRY_SIZE` agents, and older ones that are still live. */
const REGISTRY_SIZE = 200;
const HISTORY_SIZE = 100;

/** Projects one plan from the store to files. A new instance writes whatever is missing. */
export class PlanProjection {
  readonly #batchId: string;
  readonly #definition: PlanDefinition;
  readonly #packetDirectories: Map<string, string | null>;
  readonly #logs = new Map<string, LogFile>();
  /** The last JSON written to each snapshot file, without `updatedAt`. */
  readonly #snapshots = new Map<string, string>();
  /** The registry, oldest first. */
  #agents = new Map<number, PlanAgent>();
  #seq: number;

  constructor(
    private readonly runtime: OperationContext,
    private readonly plan: PlanRecord,
    private readonly root = plan.spec.artifacts,
  ) {
    this.#batchId = plan.ref ?? '';
    this.#definition = getDefinition(runtime, plan);
    this.#packetDirectories = new Map(
      this.#definition.tasks.map(({ id, packet }) => [id, packet?.folder ?? null]),
    );
    const [first] = runtime.events.selectWhere('work = ? ORDER BY seq LIMIT 1', plan.id);
    this.#seq = (first?.seq ?? 1) - 1;
  }

  async catchUp(): Promise<void> {
    const last = getLastStoredSeq(this.runtime);
    while (this.#seq < last) {
      const upTo = Math.min(this.#seq + EVENT_BATCH_SIZE, last);
      await this.#writeEvents(this.#readEventsUpTo(upTo));
      this.#seq = upTo;
      await setImmediate();
    }
    await this.#writeSnapshots();
    // Taskplane's dashboard reads only a directory named `.pi`, and these files grow with the plan.
    if (this.root !== getDefaultArtifactsRoot(this.runtime)) await this.#writeBatchFiles();
  }

  #readEventsUpTo(seq: number): LoggedEvent[] {
    const { runtime } = this;
    const records = new Map<number, WorkRecord | undefined>();
    const stored = runtime.events.selectWhere(
      'seq > ? AND seq <= ? AND (SELECT root FROM work WHERE id = events.work) = ? ORDER BY seq',
      this.#seq,
      seq,
      this.plan.id,
    );
    return [...stored].map((event) => {
      const record = records.getOrInsertComputed(event.work, (id) => findRecord(runtime, id));
      return { ...toLoggedEvent(event, record), batchId: this.#batchId };
    });
  }

  async #writeEvents(events: LoggedEvent[]): Promise<void> {
    const byFile = new Map<string, ArtifactLogLine[]>();
    for (const [file, line] of events.flatMap(toLogLines)) byFile.getOrInsert(file, []).push(line);
    for (const [file, lines] of byFile) {
      const log = this.#logs.getOrInsertComputed(
        file,
        () => new LogFile(join(this.root, file), this.#batchId),
      );
      await log.append(lines);
    }
    const mail = events.flatMap(({ payload }) => ('deliveryId' in payload ? payload.deliveryId : []));
    for (const ref of new Set(mail)) await this.#writeMail(ref);
  }

  async #writeMail(ref: string): Promise<void> {
    const receipt = this.runtime.receipts.get(parseRowId(ref));
    if (!receipt || receipt.kind === 'result') return;
    const mail = toMailFile(toDeliveryView(this.runtime, receipt));
    const getMailPath = (subdirectory: string) =>
      join(
        this.root,
        'mailbox',
        this.#batchId,
        mail.to,
        subdirectory,
        `${mail.timestamp}-${receipt.id}.msg.json`,
      );
    await replaceFile(getMailPath(MAIL_SUBDIRECTORIES[receipt.state]), JSON.stringify(mail));
    if (MAIL_SUBDIRECTORIES[receipt.state] !== MAIL_SUBDIRECTORIES.queued)
      await rm(getMailPath(MAIL_SUBDIRECTORIES.queued), { force: true });
  }

  /** Reads only live and new agents, because an ended agent does not change. */
  #readAgents(): PlanAgent[] {
    const { runtime } = this;
    const known = [...this.#agents];
    const live = known.flatMap(([id, { historical }]) => (historical ? [] : (findRecord(runtime, id) ?? [])));
    for (const record of [...live, ...listAgentRecordsAfter(runtime, this.plan, known.at(-1)?.[0] ?? 0)])
      this.#agents.set(record.id, toPlanAgent(runtime, record));
    const excessCount = this.#agents.size - REGISTRY_SIZE;
    this.#agents = new Map(
      [...this.#agents].filter(([, { historical }], index) => index >= excessCount || !historical),
    );
    return [...this.#agents.values()];
  }

  async #writeSnapshots(): Promise<void> {
    const { runtime, plan } = this;
    const batchId = this.#batchId;
    const agents = this.#readAgents().map(
      (agent) =>
        [
          agent.agent_id,
          toRegistryEntry(batchId, agent, this.#packetDirectories.get(agent.task_id ?? '') ?? null),
        ] as const,
    );
    for (const lane of listLanes(runtime, plan))
      await this.#writeSnapshot(
        `runtime/${batchId}/lanes/lane-${lane.lane}.json`,
        toLaneSnapshot(batchId, lane),
      );
    await this.#writeSnapshot(`runtime/${batchId}/registry.json`, {
      batchId,
      agents: Object.fromEntries(agents),
    });
  }

  async #writeBatchFiles(): Promise<void> {
    const plan = (findRecord(this.runtime, this.plan.id) ?? this.plan) as PlanRecord;
    const waves = groupIntoWaves(this.runtime, plan, this.#definition);
    const state = toBatchState(plan, this.#definition, waves, [...this.#agents.values()]);
    const entry = toHistoryEntry(plan, waves);
    const previous = await readJson(join(this.root, 'batch-state.json'));
    if (previous === undefined || getValueAtPath(previous, ['writer']) === WRITER) {
      if (getValueAtPath(previous, ['batchId']) !== this.#batchId) this.#snapshots.delete('batch-state.json');
      await this.#writeSnapshot('batch-state.json', state);
    }
    if (!entry) return;
    const file = join(this.root, 'batch-history.json');
    const history = ((await readJson(file)) ?? []) as unknown[];
    const others = history.filter((other) => getValueAtPath(other, ['batchId']) !== this.#batchId);
    await replaceFile(file, `${JSON.stringify([entry, ...others].slice(0, HISTORY_SIZE))}\n`);
  }

  async #writeSnapshot(name: string, snapshot: object): Promise<void> {
    const text = JSON.stringify(snapshot);
    if (this.#snapshots.get(name) === text) return;
    await replaceFile(join(this.root, name), `${JSON.stringify({ ...snapshot, updatedAt: Date.now() })}\n`);
    this.#snapshots.set(name, text);
  }
}
