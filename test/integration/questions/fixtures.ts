import { createPlaybookConfig, createToolStep, waitUntil } from '../../support/daemon.ts';

export const COLOURS = ['red', 'green', 'blue'];
export const createAskStep = (question, options) => createToolStep('ask_user', { question, options });
const REPORT = { say: 'Answer: {{result}}' };

/** `choose` and `write` ask their task as a question. `delegate` has a sub-agent do so. */
export const QUESTION_CONFIG = createPlaybookConfig(
  {
    choose: [createAskStep('{{message}}', COLOURS), REPORT],
    write: [createAskStep('{{message}}'), REPORT],
    delegate: [
      createToolStep('sessions_spawn', { task: '{{message}}', agent: 'choose' }),
      { say: 'Delegated.' },
    ],
    twice: [{ calls: ['First?', 'Second?'].flatMap((text) => createAskStep(text).calls) }, { say: 'Both.' }],
    build: [createToolStep('shell', { command: 'echo built' }), createAskStep('{{result}}', COLOURS), REPORT],
  },
  { approval: 'ask', tools: ['ask_user', 'sessions_spawn', 'shell'] },
);

/** Waits until `count` questions are open, and returns them. */
export const waitForQuestions = (daemon, count = 1) =>
  waitUntil(async () => {
    const { questions } = await daemon.get('/api/questions');
    return questions.length === count && questions;
  });
