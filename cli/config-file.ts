import { loadSettings, type Settings } from '../runtime/config/settings.ts';
import { CONFIG_SECTIONS, listToolNames } from '../runtime/installed-extensions.ts';
import { loadApp } from '../runtime/load-app.ts';
import { createWorkflowTools } from '../runtime/operations/tools/workflows.ts';

/** Loads and validates `file` and its app as the daemon would, without opening `dataDir`. */
export async function loadConfigFile(
  dataDir: string,
  file: string | undefined,
  appFile?: string,
): Promise<Settings> {
  const app = await loadApp(appFile, { file, dataDir });
  const appTools = [...createWorkflowTools(app.workflows), ...(app.tools ?? [])];
  const toolNames = [...listToolNames(), ...appTools.map(({ name }) => name)];
  return loadSettings({ file, dataDir, app, toolNames, sections: CONFIG_SECTIONS });
}
