import type { ConfigSection } from '../config/section.ts';
import type { Settings } from '../config/settings.ts';
import type { WorkKinds } from '../tree/work-kinds.ts';
import type { ExecutorProvider, Tool } from '../work/types.ts';
import type { OperationContext, StatusProblem, StatusReport } from './context.ts';

/** Optional hooks of the object that an extension's `start` returns. */
export interface ServiceHooks {
  /** Called once unfinished work is back in the tree. */
  resume?(): void | Promise<void>;
  /** Called after `context.settings` was replaced. */
  reconfigure?(): void | Promise<void>;
  /** Called after every work item was told to suspend. The store is still open. */
  stop?(): void | Promise<void>;
}

type Requirements = Record<string, Extension>;
type Services<Required extends Requirements> = {
  [Name in keyof Required]: Awaited<ReturnType<Required[Name]['start']>>;
};

/** A feature that the core does not import. `Service` is its state in one runtime. */
export interface Extension<Service extends object = object, Required extends Requirements = Requirements> {
  readonly name: string;
  /** The extensions whose services `start` receives. They must be installed before this one. */
  readonly requires?: Required;
  /** An append-only list of SQL scripts. Each runs once per data directory, before `start`. */
  readonly migrations?: readonly string[];
  /** Its keys in the config file. */
  readonly config?: ConfigSection;
  /** The config is validated against the tools' names before `start`, so the service is passed lazily. */
  tools?(getService: () => Service): readonly Tool[];
  /** Restore functions, by the `variant` of a work record. */
  workKinds?(service: Service): WorkKinds;
  /** Executor providers, by agent mode. */
  executors?(service: Service): Record<string, ExecutorProvider>;
  /** Its stored data that names something which `settings` lacks. `settings` may not be saved yet. */
  findBrokenReferences?(service: Service, settings: Settings): Iterable<StatusProblem>;
  /** Its part of `GET /api/status`. */
  status?(service: Service, settings: Settings): StatusReport | Promise<StatusReport>;
  /** Creates the service, before unfinished work is restored. It may implement `ServiceHooks`. */
  start(context: OperationContext, required: Services<Required>): Service | Promise<Service>;
}

export const defineExtension = <Service extends object, Required extends Requirements = Record<never, never>>(
  extension: Extension<Service, Required>,
): Extension<Service, Required> => extension;
