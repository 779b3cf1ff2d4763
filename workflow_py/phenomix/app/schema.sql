-- Format 1 of study.sqlite. A change needs a new format and a migration in store.py. Times are UTC, in ISO 8601.

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);  -- Each value is JSON.

-- Training charts that the model has picked and nobody has seen yet.
CREATE TABLE queue (place INTEGER PRIMARY KEY, patient_id TEXT NOT NULL UNIQUE, design TEXT NOT NULL, fit INTEGER);

-- Training charts that have been shown, and the whole validation sample, in order.
CREATE TABLE charts (
    id INTEGER PRIMARY KEY,
    patient_id TEXT NOT NULL,
    phase TEXT NOT NULL CHECK (phase IN ('training', 'validation')),
    design TEXT NOT NULL,  -- How it was drawn.
    fit INTEGER,           -- The fit that drew it, if any did.
    UNIQUE (phase, patient_id)
);

-- The chart on each reviewer's screen. `since` is in seconds from 1970.
CREATE TABLE claims (reviewer TEXT PRIMARY KEY, chart INTEGER NOT NULL REFERENCES charts, since REAL NOT NULL);

-- No answer is ever deleted. One that is taken back gets the time of that in `undone`.
CREATE TABLE answers (
    id INTEGER PRIMARY KEY,
    chart INTEGER NOT NULL REFERENCES charts,
    reviewer TEXT NOT NULL,
    answer TEXT NOT NULL CHECK (answer IN ('yes', 'no', 'unsure')),
    onset TEXT NOT NULL,
    comment TEXT NOT NULL,
    seconds REAL NOT NULL,
    settles INTEGER NOT NULL,  -- 1 if it settles a disagreement.
    time TEXT NOT NULL,
    undone TEXT
);

-- `summary` is JSON, and `scores` are little-endian float32, of the patients that the stopping rule watches.
CREATE TABLE fits (id INTEGER PRIMARY KEY, labels INTEGER NOT NULL, summary TEXT NOT NULL, scores BLOB NOT NULL);
