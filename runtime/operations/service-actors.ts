import type { AnyActor } from 'xstate';

/** The live statecharts that are not work items, such as connections, by a name like `mcp/github`. */
export class ServiceActors extends Map<string, AnyActor> {
  /** Called after an actor was added or deleted. */
  readonly changeListeners = new Set<(name: string) => void>();

  override set(name: string, actor: AnyActor): this {
    super.set(name, actor);
    for (const listener of this.changeListeners) listener(name);
    return this;
  }

  override delete(name: string): boolean {
    if (!super.delete(name)) return false;
    for (const listener of this.changeListeners) listener(name);
    return true;
  }
}
