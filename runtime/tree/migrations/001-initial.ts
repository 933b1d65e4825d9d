/** Storage format 1. Released: never edit this text. */
export const initial = `
  -- Counters, and how the last daemon ended.
  CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

  CREATE TABLE work (
    id INTEGER PRIMARY KEY,
    parent INTEGER,
    root INTEGER NOT NULL,
    kind TEXT NOT NULL,
    job TEXT,
    owner TEXT,
    ref TEXT,
    name TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    state TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    active_at INTEGER NOT NULL,
    ended_at INTEGER,
    exit_class TEXT,
    data TEXT NOT NULL,
    result TEXT,
    spec TEXT NOT NULL
  );
  CREATE INDEX work_by_parent ON work (parent);
  CREATE INDEX work_by_end ON work (ended_at, job);

  CREATE TABLE events (
    seq INTEGER PRIMARY KEY,
    work INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    ts INTEGER NOT NULL,
    type TEXT NOT NULL,
    -- Set for the events that diagnostics lists.
    trouble INTEGER,
    payload TEXT NOT NULL
  );
  CREATE INDEX events_by_work ON events (work);
  CREATE INDEX events_of_trouble ON events (trouble) WHERE trouble IS NOT NULL;

  -- A thread is one conversation: a session, or else a run with its follow-up turns.
  CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    thread INTEGER NOT NULL,
    work INTEGER NOT NULL,
    ts INTEGER NOT NULL,
    -- 1 for what a person would read as part of the conversation, 0 for tool traffic.
    spoken INTEGER NOT NULL,
    message TEXT NOT NULL
  );
  CREATE INDEX messages_by_thread ON messages (thread);

  CREATE TABLE sessions (
    id INTEGER PRIMARY KEY,
    ref TEXT NOT NULL,
    agent TEXT NOT NULL,
    owner TEXT,
    sender TEXT NOT NULL,
    channel TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    message_count INTEGER NOT NULL DEFAULT 0,
    preview TEXT
  );
  CREATE INDEX sessions_by_update ON sessions (updated_at);

  CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY,
    ref TEXT NOT NULL,
    target INTEGER NOT NULL,
    owner TEXT,
    sender TEXT NOT NULL,
    kind TEXT NOT NULL,
    mode TEXT NOT NULL,
    state TEXT NOT NULL,
    reason TEXT,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    text TEXT NOT NULL
  );
  CREATE INDEX deliveries_by_target ON deliveries (target);
  CREATE INDEX deliveries_unread ON deliveries (state) WHERE state = 'queued';

  CREATE TABLE idempotency (
    key TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    work INTEGER NOT NULL,
    created_at INTEGER NOT NULL
  ) WITHOUT ROWID;
  CREATE INDEX idempotency_by_age ON idempotency (created_at);

  CREATE TABLE hours (
    hour INTEGER PRIMARY KEY,
    usd REAL NOT NULL,
    tokens INTEGER NOT NULL,
    runs INTEGER NOT NULL,
    failures INTEGER NOT NULL
  );

  -- Where archived history is: one row for each kind of line in each gzip member of an archive file.
  CREATE TABLE archive (
    id INTEGER PRIMARY KEY,
    file TEXT NOT NULL,
    start INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    kind TEXT NOT NULL,
    -- The range of those lines' own numbers, and that of what they are under.
    lowest INTEGER NOT NULL,
    highest INTEGER NOT NULL,
    lowest_under INTEGER,
    highest_under INTEGER
  );
  CREATE INDEX archive_by_number ON archive (kind, highest, lowest);
  CREATE INDEX archive_by_under ON archive (kind, highest_under, lowest_under);

  -- What is to be sent on a channel, and lately was.
  CREATE TABLE outbox (
    id INTEGER PRIMARY KEY,
    channel TEXT NOT NULL,
    recipient TEXT NOT NULL,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    due_at INTEGER NOT NULL,
    -- How many further notices it stands for.
    repeats INTEGER NOT NULL DEFAULT 0,
    -- How many characters the network has taken, so that a retry goes on from there.
    sent INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    text TEXT NOT NULL
  );
  CREATE INDEX outbox_by_state ON outbox (channel, state, recipient);

  CREATE TABLE schedules (
    name TEXT PRIMARY KEY,
    definition TEXT NOT NULL,
    paused INTEGER NOT NULL,
    -- The first due time that has not been dealt with.
    next_at INTEGER,
    -- The last work item from before it was added.
    added_after INTEGER NOT NULL
  );

  CREATE TABLE schedule_runs (
    id INTEGER PRIMARY KEY,
    schedule TEXT NOT NULL,
    due_at INTEGER NOT NULL,
    cause TEXT NOT NULL,
    status TEXT NOT NULL,
    times INTEGER NOT NULL,
    work INTEGER,
    started_at INTEGER,
    ended_at INTEGER,
    detail TEXT
  );
  CREATE INDEX schedule_runs_by_schedule ON schedule_runs (schedule);

  -- A plan's tasks and repositories, kept apart from its work row, which is rewritten at every step.
  CREATE TABLE plans (id INTEGER PRIMARY KEY, definition TEXT NOT NULL);
  -- The plans that are in the tree, or whose artifact files have yet to catch up.
  CREATE TABLE open_plans (id INTEGER PRIMARY KEY);

  CREATE TABLE memories (
    id INTEGER PRIMARY KEY,
    -- Empty for an operator's.
    owner TEXT NOT NULL,
    category TEXT NOT NULL,
    -- The run or job that wrote it.
    work INTEGER NOT NULL,
    agent TEXT,
    created_at INTEGER NOT NULL,
    edited_at INTEGER,
    content TEXT NOT NULL
  );
  CREATE INDEX memories_by_owner ON memories (owner);
  CREATE INDEX memories_by_category ON memories (category);

  -- Troupe cuts text into terms itself, and FTS5 keeps the list of memories that has each one.
  CREATE VIRTUAL TABLE memory_terms USING fts5 (
    terms, content = '', contentless_delete = 1, detail = none, tokenize = "ascii tokenchars '_'",
    -- A short prefix can start thousands of terms, too many to merge while a search waits.
    prefix = '3 4 5'
  );

  CREATE TABLE memory_counts (
    owner TEXT NOT NULL,
    category TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (owner, category)
  ) WITHOUT ROWID;

  CREATE TRIGGER memory_added AFTER INSERT ON memories BEGIN
    INSERT INTO memory_counts VALUES (new.owner, new.category, 1) ON CONFLICT DO UPDATE SET count = count + 1;
  END;
  CREATE TRIGGER memory_moved AFTER UPDATE OF category ON memories BEGIN
    INSERT INTO memory_counts VALUES (new.owner, new.category, 1) ON CONFLICT DO UPDATE SET count = count + 1;
    
  UPDATE memory_counts SET count = count - 1 WHERE owner = old.owner AND category = old.category;
  DELETE FROM memory_counts WHERE owner = old.owner AND category = old.category AND count = 0;

  END;
  CREATE TRIGGER memory_removed AFTER DELETE ON memories BEGIN
    
  UPDATE memory_counts SET count = count - 1 WHERE owner = old.owner AND category = old.category;
  DELETE FROM memory_counts WHERE owner = old.owner AND category = old.category AND count = 0;

    DELETE FROM memory_terms WHERE rowid = old.id;
  END;

  -- What one agent did with one model and prompt version, in each hour, day and week. Never archived.
  CREATE TABLE analytics_tallies (
    step TEXT NOT NULL,
    start INTEGER NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    version TEXT NOT NULL,
    tally TEXT NOT NULL,
    PRIMARY KEY (step, start, agent, model, version)
  ) WITHOUT ROWID;

  -- What each run added to an hour's tally. It leaves when the run is archived.
  CREATE TABLE analytics_shares (
    work INTEGER NOT NULL,
    hour INTEGER NOT NULL,
    model TEXT NOT NULL,
    version TEXT NOT NULL,
    -- Empty but for the share of one tool's calls.
    tool TEXT NOT NULL,
    agent TEXT NOT NULL,
    -- A bit for each mark in shares.ts.
    marks INTEGER NOT NULL,
    usd REAL NOT NULL,
    tokens INTEGER NOT NULL,
    ms INTEGER NOT NULL,
    PRIMARY KEY (work, hour, model, version, tool)
  ) WITHOUT ROWID;

  -- A revoked token keeps its row, so that its name is never given out again.
  CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    hash TEXT NOT NULL,
    token TEXT NOT NULL
  ) WITHOUT ROWID;

  -- What an owner with a daily budget spent on the last day on which it spent anything.
  CREATE TABLE allowances (owner TEXT PRIMARY KEY, day INTEGER NOT NULL, usd REAL NOT NULL) WITHOUT ROWID;

  CREATE TABLE prompts (
    agent TEXT NOT NULL,
    version TEXT NOT NULL,
    origin TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    prompt TEXT NOT NULL,
    UNIQUE (agent, version)
  );

  -- One row each time that an agent's prompt became another.
  CREATE TABLE prompt_changes (
    id INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    version TEXT NOT NULL,
    cause TEXT NOT NULL,
    at INTEGER NOT NULL
  );
  CREATE INDEX prompt_changes_by_agent ON prompt_changes (agent);

  CREATE TABLE prompt_drafts (work INTEGER PRIMARY KEY, agent TEXT NOT NULL, version TEXT, error TEXT);

  CREATE TABLE cases (
    id INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    summary TEXT NOT NULL,
    recording TEXT NOT NULL
  );
  CREATE INDEX cases_by_agent ON cases (agent);

  -- A comparison and its replays have the ids of their work items, and outlive them.
  CREATE TABLE comparisons (
    id INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    baseline TEXT NOT NULL,
    candidate TEXT NOT NULL,
    model TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    state TEXT NOT NULL
  );

  CREATE TABLE replays (
    work INTEGER PRIMARY KEY,
    comparison INTEGER NOT NULL,
    case_id INTEGER NOT NULL,
    case_name TEXT NOT NULL,
    side TEXT NOT NULL,
    version TEXT NOT NULL,
    verdict TEXT,
    reason TEXT,
    cost_usd REAL,
    elapsed_ms INTEGER,
    answer TEXT
  );
  CREATE INDEX replays_by_comparison ON replays (comparison);
  CREATE INDEX replays_by_case ON replays (case_id);
`;
