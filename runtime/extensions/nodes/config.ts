import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { defineConfigSection } from '../../config/section.ts';

/** Part of a NATS subject or key. */
export const SubjectToken = z.string().regex(/^[\w-]{1,64}$/, 'must be 1 to 64 letters, digits, "-" or "_"');

const OptionalString = z.string().min(1).optional();

const NatsConfig = z
  .strictObject({
    /** One daemon and its nodes. Several fleets can share a NATS server. */
    fleet: SubjectToken.default('default'),
    /** On a node: how long it keeps working without reaching NATS. */
    lease_seconds: z.number().min(1).max(86_400).default(30),
    user: OptionalString,
    password_env: OptionalString,
    token_env: OptionalString,
    creds_file: OptionalString,
    ca_file: OptionalString,
    cert_file: OptionalString,
    key_file: OptionalString,
  })
  .refine((nats) => !nats.user === !nats.password_env, 'needs both user and password_env, or neither')
  .refine((nats) => !nats.cert_file === !nats.key_file, 'needs both cert_file and key_file, or neither');
export type NatsConfig = z.infer<typeof NatsConfig>;

export const natsSection = defineConfigSection({
  shape: { nats: NatsConfig.prefault({}) },
  requiresRestart: true,
});

export const CREDENTIALS_HINT =
  'Under [nats] in the config, set user and password_env, token_env, creds_file, or cert_file and key_file.';

export const resolveConfigPath = (configFile: string, file: string): string =>
  resolve(dirname(configFile), file);

/** The credential files with which a command could join the fleet or impersonate its daemon. */
export const listSecretFiles = ({ creds_file, key_file }: NatsConfig, configFile: string): string[] =>
  [creds_file, key_file].flatMap((file) => (file ? resolveConfigPath(configFile, file) : []));
