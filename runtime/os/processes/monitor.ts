import { unregisterTree, registerTree, scanProcesses, type ProcessTree } from './process-tree.ts';
import { getLimitMarker } from './limit-marker.ts';
import { hasProcfs, readStat, type ProcessStat } from './procfs.ts';

/** The delay between SIGTERM and SIGKILL. */
export const KILL_GRACE_MS = 1000;
const SLOW_POLL_MS = 250;
const FAST_POLL_MS = 4;
/** If the fork rate prevents a complete scan, this many consecutive empty scans count as an exit. */
const MAX_EMPTY_SCANS = 25;
/** A daemon started by a command of the previous daemon shares that command's process group. */
const OWN_GROUP = hasProcfs ? readStat(process.pid)?.group : undefined;

interface ProcessMonitorOptions {
  marker: string;
  leader: number | undefined;
  /** The pid `leader` is known not to have been reused. */
  isLeaderVerified: boolean;
  /** The leader is a child of this process, and the caller reports its exit with `onLeaderExit`. */
  isChild?: boolean;
  /** The leader is bubblewrap. It gets no SIGTERM, since its exit would kill its processes immediately. */
  isSandboxed?: boolean;
}

/** Polls a command's process tree until it is empty. Monitors that are due together share one scan. */
export class ProcessMonitor {
  static readonly #dueTimes = new Map<ProcessMonitor, number>();
  static #nextScanAt = Infinity;
  static #timer: NodeJS.Timeout | undefined;

  /** Resolves once a scan finds the tree empty. */
  readonly done: Promise<void>;
  readonly #options: ProcessMonitorOptions;
  readonly #tree: ProcessTree;
  readonly #signalledPids = new Set<number>();
  #resolveDone: (() => void) | undefined;
  #isKilling = false;
  #signalledAt: number | undefined;
  #emptyScanCount = 0;

