import { api } from '../../data/api.ts';

export const fetchPrompt = async (agent: string, version: string): Promise<string> =>
  (await api.call('GET /api/evolution/agents/:id/prompt', { id: agent, query: { version } })).prompt;
