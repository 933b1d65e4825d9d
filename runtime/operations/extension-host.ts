import type { Settings } from '../config/settings.ts';
import type { Tool } from '../work/types.ts';
import type { OperationContext, StatusProblem, StatusReport } from './context.ts';
import type { Extension, ServiceHooks } from './extension.ts';

/** Starts the installed extensions in order, holds their services, and stops them in reverse order. */
export class ExtensionHost {
  readonly #services = new Map<Extension, ServiceHooks>();

  constructor(readonly installed: readonly Extension[]) {}

  getService<Service extends object>(extension: Extension<Service>): Service {
    const service = this.#services.get(extension);
    if (!service) throw new Error(`Extension "${extension.name}" is not installed, or has not started yet.`);
    return service as Service;
  }

  listTools(): Tool[] {
    return this.installed.flatMap((extension) => extension.tools?.(() => this.getService(extension)) ?? []);
  }

  async start(context: OperationContext): Promise<void> {
    for (const extension of this.installed) {
      const { name, requires = {}, migrations = [] } = extension;
      context.store.migrate(name, migrations);
      const required = Object.entries(requires).map(([key, other]) => [key, this.getService(other)] as const);
      const service = await extension.start(context, Object.fromEntries(required));
      this.#services.set(extension, service);
      context.workKinds.register(extension.workKinds?.(service) ?? {});
      for (const [mode, provider] of Object.entries(extension.executors?.(service) ?? {}))
        context.executors.getOrInsert(mode, provider);
    }
  }

  async runHook(hook: 'resume' | 'reconfigure'): Promise<void> {
    for (const service of this.#services.values()) await service[hook]?.();
  }

  async getStatusReports(settings: Settings): Promise<StatusReport[]> {
    return Array.fromAsync(
      this.#services,
      async ([extension, service]) => (await extension.status?.(service, settings)) ?? {},
    );
  }

  findBrokenReferences(settings: Settings): StatusProblem[] {
    return [...this.#services].flatMap(([extension, service]) => [
      ...(extension.findBrokenReferences?.(service, settings) ?? []),
    ]);
  }

  /** A service waits only for those that require it, so one that hangs or fails does not keep the others running. */
  async stop({ logger }: OperationContext): Promise<void> {
    const dependents = new Map<Extension, Promise<void>[]>();
    const stops = [...this.#services].reverse().map(([extension, service]) => {
      const stopped = Promise.all(dependents.get(extension) ?? [])
        .then(() => service.stop?.())
        .catch((err: unknown) =>
          logger.error({ err, extension: extension.name }, 'an extension failed to stop'),
        );
      for (const required of Object.values(extension.requires ?? {}))
        dependents.getOrInsert(required, []).push(stopped);
      return stopped;
    });
    await Promise.all(stops);
  }
}
