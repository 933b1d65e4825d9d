import { z } from 'zod';
import { HttpUrl } from '../../config/secrets.ts';
import { defineConfigSection } from '../../config/section.ts';

const TracingConfig = z.strictObject({
  /** An OTLP/HTTP collector. The path defaults to `/v1/traces`. */
  url: HttpUrl,
  /** The variable that holds the request's headers, as `name=value,name=value`. */
  headers_env: z.string().min(1).optional(),
  service_name: z.string().min(1).default('troupe'),
  /** Export each item's name and result, which contain prompts, commands and output. */
  content: z.boolean().default(false),
});
export type TracingConfig = z.infer<typeof TracingConfig>;

export const tracingSection = defineConfigSection({ shape: { tracing: TracingConfig.optional() } });
