/* The triage file: which findings are known, and under which versions and axis values. It names
 * findings by fingerprint, so it can be committed and used with any database. */
#pragma once

#include "reports/record.h"

#define TRIAGE_DEFAULT_FILE "diffkern-triage.ini"

typedef struct Triage Triage;

/* A null `path` is TRIAGE_DEFAULT_FILE, which alone may be missing. */
Triage *triage_load(const char *path, GError **error);

/* For editing: any file may be missing, and other editors wait until it is freed. */
Triage *triage_edit(const char *path, GError **error);

void triage_free(Triage *triage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Triage, triage_free)

/* Sets the state, note and link of each FindingRecord, whose history the store has set. */
void triage_apply(const Triage *triage, GPtrArray *findings);

/* Adds the values under which the finding fails to its entry. A null note or link is kept. */
void triage_mark(Triage *triage, const FindingRecord *finding, const char *note, const char *link);

/* False if the finding had no entry. */
bool triage_forget(Triage *triage, const FindingRecord *finding);

/* Keeps the file's comments. */
bool triage_save(const Triage *triage, GError **error);
