export const workflowRuns = `
  CREATE INDEX work_by_workflow ON work (spec ->> 'workflow') WHERE kind = 'workflow';
  CREATE INDEX work_by_workflow_key ON work (spec ->> 'workflow', spec ->> 'key')
    WHERE kind = 'workflow' AND spec ->> 'key' IS NOT NULL;

  -- The outcome of a workflow event, which a repeated request receives again.
  ALTER TABLE idempotency ADD COLUMN outcome TEXT;
`;
