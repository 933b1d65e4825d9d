import { once } from 'node:events';
import { join, resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { type Daemon, startDaemon } from '../http/daemon.ts';
import { getTokenPath } from '../http/discovery.ts';
import { listImportedAppSources } from '../runtime/app-module.ts';
import { ConfigError } from '../runtime/config/config-error.ts';
import { EXAMPLE_APP_FILE, findExampleApp } from '../runtime/config/example.ts';
import { getErrorMessage } from '../runtime/lib/refusal.ts';
import { handleStopSignals, createProcessLogger } from './process-lifecycle.ts';
import { restartProcess, waitForChange } from './restart-on-change.ts';
import { printNotice } from './terminal.ts';

export interface ServeCommandOptions {
  host: string;
  port: number;
  dataDir: string;
  config?: string;
  app?: string;
  watch?: boolean;
  paused?: boolean;
  nats?: string;
}

const V8_FLAGS = [
  // After a burst, V8 allocates requests in the old generation, where a dead one retains its whole job.
  '--no-allocation-site-pretenuring',
  // The memory reducer also discards compiled code. By default, it runs after eight idle seconds.
  '--memory-reducer-delay-ms=120000',
];

const quoteForShell = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;

function formatBanner(daemon: Daemon, paused: boolean | undefined): string {
  const { url, runtime, recovered } = daemon;
  const { settings, dataDir, configFile } = runtime;
  // In a clone there is no `troupe` on the PATH.
  const command = process.env.npm_lifecycle_event === 'start' ? 'node dist/cli/main.js' : 'troupe';
  const appName = settings.app.file === EXAMPLE_APP_FILE ? 'the example workflows' : settings.app.file;
  const lines = [
    `Troupe is listening on ${url}`,
    `Data: ${dataDir}`,
    ...(appName ? [`App: ${appName}`] : []),
    `Workspace: ${settings.workspace}`,
    settings.example
      ? `No language model is in use: the default agent is a scripted example.\nTo use one, set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, or name a provider in ${configFile}.`
      : `Default agent: ${settings.defaultAgent} (${settings.agents.get(settings.defaultAgent)?.model})`,
  ];
  if (recovered > 0) {
    lines.push(
      `Brought back ${recovered} unfinished item(s)${paused ? `, parked. "${command} tasks resume --all" releases them` : ''}.`,
    );
  }
  return `${lines.join('\n')}

Sign in to the console (the link works once; "${command} console" prints another):
  ${daemon.createSignInLink()}

Start a job${settings.example ? ' (the example answers after half a minute; watch it in the console)' : ''}:
  curl ${quoteForShell(`${url}/webhook`)} -H "Authorization: Bearer $(cat ${quoteForShell(getTokenPath(dataDir))})" -H 'Content-Type: application/json' -d '{"message": "Hello"}'
`;
}

export async function runDaemon({ config, watch, ...options }: ServeCommandOptions): Promise<void> {
  for (const flag of V8_FLAGS) setFlagsFromString(flag);
  const token = process.env.TROUPE_TOKEN;
  const logger = createProcessLogger();
  // Recovered work starts its effects before `startDaemon` resolves.
  const { drain, force } = handleStopSignals(logger);
  const [drainRequested, forceRequested] = [once(drain, 'abort'), once(force, 'abort')];
  const configFile = resolve(config ?? join(options.dataDir, 'troupe.toml'));
  const app = options.app ?? (config === undefined ? findExampleApp(configFile) : undefined);
  const waitForEdit = async () => {
    const file = await waitForChange([configFile, ...listImportedAppSources()], drain);
    if (file) console.log(`${file} has changed. Restarting.`);
  };
  let args = process.argv.slice(1);

  const daemon = await Promise.race([
    startDaemon({ ...options, app, configFile: config, token, logger }),
    forceRequested.then(() => undefined),
  ]).catch(async (error: unknown) => {
    printNotice(`troupe: ${getErrorMessage(error)}`);
    if (watch && error instanceof ConfigError) {
      printNotice('Waiting for a change.');
      await waitForEdit();
      if (!drain.aborted) restartProcess(args);
    }
    return undefined;
  });
  // An app may have opened handles that would keep the process alive.
  if (!daemon) process.exit(1);
  console.log(formatBanner(daemon, options.paused));
  await (watch ? waitForEdit() : drainRequested);
  await Promise.race([daemon.close(), forceRequested.then(() => daemon.close({ force: true }))]);
  if (drain.aborted) process.exit(0);
  args = args.filter((arg) => arg !== '--paused');
  restartProcess(options.port === 0 ? [...args, '--port', new URL(daemon.url).port] : args);
}
