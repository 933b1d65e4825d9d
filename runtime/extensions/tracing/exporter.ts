import { ROOT_CONTEXT, SpanStatusCode, trace, TraceFlags, type Tracer } from '@opentelemetry/api';
import { parseKeyPairsIntoRecord } from '@opentelemetry/core';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, type SpanExporter, TracerProvider } from '@opentelemetry/sdk-trace';
import type { Outcome } from '../../../machines/types.ts';
import { readSecret } from '../../config/secrets.ts';
import type { Logger } from '../../lib/logger.ts';
import { PACKAGE_INFO } from '../../lib/package-info.ts';
import type { Work } from '../../tree/work.ts';
import { waitWithTimeout } from '../../lib/async.ts';
import type { TracingConfig } from './config.ts';
import { describeSpan, deriveSpanIds } from './span.ts';

const MAX_BATCH_SPANS = 512;
/** Enough for a kill of the largest batch. Spans beyond it are dropped. */
const MAX_QUEUED_SPANS = 32 * MAX_BATCH_SPANS;
const EXPORT_DELAY_MS = 1000;
/** The longest that a collector can delay a shutdown. */
const FLUSH_TIMEOUT_MS = 2000;

function createOtlpExporter({ url, headers_env }: TracingConfig, logger: Logger): SpanExporter {
  const address = new URL(url);
  if (address.pathname === '/') address.pathname = '/v1/traces';
  const headers = headers_env === undefined ? {} : parseKeyPairsIntoRecord(readSecret(headers_env));
  if (headers_env !== undefined && Object.keys(headers).length === 0)
    throw new Error(`${headers_env} must contain headers as name=value,name=value.`);
  // A shutdown exports the whole queue at once, in addition to the batch in flight.
  const otlp = new OTLPTraceExporter({
    url: address.href,
    headers,
    concurrencyLimit: MAX_QUEUED_SPANS / MAX_BATCH_SPANS + 1,
  });

  let isFailing = false;
  return {
    export: (spans, done) =>
      otlp.export(spans, (result) => {
        const { error } = result;
        if (error && !isFailing)
          logger.error({ reason: error.message }, 'span export failed; dropping spans');
        if (!error && isFailing) logger.info({}, 'span export recovered');
        isFailing = error !== undefined;
        done(result);
      }),
    shutdown: () => otlp.shutdown(),
  };
}

/** Exports spans to one collector. It registers nothing globally, so a host's own SDK is unaffected. */
export class WorkSpanExporter {
  readonly #provider: TracerProvider;
  readonly #tracer: Tracer;
  /** The SDK takes a span's ids only from a generator. */
  #nextIds = { traceId: '', spanId: '' };

  constructor(
    private readonly config: TracingConfig,
    logger: Logger,
  ) {
    const processor = new BatchSpanProcessor({
      exporter: createOtlpExporter(config, logger),
      maxQueueSize: MAX_QUEUED_SPANS,
      maxExportBatchSize: MAX_BATCH_SPANS,
      scheduledDelayMillis: EXPORT_DELAY_MS,
    });
    this.#provider = new TracerProvider({
      resource: resourceFromAttributes({
        'service.name': config.service_name,
        'service.version': PACKAGE_INFO.version,
      }),
      idGenerator: {
        generateTraceId: () => this.#nextIds.traceId,
        generateSpanId: () => this.#nextIds.spanId,
      },
      spanProcessors: [processor],
    });
    this.#tracer = this.#provider.getTracer(PACKAGE_INFO.name, PACKAGE_INFO.version);
  }

  /** Builds the span when the item ends, so live items cost nothing and restarts lose nothing. */
  readonly exportSpan = (work: Work, outcome: Outcome): void => {
    const { record, parent } = work;
    const { name, attributes } = describeSpan(work, outcome, this.config.content);
    const context = parent
      ? trace.setSpanContext(ROOT_CONTEXT, { ...deriveSpanIds(parent), traceFlags: TraceFlags.SAMPLED })
      : ROOT_CONTEXT;
    this.#nextIds = deriveSpanIds(work);
    const span = this.#tracer.startSpan(name, { attributes, startTime: new Date(record.startedAt) }, context);
    if (outcome.state === 'failed') span.setStatus({ code: SpanStatusCode.ERROR });
    span.end(new Date(record.endedAt ?? Date.now()));
  };

  /** Flushes the queue. Export errors are ignored here because they have already been logged. */
  close(): Promise<void> {
    return waitWithTimeout(
      FLUSH_TIMEOUT_MS,
      this.#provider.shutdown().catch(() => {}),
    );
  }
}
