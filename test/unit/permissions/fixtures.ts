import { AgentConfig } from '../../../runtime/config/schema.ts';
import { inheritPolicies } from '../../../runtime/work/permissions.ts';

/** The permissions of the last of `agents`, each of which is the parent of the next. */
export const createPrincipal = (...agents) =>
  agents.reduce(
    (parent, { approval, sandbox, ...permissions }, index) =>
      inheritPolicies(
        `a${index}`,
        AgentConfig.parse({ model: 'm/m', approval, sandbox, permissions }),
        parent,
      ),
    undefined,
  );

export const createShellRequest = (script, { isSandboxed = false, leavesSandbox = false } = {}) => ({
  tool: 'shell',
  subject: script,
  command: { script, leavesSandbox },
  isSandboxed,
  getWorkspace: () => '/repo',
});

export const createFileRequest = (access, ...paths) => ({ tool: `${access}_file`, file: { access, paths } });
