import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { stepCountIs, streamText, tool } from 'ai';
import { baseURL, readFileTool, serveTurns } from './turns.js';

const { description, schema, run } = readFileTool;
const model = createOpenAICompatible({ name: 'local', baseURL, includeUsage: true })('lean');
const tools = { read_file: tool({ description, inputSchema: schema, execute: run }) };

serveTurns((prompt) => streamText({ model, tools, prompt, stopWhen: stepCountIs(10) }).text);
