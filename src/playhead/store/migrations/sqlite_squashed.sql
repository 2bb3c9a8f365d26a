-- What sqlite/001.sql and 002.sql make of an empty file, in half their time. They have the comments.
CREATE TABLE contents (hash TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE pins (resolution TEXT NOT NULL, hash TEXT NOT NULL, PRIMARY KEY (resolution, hash)) WITHOUT
    ROWID;
CREATE TABLE deployments (name TEXT PRIMARY KEY, resolution TEXT NOT NULL, folder TEXT NOT NULL, deployed_at
    INTEGER NOT NULL);
CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, root TEXT NOT NULL, parent TEXT,
    workflow TEXT NOT NULL, resolution TEXT NOT NULL, status TEXT NOT NULL, started_at INTEGER NOT NULL,
    ended_at INTEGER, error_code TEXT, forked_from TEXT, imported INTEGER NOT NULL, tree TEXT, lineage TEXT,
    origin TEXT, upgraded_from TEXT, actor TEXT, note TEXT, input_marks TEXT, rests_until INTEGER);
CREATE INDEX runs_children ON runs (root) WHERE parent IS NOT NULL;
CREATE INDEX runs_newest ON runs (started_at, number) WHERE parent IS NULL;
CREATE INDEX runs_by_status ON runs (status, started_at, number) WHERE parent IS NULL;
CREATE INDEX runs_by_workflow ON runs (workflow, started_at, number) WHERE parent IS NULL;
CREATE INDEX runs_forks ON runs (forked_from) WHERE forked_from IS NOT NULL;
CREATE TABLE trees (id TEXT PRIMARY KEY, owner TEXT, epoch INTEGER NOT NULL, mail INTEGER NOT NULL, wake_at
    INTEGER, imported INTEGER NOT NULL DEFAULT 0, takeovers INTEGER NOT NULL DEFAULT 0, refusal TEXT, clock
    INTEGER NOT NULL DEFAULT 0, workflow TEXT NOT NULL DEFAULT '', target TEXT) WITHOUT ROWID;
CREATE INDEX trees_owned ON trees (owner) WHERE owner IS NOT NULL;
CREATE INDEX trees_due ON trees (wake_at) WHERE owner IS NULL AND imported = 0 AND wake_at IS NOT NULL;
CREATE TABLE leases (owner TEXT PRIMARY KEY, renewed_at INTEGER NOT NULL, expires_at INTEGER NOT NULL, duties
    TEXT NOT NULL DEFAULT '{}');
CREATE TABLE lanes (number INTEGER PRIMARY KEY, tree TEXT NOT NULL UNIQUE, lane TEXT NOT NULL, width INTEGER
    NOT NULL, admitted INTEGER NOT NULL, admission BLOB NOT NULL);
