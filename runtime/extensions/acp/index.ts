import { defineExtension } from '../../operations/extension.ts';
import { ACP_VARIANT, type AgentRecord } from '../../work/agent/record.ts';
import { AcpAgentWork } from './agent.ts';

/** External agent programs that speak the Agent Client Protocol. */
export const acpExtension = defineExtension({
  name: 'acp',
  start: (context) => ({ context }),
  workKinds: ({ context }) => ({
    [ACP_VARIANT]: (record, parent) => new AcpAgentWork(context, record as AgentRecord, parent),
  }),
});
