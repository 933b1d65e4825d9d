import { findKeyEnv, VENDOR_NAMES, VENDORS } from '../models/catalog.ts';
import { type AppConfig, mergeApp, NO_APP } from './app-config.ts';
import { exampleAgents, examplePlaybooks } from './example.ts';
import { AgentConfig, type Config } from './schema.ts';

export const createEchoAgent = () => AgentConfig.parse({ model: 'playbook/echo' });

/** Adds agents to a config that has none. Null if it has providers for which no default model is known. */
export function withDefaultAgents(config: Config, exampleApp: AppConfig = NO_APP): Config | null {
  const echo = createEchoAgent();
  const configured = Object.keys(config.providers);
  // A key that happens to be set must not send work to a vendor when the user has set up another provider.
  const vendor = VENDOR_NAMES.find(
    (name) => findKeyEnv(name) && (configured.length === 0 || config.providers[name]?.kind === name),
  );
  if (vendor) {
    const main = AgentConfig.parse({ model: `${vendor}/${VENDORS[vendor].model}` });
    return mergeApp({ ...config, agents: { main, echo } }, exampleApp);
  }
  if (configured.length > 0) return null;
  const playbooks = { ...config.playbooks, ...examplePlaybooks };
  return mergeApp({ ...config, agents: { ...exampleAgents, echo }, playbooks }, exampleApp);
}
