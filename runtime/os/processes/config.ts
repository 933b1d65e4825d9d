import { z } from 'zod';

/** Names of the credential variables that commands may inherit. */
export const GrantedEnv = z.array(
  z
    .string()
    .regex(/^[A-Za-z_]\w*$/, 'must be the name of a variable')
    .refine((name) => name !== 'TROUPE_TOKEN', 'must not be TROUPE_TOKEN, which no command may inherit'),
);

/** `~` is expanded on the machine that runs the command, which can be a node. */
const SandboxPath = z.string().regex(/^(~$|~?\/)[^\0]*$/, 'must be an absolute path, or begin with ~/');

/** What a sandboxed command may use beyond its workspace and the system and toolchain paths. */
export const SandboxPolicy = z.strictObject({
  network: z.boolean().default(false),
  read: z.array(SandboxPath).default([]),
  write: z.array(SandboxPath).default([]),
});
export type SandboxPolicy = z.infer<typeof SandboxPolicy>;

export const DEFAULT_SANDBOX: SandboxPolicy = SandboxPolicy.parse({});
