// An ACP agent that runs the command on the last line of its prompt, and logs each request to ./heard.jsonl.
import { spawn } from 'node:child_process';
import { appendFileSync, writeFileSync } from 'node:fs';
import { Readable, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import * as acp from '@agentclientprotocol/sdk';

const hasFlag = (flag) => process.argv.includes(flag);
const recordRequest = (method, fields) =>
  appendFileSync('heard.jsonl', `${JSON.stringify({ method, ...fields })}\n`);
const neverSettles = new Promise(() => {});
let signedIn = !hasFlag('--needs-auth');
let cancel = () => {};
const waitForCancel = () => new Promise((resolve) => (cancel = () => resolve({ stopReason: 'cancelled' })));

async function handlePrompt({ params: { sessionId, prompt: blocks }, client }) {
  const { text } = blocks[0];
  recordRequest('prompt', { sessionId, text, pid: process.pid });
  const send = (sessionUpdate, fields) =>
    client.notify('session/update', { sessionId, update: { sessionUpdate, ...fields } });
  const sendText = (chunk) => send('agent_message_chunk', { content: { type: 'text', text: chunk } });
  const beginCall = (toolCallId) =>
    send('tool_call', { toolCallId, title: toolCallId, kind: 'execute', status: 'in_progress' });
  const finishCall = (toolCallId) =>
    send('tool_call_update', { toolCallId, status: 'completed', rawOutput: `${toolCallId} done` });
  const reportCost = (amount) =>
    send('usage_update', { used: 500, size: 1000, cost: { amount, currency: 'USD' } });
  const [command, argument] = text.split('\n').at(-1).split(' ');

  switch (command) {
    case 'wait':
      return waitForCancel();
    case 'unresponsive': {
      process.on('SIGTERM', () => {});
      const detachedChild = spawn('sleep', ['300'], { detached: true, stdio: 'ignore' });
      writeFileSync('detached-pid', `${detachedChild.pid}`);
      await beginCall('endless');
      return neverSettles;
    }
    case 'overlap':
      for (const step of [beginCall, finishCall]) for (const id of ['first', 'second']) await step(id);
      await beginCall('first');
      break;
    case 'pending-calls':
      await send('tool_call', {
        toolCallId: 'late',
        title: 'bash',
        status: 'pending',
        rawInput: { cwd: '.' },
      });
      await send('tool_call_update', {
        toolCallId: 'late',
        status: 'in_progress',
        rawInput: { command: 'make' },
      });
      await send('tool_call', {
        toolCallId: 'quiet',
        title: 'bash',
        status: 'pending',
        rawInput: { command: 'make test' },
      });
      return waitForCancel();
    case 'ask': {
      const options = ['allow_always', 'allow_once', 'reject_once'].map((kind) => ({
        kind,
        name: kind,
        optionId: kind,
      }));
      const locations = argument ? [{ path: argument }] : undefined;
      const toolCall = {
        toolCallId: 'risky',
        title: 'Run it',
        rawInput: { command: 'make clean' },
        locations,
      };
      const { outcome } = await client.request('session/request_permission', {
        sessionId,
        toolCall,
        options,
      });
      await sendText(outcome.optionId ?? outcome.outcome);
      return { stopReason: 'end_turn' };
    }
    case 'spend':
      await reportCost(argument / 2);
      await reportCost(Number(argument));
      await sendText('Spent.');
      return { stopReason: 'end_turn', usage: { totalTokens: 30, inputTokens: 20, outputTokens: 10 } };
    case 'overspend': {
      const cancellation = waitForCancel();
      await reportCost(Number(argument));
      return cancellation;
    }
    case 'bill-on-cancel': {
      const response = await waitForCancel();
      await sleep(50);
      await reportCost(Number(argument));
      return response;
    }
    case 'respond':
      await sendText('Part of an answer');
      return JSON.parse(argument);
    case 'silent':
      return { stopReason: 'end_turn' };
    case 'env':
      await sendText(JSON.stringify(argument.split(',').map((name) => process.env[name] ?? null)));
      return { stopReason: 'end_turn' };
    case 'write':
      writeFileSync(argument, 'written');
      break;
    case 'crash':
      await beginCall('interrupted');
      process.stderr.write('fatal error\n', () => process.exit(3));
      return neverSettles;
    case 'refuse':
      return { stopReason: 'refusal' };
  }
  await sendText('Done');
  await sendText('.');
  return { stopReason: 'end_turn' };
}

const createResumeHandler =
  (method) =>
  async ({ params: { sessionId }, client }) => {
    if (hasFlag('--forgets')) throw acp.RequestError.resourceNotFound(sessionId);
    recordRequest(method, { sessionId });
    const update = { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: 'Old news.' } };
    if (method === 'load') await client.notify('session/update', { sessionId, update });
    return {};
  };

acp
  .agent()
  .onRequest('initialize', () => ({
    protocolVersion: acp.PROTOCOL_VERSION,
    agentCapabilities: {
      loadSession: hasFlag('--load'),
      sessionCapabilities: hasFlag('--resume') ? { resume: {} } : {},
    },
    authMethods: [{ id: 'api-key', name: 'API key' }],
  }))
  .onRequest('authenticate', ({ params }) => void (signedIn = params.methodId === 'api-key'))
  .onRequest('session/new', () => {
    if (!signedIn) throw acp.RequestError.authRequired();
    return { sessionId: `session-${process.pid}` };
  })
  .onRequest('session/load', createResumeHandler('load'))
  .onRequest('session/resume', createResumeHandler('resume'))
  .onRequest('session/prompt', handlePrompt)
  .onNotification('session/cancel', () => cancel())
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
