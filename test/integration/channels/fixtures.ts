import { expect } from 'vitest';
import { createPlaybookConfig, startDaemon } from '../../support/daemon.ts';

export const ECHO = createPlaybookConfig({ main: [{ say: 'You said: {{message}}' }] });

/** Starts a daemon with one channel, `chat`, connected to the mock `service`. */
export const startWithChannel = (service, config = ECHO, channel = {}) =>
  startDaemon({ ...config, channels: { chat: { ...service.config, ...channel } } }, { env: service.env });

export const getChannel = async (daemon) => (await daemon.get('/api/channels')).channels[0];
export const getOutbox = (daemon) => daemon.listAllPages('/api/channels/chat/messages', 'messages');
export const sendMessage = (daemon, recipient, message) =>
  daemon.post('/api/channels/chat/send', { recipient, message });

/** Waits until the channel's outbox has no queued messages. */
export const waitUntilDrained = (daemon) =>
  expect.poll(async () => (await getChannel(daemon)).queued).toBe(0);
