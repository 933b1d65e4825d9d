import { tool } from '@langchain/core/tools';
import { createReactAgent } from '@langchain/langgraph/prebuilt';
import { ChatOpenAI } from '@langchain/openai';
import { baseURL, readFileTool, serveTurns } from './turns.js';

const { description, schema, run } = readFileTool;
const agent = createReactAgent({
  llm: new ChatOpenAI({ model: 'lean', apiKey: 'none', configuration: { baseURL } }),
  tools: [tool(run, { name: 'read_file', description, schema })],
});

// This mode makes the model stream. `streaming: true` would too, but also counts every token itself.
serveTurns(async (content) => {
  const input = { messages: [{ role: 'user', content }] };
  let last;
  for await (const [mode, state] of await agent.stream(input, { streamMode: ['messages', 'values'] }))
    if (mode === 'values') last = state.messages.at(-1);
  return last.text;
});
