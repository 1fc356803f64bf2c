-- What the console draws. `kind` is a resolution of the charts, or `learning`.
CREATE TABLE series (
    topology TEXT NOT NULL,
    kind TEXT NOT NULL,
    at INTEGER NOT NULL,          -- Unix seconds
    entry TEXT NOT NULL,          -- JSON
    PRIMARY KEY (topology, kind, at)
);

-- What a server had to say about a topology: redeploys, alarms, warnings and failures.
CREATE TABLE notices (
    id INTEGER PRIMARY KEY,
    topology TEXT NOT NULL,
    recorded_at INTEGER NOT NULL, -- Unix seconds
    kind TEXT NOT NULL,
    message TEXT NOT NULL
);
CREATE INDEX notices_by_topology ON notices (topology, id);

-- Thinning reads this alone.
DROP INDEX samples_by_topology;
CREATE INDEX samples_by_topology ON samples (topology, id, recorded_at);
