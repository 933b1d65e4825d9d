import type { z } from 'zod';
import type { ConfigIssue } from './validation.ts';
import type { Config } from './schema.ts';

/** The top-level keys that an extension adds to the config file. */
export interface ConfigSection<Shape extends z.ZodRawShape = z.ZodRawShape> {
  readonly shape: Shape;
  /** Checks that span keys. It runs once the whole file has matched the schema. */
  validate?(config: Config & z.output<z.ZodObject<Shape>>): Iterable<ConfigIssue>;
  /** `validate` refers to agents, so it is skipped on a node and in a config without agents. */
  readonly requiresAgents?: boolean;
  /** Its tables are read once, so a change takes effect only after a restart. */
  readonly requiresRestart?: boolean;
  /** The namespaces whose tools are known only at run time. Any `NAMESPACE__*` is a valid tool name. */
  listToolNamespaces?(config: Config & z.output<z.ZodObject<Shape>>): string[];
  /** This section's keys of a parsed config. */
  read(config: Config): z.output<z.ZodObject<Shape>>;
}

export const defineConfigSection = <Shape extends z.ZodRawShape>(
  section: Omit<ConfigSection<Shape>, 'read'>,
): ConfigSection<Shape> => ({
  ...section,
  read: (config) => config as Config & z.output<z.ZodObject<Shape>>,
});