  constructor(options: ProcessMonitorOptions) {
    const { marker, leader, isLeaderVerified: leads, isChild = false } = options;
    this.#options = options;
    this.#tree = {
      marker,
      limitMarker: getLimitMarker(marker),
      leader,
      isLeaderUnreaped: isChild,
      members: new Map(),
    };
    this.done = new Promise((resolve) => (this.#resolveDone = resolve));
    if (hasProcfs) registerTree(this.#tree, leads);
  }

  /** The processes that were alive at the last scan. */
  get pids(): number[] {
    return [...this.#tree.members.keys()];
  }

  get signalledCount(): number {
    return this.#signalledPids.size;
  }

  /** Polls immediately, and then every `SLOW_POLL_MS` while descendants remain. */
  onLeaderExit(): void {
    this.#tree.isLeaderUnreaped = false;
    this.#pollNow();
  }

  kill(): void {
    this.#isKilling = true;
    this.#pollNow();
  }

  #pollNow(): void {
    if (this.#resolveDone) this.#pollAt(0);
  }

  #pollAt(time: number): void {
    ProcessMonitor.#dueTimes.set(this, time);
    ProcessMonitor.#scheduleScan(time);
  }

  static #scheduleScan(time: number): void {
    if (time >= ProcessMonitor.#nextScanAt) return;
    ProcessMonitor.#nextScanAt = time;
    clearTimeout(ProcessMonitor.#timer);
    if (time === 0) setImmediate(ProcessMonitor.#runScan);
    // Defers the scan to an immediate, so that exited children are reaped first: zombies cost more to scan.
    else
      ProcessMonitor.#timer = setTimeout(
        () => ProcessMonitor.#scheduleScan(0),
        Math.max(0, Math.ceil(time - performance.now())),
      );
  }

  static #runScan(): void {
    const now = performance.now();
    const monitors = [...ProcessMonitor.#dueTimes].filter(([, time]) => time <= now).map(([sweep]) => sweep);
    ProcessMonitor.#nextScanAt = Infinity;
    try {
      const isComplete = hasProcfs ? scanProcesses(monitors.map((monitor) => monitor.#tree)) : true;
      for (const monitor of monitors) monitor.#sendSignals(now);
      // Signalling many processes is slow, as their exits use the CPU. The grace period starts afterwards.
      const signalledAt = performance.now();
      for (const monitor of monitors) monitor.#scheduleNextPoll(isComplete, signalledAt);
    } catch {
      // /proc is unreadable while descriptors are exhausted, so the scan is retried.
      for (const monitor of monitors)
        if (monitor.#resolveDone) ProcessMonitor.#dueTimes.set(monitor, now + SLOW_POLL_MS);
    }
    for (const time of ProcessMonitor.#dueTimes.values()) ProcessMonitor.#scheduleScan(time);
  }

  #sendSignals(now: number): void {
    if (!hasProcfs) this.#probeGroup();
    if (!this.#isKilling) return;
    if (now < (this.#signalledAt ?? now) + KILL_GRACE_MS) this.#sendSigterm();
    else this.#sendSigkill();
  }

  #scheduleNextPoll(isComplete: boolean, now: number): void {
    if (this.#tree.members.size === 0) {
      if (isComplete || ++this.#emptyScanCount >= MAX_EMPTY_SCANS) this.#stop();
      else this.#pollAt(now + FAST_POLL_MS);
      return;
    }
    this.#emptyScanCount = 0;
    if (!this.#isKilling) return this.#pollAt(now - (now % SLOW_POLL_MS) + SLOW_POLL_MS);

    // Most processes exit immediately, so the poll interval starts short after each signal and then grows.
    const forceAt = (this.#signalledAt ??= now) + KILL_GRACE_MS;
    const elapsedMs = now - (now < forceAt ? this.#signalledAt : forceAt);
    const next = now + Math.min(FAST_POLL_MS + elapsedMs / 4, SLOW_POLL_MS);
    this.#pollAt(now < forceAt ? Math.min(next, forceAt) : next);
  }

  #sendSigterm(): void {
    const { members, leader } = this.#tree;
    const { isSandboxed: sandboxed } = this.#options;
    const isFirstSignal = this.#signalledAt === undefined;
    const targets = new Set<number>();
    for (const { pid, parent, group } of members.values()) {
      if (this.#signalledPids.has(pid) || (sandboxed && pid === leader)) continue;
      // A process forked after its parent's SIGTERM is clean-up work, and runs until the grace period ends.
      if (!isFirstSignal && members.has(parent)) continue;
      this.#signalledPids.add(pid);
      // One signal covers the command's process group, which usually contains the whole tree.
      targets.add(isFirstSignal && !sandboxed && group === leader && group !== OWN_GROUP ? -group : pid);
    }
    // A stopped process handles SIGTERM only after SIGCONT.
    for (const target of targets) if (sendSignal(target, 'SIGTERM')) sendSignal(target, 'SIGCONT');
  }

  #sendSigkill(): void {
    const { members, leader } = this.#tree;
    // A group signal cannot race with a fork. Only groups created inside the tree are signalled.
    for (const group of new Set(members.values().map(({ group }) => group)))
      if (group !== OWN_GROUP && (group === leader || members.has(group))) sendSignal(-group, 'SIGKILL');
    for (const pid of members.keys()) {
      this.#signalledPids.add(pid);
      if (hasProcfs) sendSignal(pid, 'SIGKILL');
    }
  }

  /** Without /proc only the process group can be tracked. The leader's entry represents it. */
  #probeGroup(): void {
    const { members, leader: pid } = this.#tree;
    members.clear();
    if (!pid || !this.#options.isLeaderVerified || !sendSignal(-pid, 0)) return;
    const stat: ProcessStat = {
      pid,
      parent: 0,
      group: pid,
      session: pid,
      startTicks: 0,
      isDead: false,
      hasNoEnvironment: false,
    };
    members.set(pid, stat);
  }

  #stop(): void {
    ProcessMonitor.#dueTimes.delete(this);
    unregisterTree(this.#tree);
    this.#resolveDone?.();
    this.#resolveDone = undefined;
  }
}

/** Returns false if `target` does not exist, or belongs to another user. */
function sendSignal(target: number, name: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(target, name);
  } catch {
    return false;
  }
}
