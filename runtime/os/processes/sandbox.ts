import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, statSync } from 'node:fs';
import { dirname, isAbsolute } from 'node:path';
import { openRealPath } from '../files/workspace.ts';
import { findProgram, splitSearchPath } from './lookup.ts';
import type { Sandbox } from './types.ts';
import { getUserGitSettings } from './sandbox/git.ts';
import { addReadOnlyFile, isReplaceable, isWithin, type MountPlan, planMounts } from './sandbox/mounts.ts';

const ISOLATION = [
  ['--die-with-parent', '--unshare-pid', '--unshare-ipc'],
  // Under a daemon that runs as root, capabilities would let a command undo the mounts.
  ['--cap-drop', 'ALL'],
  ['--setenv', 'TMPDIR', '/tmp'],
].flat();

/** Mounted even if `/` is granted. The sockets in /run, such as Docker's, start processes outside the sandbox. */
const PRIVATE_MOUNTS = [
  { path: '/dev', options: ['--dev'] },
  { path: '/proc', options: ['--proc'] },
  { path: '/tmp', options: ['--tmpfs'] },
  { path: '/run', options: ['--tmpfs'] },
];

/** Descriptor 3 reports that the sandbox has started. Higher descriptors are mount sources. */
const FIRST_SOURCE_FD = 4;

/** Runs inside the sandbox. `$1` is a git config for a private home directory, or empty. */
const ENTRY_SCRIPT = '[ -z "$1" ] || printf %s "$1" >~/.gitconfig; shift; echo >&3 && exec "$@" 3>&-';

interface SandboxOptions {
  sandbox: Sandbox;
  cwd: string;
  env: NodeJS.ProcessEnv;
  stdin: 'ignore' | 'pipe';
  /** The path of a program that must be readable, wherever it is installed. */
  program?: string | undefined;
}

/** The bubblewrap option, such as `--bind`, with the source for a mount of `path`. */
type Binder = (option: string, path: string) => string[];

/** The `bwrap` arguments that run `argv` in the sandbox. It writes to descriptor 3 once it has started. */
export function buildSandboxArguments(sandbox: Sandbox, cwd: string, argv: readonly string[]): string[] {
  const plan = planMounts(sandbox, cwd, splitSearchPath(process.env));
  return createArguments(plan, (option, path) => [option, path], '', argv);
}

/** Spawns `argv` under bubblewrap. Await `waitForSandboxStart` to confirm that it runs. */
export function spawnInSandbox(argv: readonly string[], options: SandboxOptions): ChildProcess {
  const { sandbox, cwd, env, stdin, program } = options;
  const searchPath = splitSearchPath(env).filter(isAbsolute);
  const plan = planMounts(sandbox, cwd, program ? [...searchPath, program] : searchPath);
  const { readOnly, writable, symlinks, privateHome } = plan;

  // These two run outside the sandbox, so they must not come from a directory that a command can write.
  const trustedPath = searchPath.filter((path) => !isReplaceable(writable, path));
  const [bwrap, git] = ['bwrap', 'git'].map((name) => findProgram(name, trustedPath, '/'));
  if (!bwrap) throw new Error('bwrap is not on the PATH');
  const hasGitConfig = [...readOnly, ...writable, ...symlinks.keys()].includes(`${privateHome}/.gitconfig`);
  const gitSettings = git && privateHome ? getUserGitSettings(git, privateHome) : undefined;
  const gitConfig = gitSettings && !hasGitConfig ? gitSettings.config : '';
  if (gitSettings) addReadOnlyFile(plan, gitSettings.ignoreFile, sandbox.hidden);

  const sources: number[] = [];
  // A concurrent command could replace a path below a writable one with a symlink before bubblewrap resolves it.
  const bind: Binder = (option, path) => {
    if (!isWithin(writable, dirname(path)) || !isFileOrDirectory(path)) return [option, path];
    return [`${option}-fd`, String(FIRST_SOURCE_FD + sources.push(openRealPath(path)) - 1)];
  };
  try {
    const args = createArguments(plan, bind, gitConfig, argv);
    return spawn(bwrap, args, {
      cwd: '/',
      env,
      detached: true,
      stdio: [stdin, 'pipe', 'pipe', 'pipe', ...sources],
    });
  } finally {
    for (const fd of sources) closeSync(fd);
  }
}

function createArguments(
  plan: MountPlan,
  bind: Binder,
  gitConfig: string,
  argv: readonly string[],
): string[] {
  return [
    ...ISOLATION,
    ...(plan.network ? [] : ['--unshare-net']),
    ...createMountArguments(plan, bind),
    ...['--chdir', plan.workspace],
    ...['/bin/sh', '-c', ENTRY_SCRIPT, 'sh', gitConfig, ...argv],
  ];
}

function createMountArguments(plan: MountPlan, bind: Binder): string[] {
  const { readOnly, writable, locked, pinned, hidden, symlinks, privateHome } = plan;
  const hiddenDirectories = hidden.filter((path) => statSync(path, { throwIfNoEntry: false })?.isDirectory());
  const mounts = [
    ...PRIVATE_MOUNTS,
    ...(privateHome ? [{ path: privateHome, options: ['--tmpfs'] }] : []),
    ...[...readOnly, ...locked].map((path) => ({ path, options: bind('--ro-bind', path) })),
    ...[...writable, ...pinned].map((path) => ({ path, options: bind('--bind', path) })),
    ...[...symlinks].map(([path, target]) => ({ path, options: ['--symlink', target] })),
    ...hidden.map((path) => ({
      path,
      options: hiddenDirectories.includes(path) ? ['--tmpfs'] : ['--ro-bind', '/dev/null'],
    })),
  ];
  // A later mount shadows an earlier one, so the most specific rule for a path wins.
  mounts.sort((a, b) => a.path.length - b.path.length);
  return [
    ...mounts.flatMap(({ path, options }) => [...options, path]),
    ...[...hiddenDirectories, ...(writable.includes('/') ? [] : ['/'])].flatMap((path) => [
      '--remount-ro',
      path,
    ]),
  ];
}

function isFileOrDirectory(path: string): boolean {
  const stats = statSync(path);
  return stats.isFile() || stats.isDirectory();
}

/** Resolves to false if bubblewrap ends before it has started the command. */
export function waitForSandboxStart(child: ChildProcess): Promise<boolean> {
  const readyPipe = child.stdio[3];
  return new Promise<boolean>((resolve) => {
    readyPipe?.once('data', () => resolve(true));
    readyPipe?.once('error', () => resolve(false));
    readyPipe?.once('close', () => resolve(false));
  }).finally(() => readyPipe?.destroy());
}
