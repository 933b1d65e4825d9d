import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ApiError } from '../../http/client.ts';
import { getDefaultDataDir } from '../../http/discovery.ts';
import { ConfigError } from '../../runtime/config/config-error.ts';
import type { Settings } from '../../runtime/config/settings.ts';
import { getErrorMessage } from '../../runtime/lib/refusal.ts';
import { findUnsetSecrets, type DaemonStatus } from '../../runtime/operations/queries/status.ts';
import { loadConfigFile } from '../config-file.ts';
import { connect, findDaemon, UnreachableError } from '../connection.ts';
import type { ClientOptions } from '../options.ts';
import { indent, printReply } from '../terminal.ts';
import { type DoctorFinding, createFindingBuilders } from './finding.ts';
import { checkDatabase, checkDisk, checkDirectory, checkPermissions } from './data-directory.ts';
import { checkGit, checkNode, checkSandbox } from './programs.ts';

export interface DoctorOptions extends ClientOptions {
  config?: string;
  app?: string;
}

const STATUS_TIMEOUT_MS = 10_000;

async function checkDaemon(
  options: DoctorOptions,
  hasExplicitUrl: boolean,
): Promise<[DoctorFinding[], DaemonStatus?]> {
  const { ok, warn, fail } = createFindingBuilders('daemon');
  let url: string;
  try {
    ({ url } = findDaemon(options));
  } catch (error) {
    if (hasExplicitUrl || options.token || !(error instanceof UnreachableError))
      return [[fail(getErrorMessage(error), 'Check --url and --token.')]];
    return [[warn('None is running on this data directory.', 'troupe serve')]];
  }
  try {
    const status = await connect(options).call('GET /api/status', {
      signal: AbortSignal.timeout(STATUS_TIMEOUT_MS),
    });
    const summary = ok(`Troupe ${status.version} at ${url}, with ${status.work.live} live item(s)`);
    return [[summary, ...status.problems.map(({ problem, fix }) => fail(problem, fix))], status];
  } catch (error) {
    const finding =
      error instanceof ApiError
        ? fail(error.message, 'Check --url, and give an operator or viewer token in --token or TROUPE_TOKEN.')
        : fail(`${url} does not answer.`, 'Check the address, and that "troupe serve" is running there.');
    return [[finding]];
  }
}

async function checkConfig(
  dataDir: string,
  file: string | undefined,
  appFile: string | undefined,
): Promise<[DoctorFinding[], Settings?]> {
  const { ok, fail } = createFindingBuilders('config');
  try {
    const settings = await loadConfigFile(dataDir, file, appFile);
    const path = resolve(file ?? join(dataDir, 'troupe.toml'));
    const summary = ok(
      `${existsSync(path) ? path : 'no file'}; agents: ${[...settings.agents.keys()].join(', ')}`,
    );
    return [[summary], settings];
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return [[fail(error.message, 'Correct the file, or name another with --config.')]];
  }
}

/** Only for a stopped daemon. A running one has its own environment, which its status covers. */
function checkKeys(settings: Settings): DoctorFinding[] {
  const { ok, warn, fail } = createFindingBuilders('keys');
  const unset = findUnsetSecrets(settings).map(({ problem, fix }) => fail(problem, fix));
  if (unset.length > 0) return unset;
  if (!settings.example) return [ok('every variable that the config relies on is set in this shell')];
  const fix = 'Set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, or name a provider in the config.';
  return [warn('No language model is set up, so only the scripted example runs.', fix)];
}

async function checkMachine(
  options: DoctorOptions,
  status: DaemonStatus | undefined,
): Promise<DoctorFinding[]> {
  const dataDir = resolve(options.dataDir ?? getDefaultDataDir());
  const activeConfigFile = status && existsSync(status.config_file) ? status.config_file : undefined;
  const [config, settings] = await checkConfig(
    dataDir,
    options.config ?? activeConfigFile,
    options.app ?? status?.app_file ?? undefined,
  );
  const sandboxed = [...(settings?.agents ?? [])].filter(
    ([, agent]) => agent.sandbox && agent.mode !== 'remote',
  );
  const directoryFinding = checkDirectory('data folder', dataDir);
  return [
    ...config,
    ...(settings && !status ? checkKeys(settings) : []),
    directoryFinding,
    ...(directoryFinding.status === 'ok'
      ? [checkPermissions(dataDir), checkDisk(dataDir), checkDatabase(dataDir)]
      : []),
    ...(settings ? [checkDirectory('workspace', settings.workspace)] : []),
    await checkSandbox(sandboxed.map(([name]) => name)),
    checkGit(),
  ];
}

function renderFinding({ check, status, detail, fix }: DoctorFinding): string {
  const heading = `${status.padEnd(6)}${check.padEnd(13)}`;
  return heading + indent(fix ? `${detail}\nFix: ${fix}` : detail, ' '.repeat(heading.length)).trimStart();
}

export async function runDoctor(options: DoctorOptions): Promise<void> {
  const hasExplicitUrl = options.url !== undefined || (!options.dataDir && Boolean(process.env.TROUPE_URL));
  const [daemon, status] = await checkDaemon(options, hasExplicitUrl);
  // A daemon given by URL may be on another machine, so local files are not checked.
  const isLocal = !hasExplicitUrl || options.dataDir !== undefined || options.config !== undefined;
  const findings = [checkNode(), ...daemon, ...(isLocal ? await checkMachine(options, status) : [])];
  const failureCount = findings.filter((finding) => finding.status === 'fail').length;
  printReply(options, { ok: failureCount === 0, findings }, () => findings.map(renderFinding).join('\n'));
  if (failureCount > 0) throw new Error(`${failureCount} check(s) failed.`);
}
