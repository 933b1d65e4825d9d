/** Gives each worker that waits in `escalate_to_supervisor` a `question` item under that tool call. */
export const questions = `
  CREATE TEMP TABLE escalations AS
  SELECT
    (SELECT CAST(value AS INTEGER) FROM meta WHERE key = 'work') + row_number() OVER (ORDER BY parent) AS id,
    parent AS agent,
    min(id) AS call,
    spec ->> '$.args.message' AS text
  FROM work
  WHERE ended_at IS NULL AND kind = 'tool_call' AND state = 'parked' AND spec ->> 'tool' = 'escalate_to_supervisor'
  GROUP BY parent;

  INSERT INTO work (id, parent, root, kind, owner, name, started_at, state, attempt, active_at, data, spec)
  SELECT
    e.id, call.id, call.root, 'question', call.owner,
    'question: ' || replace(substr(e.text, 1, 60), char(10), ' '),
    call.started_at, 'parked', 1, call.active_at,
    json_object('progress', json_object('announced', json('true'), 'deliveryId', (
      SELECT payload ->> 'deliveryId' FROM events
      WHERE work = e.agent AND type = 'escalation_sent'
      ORDER BY instr(e.text, payload ->> 'text') = 1 DESC, seq DESC
    ))),
    json_object('text', e.text, 'schema', json_object('type', 'string'), 'asker', e.agent)
  FROM escalations e JOIN work call ON call.id = e.call;

  UPDATE work SET data = json_set(data, '$.progress.escalationId', e.id) FROM escalations e WHERE work.id = e.agent;
  UPDATE meta SET value = CAST(value + (SELECT count(*) FROM escalations) AS TEXT) WHERE key = 'work';
  DROP TABLE escalations;
`;
