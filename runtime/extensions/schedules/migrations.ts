/** Append-only. The tables that it alters are part of storage format 1. */
export const migrations = [
  `
  -- Old outbox messages are deleted, so a run keeps its own copy of its message's state.
  ALTER TABLE schedule_runs ADD COLUMN outbox_id INTEGER;
  ALTER TABLE schedule_runs ADD COLUMN delivery_state TEXT;
  ALTER TABLE schedule_runs ADD COLUMN delivery_error TEXT;
  CREATE INDEX schedule_runs_by_outbox_id ON schedule_runs (outbox_id) WHERE outbox_id IS NOT NULL;
  CREATE TRIGGER schedule_delivery AFTER UPDATE OF state, error ON outbox WHEN new.kind = 'schedule' BEGIN
    UPDATE schedule_runs SET delivery_state = new.state, delivery_error = new.error WHERE outbox_id = new.id;
  END;
  `,
];
