import { parseEnvironmentMarkers } from './environment.ts';
import { parseLimitMarkers } from './limit-marker.ts';
import {
  hasProcEntry,
  listPids,
  mayBeReused,
  readEnvironment,
  readLimits,
  readPidCursor,
  readStat,
  type PidCursor,
  type ProcessStat,
} from './procfs.ts';

/** A command and all of its descendants. */
export interface ProcessTree {
  readonly marker: string;
  /** The numeric form of `marker`, stored in a resource limit. */
  readonly limitMarker: number;
  /** The command's pid, which is also its session id and process group id. */
  readonly leader: number | undefined;
  /** The leader is an unreaped child of this process, so its pid cannot be reused. */
  isLeaderUnreaped: boolean;
  /** A member stays here until it exits, even if it changes its session, parent or markers. */
  readonly members: Map<number, ProcessStat>;
}

/** After this long, a process that is unreadable during an exec or exit no longer makes a scan incomplete. */
const UNREADABLE_TIMEOUT_MS = 500;

/** Keyed by both forms of each marker. */
const treesByMarker = new Map<string | number, ProcessTree>();
const treesBySession = new Map<number, ProcessTree>();
/** Caches every scanned process, so that each is classified once. An unrelated process has no `tree`. */
const knownProcesses = new Map<number, { started: number; tree?: ProcessTree }>();
let unreadableSince = new Map<number, number>();
let cursor: PidCursor = { lastPid: 0, forkCount: -Infinity };

/** `isLeaderVerified` means that the pid `tree.leader` has not been reused. */
export function registerTree(tree: ProcessTree, isLeaderVerified: boolean): void {
  const stat = isLeaderVerified && tree.leader ? readStat(tree.leader) : undefined;
  treesByMarker.set(tree.marker, tree).set(tree.limitMarker, tree);
  if (!stat) return;
  removeProcess(stat.pid);
  treesBySession.set(stat.pid, tree);
  recordProcess(stat, tree);
}

export function unregisterTree(tree: ProcessTree): void {
  for (const key of [tree.marker, tree.limitMarker])
    if (treesByMarker.get(key) === tree) treesByMarker.delete(key);
  releaseSession(tree);
}

/** Makes the next scan classify unrelated processes again, for a tree that predates its registration. */
export function clearUnrelatedProcesses(): void {
  for (const [pid, { tree: family }] of knownProcesses) if (!family) knownProcesses.delete(pid);
}

/**
 * Updates the `members` of `trees`. Returns false if the scan may have missed a process, in which case
 * empty `members` does not prove that a tree has exited.
 */
export function scanProcesses(trees: readonly ProcessTree[]): boolean {
  // Exits are checked first. In the other order, a member could fork and exit undetected between the steps.
  for (const tree of trees) removeDeadMembers(tree);
  const isComplete = scanNewProcesses() || scanNewProcesses();
  if (!isComplete) return false;
  for (const tree of trees) {
    // The kernel can reuse the id of an empty session.
    if (!tree.members.values().some(({ session }) => session === tree.leader)) releaseSession(tree);
  }
  return true;
}

function releaseSession(tree: ProcessTree): void {
  if (tree.leader && treesBySession.get(tree.leader) === tree) treesBySession.delete(tree.leader);
}

function recordProcess(stat: ProcessStat, tree?: ProcessTree): void {
  knownProcesses.set(stat.pid, { started: stat.startTicks, tree });
  if (!stat.isDead) tree?.members.set(stat.pid, stat);
}

function removeProcess(pid: number): void {
  knownProcesses.get(pid)?.tree?.members.delete(pid);
  knownProcesses.delete(pid);
}

const isUnreapedLeader = (pid: number, tree?: ProcessTree) => tree?.isLeaderUnreaped && pid === tree.leader;

function removeDeadMembers(tree: ProcessTree): void {
  const { members } = tree;
  for (const { pid, startTicks: started } of members.values()) {
    if (isUnreapedLeader(pid, tree)) continue;
    const now = hasProcEntry(pid) ? readStat(pid) : undefined;
    if (now?.startTicks === started && !now.isDead) members.set(pid, now);
    else members.delete(pid);
  }
}

function scanNewProcesses(): boolean {
  const nextCursor = readPidCursor();
  const pids = new Set(listPids());
  for (const [pid, { started, tree: family }] of knownProcesses) {
    const isReused = () =>
      !isUnreapedLeader(pid, family) &&
      mayBeReused(pid, cursor, nextCursor) &&
      readStat(pid)?.startTicks !== started;
    if (!pids.has(pid) || isReused()) removeProcess(pid);
    else pids.delete(pid);
  }
  cursor = nextCursor;

  const newProcesses = [...pids].flatMap((pid) => readStat(pid) ?? []);
  // A process that exited before it was read may have forked a child that `listPids` missed.
  let isComplete = newProcesses.length === pids.size && !newProcesses.some(({ isDead: dead }) => dead);
  const now = performance.now();
  const unreadable = new Map<number, number>();
  // Oldest first, so that a parent is classified before its children.
  for (const stat of newProcesses.sort((a, b) => a.startTicks - b.startTicks)) {
    const since = unreadableSince.get(stat.pid) ?? now;
    const awaitsParent = unreadable.has(stat.parent) && now - since < UNREADABLE_TIMEOUT_MS;
    if (!awaitsParent && assignToTree(stat)) continue;
    unreadable.set(stat.pid, since);
    if (now - since < UNREADABLE_TIMEOUT_MS) isComplete = false;
  }
  unreadableSince = unreadable;
  return isComplete;
}

/** Returns the innermost tree. `markers` are ordered outermost first. */
const findByMarkers = (markers: readonly (string | number)[]) =>
  markers.map((marker) => treesByMarker.get(marker)).findLast(Boolean);

/** Records a new process as a tree member or as unrelated. Returns false if it cannot be read yet. */
function assignToTree(stat: ProcessStat): boolean {
  // The kernel reuses a pid only after the session with that id has ended.
  treesBySession.delete(stat.pid);
  if (stat.isDead || stat.pid === process.pid) {
    recordProcess(stat);
    return true;
  }
  let tree =
    treesBySession.get(stat.session) ??
    knownProcesses.get(stat.parent)?.tree ??
    knownProcesses.get(stat.session)?.tree;
  if (!tree) {
    const limits = readLimits(stat.pid);
    if (limits === '') return false;
    tree = findByMarkers(parseLimitMarkers(limits ?? ''));
  }
  if (!tree && !stat.hasNoEnvironment) {
    const environment = readEnvironment(stat.pid);
    if (environment === '') return false;
    tree = findByMarkers(parseEnvironmentMarkers(environment ?? ''));
  }
  recordProcess(stat, tree);
  return true;
}
