/* Exhibits: the texts that go with a finding, as `show` and the report present them. */
#pragma once

#include "reports/diff/diff.h"
#include "reports/store.h"

typedef enum {
    EXHIBIT_PROSE,
    EXHIBIT_CODE,
    EXHIBIT_DIFF,
} ExhibitKind;

typedef struct {
    ExhibitKind kind;
    Dialect dialect;
    char *title;
    /* Only a diff has SIDE_BEFORE. */
    GBytes *texts[SIDE_COUNT];
    char *labels[SIDE_COUNT];
} Exhibit;

/* Takes the texts. The labels are for the caller to set. */
Exhibit *exhibit_new(ExhibitKind kind, Dialect dialect, const char *title, GBytes *before,
                     GBytes *after);
void exhibit_free(Exhibit *exhibit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Exhibit, exhibit_free)

/* "cell 12 (pass): llvm@19.1.7, opt 3, ...". */
char *exhibit_label(const CellRecord *cell);

/* The code of one side of a finding, as far as the database has it, or null. */
GBytes *exhibit_stored_code(Store *store, const FindingRecord *finding, const CellRecord *cell,
                            Dialect dialect);

/* A kernel's serialised Source, or null. `finding` may be null. */
GBytes *exhibit_stored_source(Store *store, const RunRecord *run, const FindingRecord *finding,
                              const char *kernel);

/* The command and log of the cell's failed build, or null. */
Exhibit *exhibit_log(Store *store, const CellRecord *cell);

/* What was attached to the finding later, such as a bisection or a reduced kernel. */
GPtrArray *exhibit_attachments(const FindingRecord *finding);

/* A heading and the text; a diff is made in this view. False if layout->line_limit cut it short. */
bool exhibit_write(Pen *pen, const Exhibit *exhibit, DiffView view, const DiffLayout *layout);

/* A text as valid UTF-8. The caller frees it. */
char *exhibit_text(GBytes *text);
