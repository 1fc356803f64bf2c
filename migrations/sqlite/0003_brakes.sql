-- What became of a decision. docs/tuning.md lists the values.
ALTER TABLE decisions ADD COLUMN status TEXT NOT NULL DEFAULT 'applied';
UPDATE decisions SET status = 'expired' WHERE NOT applied;

-- An operator's word to a running sidecar, and its answer.
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    topology TEXT NOT NULL,
    recorded_at INTEGER NOT NULL, -- Unix seconds
    wish TEXT NOT NULL,           -- JSON
    taken INTEGER NOT NULL DEFAULT 0,
    answer TEXT                   -- JSON
);

CREATE TABLE holds (
    topology TEXT PRIMARY KEY,
    until INTEGER NOT NULL        -- Unix seconds
);
