import { isDeepStrictEqual } from 'node:util';
import { getErrorMessage } from '../../lib/refusal.ts';
import { defineExtension, type ServiceHooks } from '../../operations/extension.ts';
import type { WorkContext } from '../../work/types.ts';
import { type TracingConfig, tracingSection } from './config.ts';
import type { WorkSpanExporter } from './exporter.ts';

/** Exports a span for each work item that ends, if `[tracing]` is configured. */
class Tracing implements ServiceHooks {
  #config: TracingConfig | undefined;
  #exporter: WorkSpanExporter | undefined;

  constructor(private readonly runtime: WorkContext) {}

  async reconfigure(): Promise<void> {
    const { runtime } = this;
    const readConfig = () => tracingSection.read(runtime.settings.config).tracing;
    if (isDeepStrictEqual(readConfig(), this.#config)) return;
    const { WorkSpanExporter } = await import('./exporter.ts');
    void runtime.trackCleanup(this.stop());
    this.#config = readConfig();
    try {
      this.#exporter = this.#config && new WorkSpanExporter(this.#config, runtime.logger);
      if (this.#exporter) runtime.tree.endListeners.add(this.#exporter.exportSpan);
    } catch (error) {
      runtime.logger.error({ reason: getErrorMessage(error) }, 'tracing is off');
    }
  }

  async stop(): Promise<void> {
    const exporter = this.#exporter;
    if (!exporter) return;
    this.#exporter = undefined;
    this.runtime.tree.endListeners.delete(exporter.exportSpan);
    await exporter.close();
  }
}

export const tracingExtension = defineExtension({
  name: 'tracing',
  config: tracingSection,
  async start(context) {
    const tracing = new Tracing(context);
    await tracing.reconfigure();
    return tracing;
  },
});
