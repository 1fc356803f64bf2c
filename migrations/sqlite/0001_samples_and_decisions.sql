-- `shape` lists a topology's operators and edges. Samples teach only a topology of the same name and shape.
CREATE TABLE samples (
    id INTEGER PRIMARY KEY,
    topology TEXT NOT NULL,
    shape TEXT NOT NULL,
    recorded_at INTEGER NOT NULL, -- Unix seconds
    sample TEXT NOT NULL,         -- JSON
    features TEXT NOT NULL        -- JSON: data, plan, operator and cluster
);
CREATE INDEX samples_by_topology ON samples (topology, id);

CREATE TABLE decisions (
    id INTEGER PRIMARY KEY,
    topology TEXT NOT NULL,
    recorded_at INTEGER NOT NULL, -- Unix seconds
    applied INTEGER NOT NULL,     -- 0 for a recommendation
    reason TEXT NOT NULL,
    decision TEXT NOT NULL,       -- JSON: from, to, the prediction and the candidates
    measured TEXT                 -- JSON, once the redeploy has been checked
);
CREATE INDEX decisions_by_topology ON decisions (topology, id);
