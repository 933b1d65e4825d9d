import { acpExtension } from './extensions/acp/index.ts';
import { analyticsExtension } from './extensions/analytics/index.ts';
import { channelsExtension } from './extensions/channels/index.ts';
import { checkpointsExtension } from './extensions/checkpoints/index.ts';
import { configEditorExtension } from './extensions/config-editor/index.ts';
import { evolutionExtension } from './extensions/evolution/index.ts';
import { mcpExtension } from './extensions/mcp/index.ts';
import { memoryExtension } from './extensions/memory/index.ts';
import { nodesExtension } from './extensions/nodes/index.ts';
import { plansExtension } from './extensions/plans/index.ts';
import { schedulesExtension } from './extensions/schedules/index.ts';
import { tokensExtension } from './extensions/tokens/index.ts';
import { tracingExtension } from './extensions/tracing/index.ts';
import type { Extension } from './operations/extension.ts';
import { createBuiltinTools } from './operations/tools/builtin.ts';

/** In start order: each extension comes after those that it requires. */
export const INSTALLED_EXTENSIONS: readonly Extension[] = [
  mcpExtension,
  nodesExtension,
  channelsExtension,
  tokensExtension,
  schedulesExtension,
  plansExtension,
  memoryExtension,
  checkpointsExtension,
  analyticsExtension,
  configEditorExtension,
  evolutionExtension,
  tracingExtension,
  acpExtension,
];

export const CONFIG_SECTIONS = INSTALLED_EXTENSIONS.flatMap(({ config }) => config ?? []);

/** For validating a config without a runtime. */
export function listToolNames(): string[] {
  const throwNotStarted = (): never => {
    throw new Error('A tool cannot run without a runtime.');
  };
  const extensionTools = INSTALLED_EXTENSIONS.flatMap(
    (extension) => extension.tools?.(throwNotStarted) ?? [],
  );
  return [...createBuiltinTools(throwNotStarted), ...extensionTools].map(({ name }) => name);
}
