-- Version 1 of the diffkern database; docs/database.md describes it.
-- A hash is 16 bytes, most significant first. Times are Unix times.

CREATE TABLE runs (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    started     INTEGER NOT NULL,
    seconds     REAL,
    finished    INTEGER NOT NULL DEFAULT 0,
    trimmed     INTEGER NOT NULL DEFAULT 0,
    command     TEXT,
    plan        BLOB,
    shard       INTEGER NOT NULL,
    shard_count INTEGER NOT NULL,
    -- NULL until the run's findings are first saved.
    findings    INTEGER,
    cells       INTEGER,
    passed      INTEGER,
    not_run     INTEGER
);

CREATE TABLE environment (
    run   INTEGER NOT NULL REFERENCES runs,
    key   TEXT NOT NULL,
    value TEXT,
    PRIMARY KEY (run, key)
) WITHOUT ROWID;

CREATE TABLE kernels (
    run      INTEGER NOT NULL REFERENCES runs,
    name     TEXT NOT NULL,
    position INTEGER NOT NULL,
    selector TEXT,
    source   BLOB,
    PRIMARY KEY (run, name)
) WITHOUT ROWID;

-- Each combination of axis values, once for all runs. The columns follow the order of Axis.
CREATE TABLE configs (
    id INTEGER PRIMARY KEY,
    frontend TEXT, opt TEXT, bounds TEXT, fp TEXT, host_cpu TEXT, arch TEXT,
    ptxas TEXT, ptxas_opt TEXT, "on" TEXT, variant TEXT NOT NULL
);
CREATE INDEX configs_by_value
    ON configs (frontend, opt, bounds, fp, host_cpu, arch, ptxas, ptxas_opt, "on", variant);

CREATE TABLE cells (
    id      INTEGER PRIMARY KEY,
    run     INTEGER NOT NULL REFERENCES runs,
    kernel  TEXT NOT NULL,
    config  INTEGER NOT NULL REFERENCES configs,
    seed    TEXT,
    flags   INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    stage   INTEGER NOT NULL,
    detail  TEXT,
    output  TEXT,
    ptx     BLOB,
    cubin   BLOB,
    log     BLOB,
    result  BLOB
);
CREATE INDEX cells_by_kernel ON cells (run, kernel);

-- One row for each fingerprint; '' is "none". The run columns summarise `history`.
CREATE TABLE findings (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    kernel    TEXT NOT NULL,
    blame     TEXT NOT NULL,
    family    TEXT NOT NULL,
    verdict   TEXT NOT NULL,
    output    TEXT NOT NULL,
    first_run INTEGER,
    last_run  INTEGER,
    fixed_run INTEGER,
    UNIQUE (kernel, blame, family, verdict, output)
);

-- What a run saw of a finding: it failed, or the run fixed it.
CREATE TABLE history (
    finding       INTEGER NOT NULL REFERENCES findings,
    run           INTEGER NOT NULL REFERENCES runs,
    fixed         INTEGER NOT NULL,
    failing_cells INTEGER NOT NULL DEFAULT 0,
    returned_us   INTEGER NOT NULL DEFAULT 0,
    failing       INTEGER REFERENCES cells,
    passing       INTEGER REFERENCES cells,
    mismatch      BLOB,
    summary       TEXT,
    evidence      TEXT,
    rerun         TEXT,
    experiment    TEXT,
    UNIQUE (finding, run)
);
CREATE INDEX history_by_run ON history (run);

-- The cells of each finding. `closed_run` ran the cell again, and it passed or failed alike.
CREATE TABLE failures (
    finding    INTEGER NOT NULL REFERENCES findings,
    run        INTEGER NOT NULL REFERENCES runs,
    cell       INTEGER NOT NULL REFERENCES cells,
    closed_run INTEGER,
    PRIMARY KEY (finding, run, cell)
) WITHOUT ROWID;
CREATE INDEX failures_outstanding ON failures (finding, closed_run) WHERE closed_run IS NULL;

-- Run 0 holds what was added later, and stays through all runs.
CREATE TABLE attachments (
    finding INTEGER NOT NULL REFERENCES findings,
    run     INTEGER NOT NULL,
    name    TEXT NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (finding, run, name)
) WITHOUT ROWID;

CREATE TABLE blobs (
    hash BLOB NOT NULL UNIQUE,
    zstd BLOB NOT NULL
);

CREATE VIEW results AS
    SELECT cells.id, run, kernel, frontend, opt, bounds, fp, host_cpu, arch, ptxas, ptxas_opt,
           "on", seed, variant, flags & 1 AS control, verdict, detail
    FROM cells JOIN configs ON configs.id = config;
