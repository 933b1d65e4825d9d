import { DBOS } from '@dbos-inc/dbos-sdk';
import { serveWebhook } from './webhook.js';

// The reply is the workflow's own result. A step around it would cost DBOS one more commit.
const echo = DBOS.registerWorkflow(async (message) => ({ response: message, response_id: DBOS.workflowID }), {
  name: 'echo',
});

DBOS.setConfig({
  name: 'bench',
  systemDatabaseUrl: `${process.argv[2]}/bench`,
  systemDatabasePoolSize: 32,
  logLevel: 'error',
});
await DBOS.launch();

await serveWebhook(echo, async () => {
  const succeeded = await DBOS.listWorkflows({ status: 'SUCCESS', loadInput: false, loadOutput: false });
  return succeeded.length;
});
