/* Scripted replies, so that the examples run with no API key. */

const createReplyStep = (say: string) => ({ wait_seconds: 1, say });

export const playbooks = {
  triager: { steps: [createReplyStep('{"severity": "high", "areas": ["payments", "deploys", "database"]}')] },
  investigator: { steps: [createReplyStep('{"summary": "A scripted finding: no model is in use."}')] },
  writer: { steps: [createReplyStep('A revolutionary, seamless update: {{message}}')] },
  critic: {
    steps: [
      { calls: [{ tool: 'check_style', args: { text: '{{message}}' } }] },
      createReplyStep('{{result}}'),
    ],
  },
  editor: { steps: [createReplyStep('A scripted revision: no model is in use.')] },
};