CREATE INDEX lanes_in_order ON lanes (lane, admitted, number);
CREATE TABLE batches (run TEXT NOT NULL, seq INTEGER NOT NULL, data BLOB NOT NULL, UNIQUE (run, seq));
CREATE TABLE large_values (root TEXT NOT NULL, hash TEXT NOT NULL, data BLOB NOT NULL, UNIQUE (root, hash));
CREATE TABLE checkpoints (run TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE inbox (tree TEXT NOT NULL, number INTEGER NOT NULL, run TEXT NOT NULL, at INTEGER NOT NULL, data
    BLOB NOT NULL, UNIQUE (tree, number));
CREATE TABLE message_keys (tree TEXT NOT NULL, key TEXT NOT NULL, PRIMARY KEY (tree, key)) WITHOUT ROWID;
CREATE TABLE logs (number INTEGER PRIMARY KEY, root TEXT NOT NULL, run TEXT NOT NULL, position TEXT NOT NULL,
    attempt INTEGER NOT NULL, stream TEXT NOT NULL, data BLOB NOT NULL);
CREATE INDEX logs_by_tree ON logs (root, number);
CREATE TABLE schedules (workflow TEXT NOT NULL, name TEXT NOT NULL, rule TEXT NOT NULL, done_until INTEGER NOT
    NULL, PRIMARY KEY (workflow, name));
CREATE TABLE deliveries (number INTEGER PRIMARY KEY, workflow TEXT NOT NULL, name TEXT NOT NULL, at INTEGER
    NOT NULL, outcome TEXT NOT NULL, run TEXT, message TEXT, key TEXT, cycle TEXT);
CREATE INDEX deliveries_newest ON deliveries (workflow, number);
CREATE UNIQUE INDEX deliveries_by_key ON deliveries (workflow, name, key) WHERE key IS NOT NULL;
CREATE INDEX runs_by_lineage ON runs (lineage) WHERE lineage IS NOT NULL;
CREATE INDEX runs_by_origin ON runs (origin) WHERE origin IS NOT NULL;
CREATE TABLE events (number INTEGER PRIMARY KEY AUTOINCREMENT, data BLOB NOT NULL, stage INTEGER NOT NULL
    DEFAULT 0, at INTEGER, waits INTEGER NOT NULL DEFAULT 0, runs TEXT, value TEXT, root TEXT);
CREATE INDEX events_on_their_way ON events (number) WHERE stage < 2;
CREATE INDEX events_by_age ON events (at) WHERE stage = 2;
CREATE TABLE event_traits (trait TEXT NOT NULL, event INTEGER NOT NULL, PRIMARY KEY (trait, event)) WITHOUT
    ROWID;
CREATE INDEX event_traits_by_event ON event_traits (event);
CREATE TABLE hearers (name TEXT PRIMARY KEY, lineage TEXT NOT NULL, horizon INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX hearers_by_lineage ON hearers (lineage);
CREATE TABLE heard (event INTEGER NOT NULL, hearer TEXT NOT NULL, PRIMARY KEY (event, hearer)) WITHOUT ROWID;
CREATE TABLE shared_values (hash TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE INDEX large_values_shared ON large_values (hash) WHERE length(data) = 0;
CREATE TABLE waits (number INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT NOT NULL, position TEXT NOT NULL, tree
    TEXT NOT NULL, name TEXT NOT NULL, keys TEXT NOT NULL, match TEXT NOT NULL, data BLOB NOT NULL, hearer
    TEXT NOT NULL, stored_after INTEGER NOT NULL DEFAULT 0, horizon INTEGER NOT NULL DEFAULT 0, behind INTEGER
    NOT NULL DEFAULT 0, UNIQUE (run, position));
CREATE INDEX waits_by_match ON waits (name, keys, match, number);
CREATE INDEX waits_behind ON waits (number) WHERE behind = 1;
CREATE TABLE listeners (event TEXT NOT NULL, workflow TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY
    (workflow, name));
CREATE INDEX listeners_by_event ON listeners (event);
CREATE TABLE unlisted (workflow TEXT PRIMARY KEY);
CREATE TABLE firings (event INTEGER NOT NULL, workflow TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (event,
    workflow, name));
CREATE INDEX deliveries_by_cycle ON deliveries (cycle) WHERE cycle IS NOT NULL;
CREATE INDEX trees_due_by_workflow ON trees (workflow, wake_at) WHERE owner IS NULL AND imported = 0 AND
    wake_at IS NOT NULL;
CREATE INDEX trees_suspected ON trees (takeovers) WHERE takeovers >= 2;
CREATE INDEX runs_unfinished_children ON runs (root) WHERE parent IS NOT NULL AND ended_at IS NULL;
CREATE INDEX runs_successors ON runs (upgraded_from) WHERE upgraded_from IS NOT NULL;
CREATE TABLE versions (number INTEGER PRIMARY KEY, name TEXT NOT NULL, resolution TEXT NOT NULL, folder TEXT
    NOT NULL, deployed_at INTEGER NOT NULL);
CREATE INDEX versions_by_name ON versions (name, number);
CREATE TABLE audit (number INTEGER PRIMARY KEY, at INTEGER NOT NULL, actor TEXT NOT NULL, action TEXT NOT
    NULL, workflow TEXT, run TEXT, note TEXT, root TEXT);
CREATE INDEX audit_by_time ON audit (at);
CREATE INDEX audit_by_root ON audit (root) WHERE root IS NOT NULL;
CREATE INDEX events_by_root ON events (root) WHERE root IS NOT NULL;
CREATE TABLE link_key (key TEXT NOT NULL);
CREATE TABLE links (id TEXT PRIMARY KEY, root TEXT NOT NULL, run TEXT NOT NULL, name TEXT NOT NULL, position
    TEXT, actor TEXT NOT NULL, payload BLOB NOT NULL, expires_at INTEGER NOT NULL, closed TEXT);
CREATE INDEX links_by_root ON links (root);
CREATE INDEX links_by_wait ON links (run, position);
CREATE TABLE tokens (name TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, role TEXT NOT NULL, workflows TEXT,
    created_at INTEGER NOT NULL, expires_at INTEGER, revoked_at INTEGER);
CREATE TABLE sessions (hash TEXT PRIMARY KEY, subject TEXT NOT NULL, expires_at INTEGER NOT NULL);
CREATE TABLE state (workflow TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (workflow,
    key));
CREATE TABLE receipts (attempt TEXT PRIMARY KEY, root TEXT NOT NULL);
CREATE INDEX receipts_by_root ON receipts (root);
CREATE TABLE files (id TEXT PRIMARY KEY, hash TEXT UNIQUE, bucket TEXT, maker TEXT NOT NULL, at INTEGER NOT
    NULL);
CREATE TABLE file_parts (file TEXT NOT NULL, number INTEGER NOT NULL, data BLOB NOT NULL, UNIQUE (file,
    number));
CREATE TABLE file_holders (holder TEXT NOT NULL, hash TEXT NOT NULL, at INTEGER NOT NULL, PRIMARY KEY (holder,
    hash));
CREATE INDEX file_holders_by_hash ON file_holders (hash);
CREATE TABLE pauses (workflow TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (workflow, name));
CREATE TABLE occurrences (workflow TEXT NOT NULL, name TEXT NOT NULL, at INTEGER NOT NULL, PRIMARY KEY
    (workflow, name, at)) WITHOUT ROWID;
CREATE TABLE limits (name TEXT PRIMARY KEY, paused_until INTEGER NOT NULL, due_at INTEGER NOT NULL);
CREATE INDEX limits_due ON limits (due_at);
CREATE TABLE limit_marks (name TEXT NOT NULL, until INTEGER NOT NULL);
CREATE INDEX limit_marks_by_name ON limit_marks (name, until);
CREATE TABLE tickets (number INTEGER PRIMARY KEY, run TEXT NOT NULL, position TEXT NOT NULL, attempt INTEGER
    NOT NULL, name TEXT NOT NULL, tree TEXT, rate INTEGER, per INTEGER NOT NULL, at_once INTEGER, turn INTEGER
    NOT NULL, state TEXT NOT NULL, owner TEXT, at INTEGER NOT NULL, UNIQUE (run, position, attempt));
CREATE INDEX tickets_in_line ON tickets (name, state, turn, number);
CREATE INDEX tickets_by_state ON tickets (state) WHERE state <> 'waiting';
CREATE INDEX tickets_by_tree ON tickets (tree, name, turn);
CREATE TABLE jobs (number INTEGER PRIMARY KEY AUTOINCREMENT, root TEXT NOT NULL, run TEXT NOT NULL, position
    TEXT NOT NULL, attempt INTEGER NOT NULL, queue TEXT NOT NULL, resolution TEXT NOT NULL, limit_name TEXT,
    data BLOB NOT NULL, state TEXT NOT NULL DEFAULT 'open', worker TEXT, UNIQUE (run, position));
CREATE INDEX jobs_open ON jobs (queue, number) WHERE state = 'open';
CREATE INDEX jobs_by_worker ON jobs (worker) WHERE worker IS NOT NULL;
CREATE INDEX jobs_by_root ON jobs (root);
CREATE INDEX waits_of_children ON waits (tree, name, keys, match, number) WHERE run <> tree;
INSERT INTO link_key VALUES (hex(randomblob(32)));
