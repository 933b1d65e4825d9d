import type { Settings } from '../../config/settings.ts';
import type { StatusProblem } from '../../operations/context.ts';
import { defineExtension } from '../../operations/extension.ts';
import { Tokens } from './tokens.ts';

function* findBrokenReferences(tokens: Tokens, { agents }: Settings): Generator<StatusProblem> {
  for (const { token } of tokens.all.values()) {
    if (token.revoked_at_unix_ms !== undefined) continue;
    for (const agent of token.agents?.filter((name) => !agents.has(name)) ?? []) {
      yield {
        problem: `The token "${token.name}" names the agent "${agent}", which is not in the config, so its requests for that agent are refused.`,
        fix: `Add [agents.${agent}], or replace the token and revoke it.`,
      };
    }
  }
}

export const tokensExtension = defineExtension({
  name: 'tokens',
  findBrokenReferences,
  start: (context) => (context.hooks.tokenVerifier = new Tokens(context)),
});
