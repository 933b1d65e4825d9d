import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { getDefaultDataDir } from '../../http/discovery.ts';
import { checkSandbox } from '../doctor/programs.ts';
import { printReply } from '../terminal.ts';
import { detectModel } from './detect-model.ts';
import { renderApp, renderConfig } from './templates.ts';

export interface InitOptions {
  dataDir: string;
  config?: string;
  baseUrl?: string;
  app?: string | true;
  json?: boolean;
}

async function createFile(path: string, text: string): Promise<void> {
  // The directory can be a new data directory, which holds the operator's token.
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await writeFile(path, text, { flag: 'wx' });
}

export async function runInit(options: InitOptions): Promise<void> {
  const { dataDir } = options;
  const configFile = resolve(options.config ?? join(dataDir, 'troupe.toml'));
  const appFile = options.app && resolve(options.app === true ? 'troupe.app.ts' : options.app);
  const existingFile = [configFile, appFile].find((file) => file && existsSync(file));
  if (existingFile) throw new Error(`${existingFile} already exists. Edit it, or move it away first.`);

  const [model, sandbox] = await Promise.all([detectModel(options.baseUrl), checkSandbox([])]);
  const hasSandbox = sandbox.status === 'ok';
  if (appFile) await createFile(appFile, renderApp(model));
  await createFile(configFile, renderConfig(model, hasSandbox, appFile));

  const dataDirFlag = dataDir === getDefaultDataDir() ? '' : ` --data-dir ${JSON.stringify(dataDir)}`;
  const configFlag = options.config ? ` --config ${JSON.stringify(configFile)}` : '';
  const reply = { config: configFile, app: appFile ?? null, model: model?.ref ?? null, sandbox: hasSandbox };
  printReply(options, reply, () =>
    [
      `Model: ${model ? `${model.ref}, from ${model.source}` : 'no API key or local server was found. Set one in the config.'}`,
      `Sandbox: ${hasSandbox ? 'works, so commands run in it without approval' : `does not work, so commands ask for approval. ${sandbox.fix}`}`,
      `Wrote ${[configFile, appFile].filter(Boolean).join(' and ')}`,
      '',
      'Next:',
      `  troupe serve${dataDirFlag}${configFlag}`,
      `  troupe run${dataDirFlag} -C . "Explain this repository"`,
    ].join('\n'),
  );
}
