-- A trial sums up a stretch of time at one rate in one configuration. Models are trained on these.
CREATE TABLE trials (
    id INTEGER PRIMARY KEY,
    topology TEXT NOT NULL,
    recorded_at INTEGER NOT NULL, -- Unix seconds
    origin TEXT NOT NULL,         -- `run`, or the manifest that was profiled
    trial TEXT NOT NULL           -- JSON
);
CREATE INDEX trials_by_topology ON trials (topology, recorded_at);

CREATE TABLE models (
    topology TEXT NOT NULL,
    version INTEGER NOT NULL,     -- From 1, for each topology
    recorded_at INTEGER NOT NULL, -- Unix seconds
    promotion INTEGER,            -- Its latest in `promotions`. The highest is the current model.
    summary TEXT NOT NULL,        -- JSON: how it was trained
    model BLOB NOT NULL,          -- As in a model file
    PRIMARY KEY (topology, version)
);

-- A stack, from which a rollback takes the top.
CREATE TABLE promotions (
    id INTEGER PRIMARY KEY,
    topology TEXT NOT NULL,
    version INTEGER NOT NULL
);
