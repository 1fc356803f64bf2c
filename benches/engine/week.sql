-- Copies each topology's rows into the past, at the ages at which a server that had run for a week would keep them.
BEGIN;
CREATE TEMP TABLE steps AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1440) SELECT i FROM n;
CREATE TEMP TABLE start AS SELECT min(recorded_at) AS at FROM samples;

CREATE TEMP TABLE sample AS SELECT * FROM samples WHERE id IN (SELECT max(id) FROM samples
    WHERE json_extract(sample, '$.period_seconds') BETWEEN 0.9 AND 1.1 GROUP BY topology);
CREATE TEMP TABLE ages AS SELECT i AS age FROM steps WHERE i <= 900
    UNION SELECT 60 * i FROM steps UNION SELECT 3600 * i FROM steps WHERE i <= 168;
DELETE FROM samples;
INSERT INTO samples (topology, shape, recorded_at, sample, features)
    SELECT topology, shape, start.at - age, sample, features FROM ages, sample, start ORDER BY age DESC;

CREATE TEMP TABLE tiers (kind, step, count);
INSERT INTO tiers VALUES ('points/10', 10, 1080), ('points/120', 120, 1440), ('points/1800', 1800, 336),
    ('learning', 10, 90), ('learning', 300, 288), ('learning', 3600, 168);
CREATE TEMP TABLE entry AS SELECT topology, kind, entry, min(at) FROM series GROUP BY topology, kind;
INSERT OR IGNORE INTO series
    SELECT topology, kind, start.at - i * step, json_set(entry, '$.at', start.at - i * step, '$.seconds', step)
    FROM entry JOIN tiers USING (kind) JOIN steps ON i <= count, start;

-- As many redeploys as a week of taxi rides causes.
CREATE TEMP TABLE decision AS SELECT * FROM decisions ORDER BY length(decision) DESC LIMIT 1;
INSERT INTO decisions (topology, recorded_at, applied, reason, decision, measured, status)
    SELECT sample.topology, start.at - 3000 * i, 1, reason, decision, measured, 'applied'
    FROM steps, sample, decision, start WHERE i <= 200 ORDER BY i DESC;
INSERT INTO notices (topology, recorded_at, kind, message)
    SELECT topology, recorded_at, 'redeployed', reason FROM decisions;
COMMIT;
