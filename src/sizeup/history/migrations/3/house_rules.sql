-- One sentence that a correction taught. `state` is held, probation, curated or archived.
-- `paths` and `stages` are separated by spaces, and empty means all.
CREATE TABLE rules (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    text TEXT NOT NULL,
    paths TEXT NOT NULL,
    stages TEXT NOT NULL,
    state TEXT NOT NULL,
    archived_because TEXT NOT NULL DEFAULT ''
);

-- The corrections that support a rule. `source` is revision, edit, gap or check.
CREATE TABLE rule_evidence (
    rule INTEGER NOT NULL,
    run_id TEXT NOT NULL,
    source TEXT NOT NULL,
    words TEXT NOT NULL,
    UNIQUE (rule, run_id)
);

-- The runs that were given a rule or repeated it, each with its one vote: keep, prune or NULL.
CREATE TABLE rule_runs (
    rule INTEGER NOT NULL,
    run_id TEXT NOT NULL,
    vote TEXT,
    PRIMARY KEY (run_id, rule)
) WITHOUT ROWID;
CREATE INDEX rule_runs_by_rule ON rule_runs (rule, vote);
