/* Bisecting over LLVM's pass executions, with -opt-bisect-limit. Under a limit of N, LLVM runs the
 * first N optional passes, in the optimiser and then the back end, and logs each by its number. */
#include <string.h>

#include "harness/hunt/bisection.h"

enum {
    FIRST_GUESS = 256,
    PASS_LIMIT = 1 << 24,
};

typedef struct {
    char text[40];
    const char *list[2];
} LimitOption;

static const char *const *limit_option(LimitOption *option, int limit)
{
    g_snprintf(option->text, sizeof option->text, "-opt-bisect-limit=%d", limit);
    option->list[0] = option->text;
    option->list[1] = nullptr;
    return option->list;
}

/* Half-optimised code can fail in another way, and that is not the failure sought. */
static bool fails_at(const Bisection *bisection, Hunt *hunt, int limit, bool *fails, GError **error)
{
    LimitOption option;
    g_auto(Attempt) attempt = {.axes = hunt->finding->failing->axes};
    bool ran =
        hunt_try(hunt, &attempt, 1, bisection->launches, limit_option(&option, limit), error);
    *fails = attempt.standing == STANDING_BAD;
    return ran;
}

static Build *build_at(const Hunt *hunt, int limit, bool emit_ir, GError **error)
{
    LimitOption option;
    const CellRecord *failing = hunt->finding->failing;
    FrontendRequest request = {failing->axes, failing->variant, emit_ir,
                               limit_option(&option, limit)};
    return build_frontend(hunt->engine.builder, hunt->job->source, &request, error);
}

static char *pass_name(const Build *build, int number)
{
    g_autofree char *mark = g_strdup_printf("BISECT: running pass (%d) ", number);
    const char *name = build->log ? strstr(build->log, mark) : nullptr;
    if (!name)
        return g_strdup_printf("number %d", number);
    name += strlen(mark);
    return g_strndup(name, strcspn(name, "\n"));
}

static char *text_of(const Build *build)
{
    return build->output ? g_strdup(g_bytes_get_data(build->output, nullptr)) : nullptr;
}

static bool keep_listings(Bisection *bisection, const Hunt *hunt, bool as_ir, GError **error)
{
    g_autoptr(Build) before = build_at(hunt, bisection->pass_number - 1, as_ir, error);
    g_autoptr(Build) after =
        before ? build_at(hunt, bisection->pass_number, as_ir, error) : nullptr;
    if (!after)
        return false;
    if (!as_ir)
        bisection->pass = pass_name(after, bisection->pass_number);
    if (!as_ir || !hash_equal(before->hash, after->hash)) {
        g_free(bisection->before);
        g_free(bisection->after);
        bisection->listing_kind = as_ir ? "ll" : "ptx";
        bisection->before = text_of(before);
        bisection->after = text_of(after);
    }
    return true;
}

bool bisection_find_pass(Bisection *bisection, Hunt *hunt, GError **error)
{
    int good = -1, bad = 0;
    for (bool fails = false;; good = bad, bad = bad ? 4 * bad : FIRST_GUESS) {
        if (bad > PASS_LIMIT)
            return true; /* the option itself hides the failure */
        if (!fails_at(bisection, hunt, bad, &fails, error))
            return false;
        if (fails)
            break;
    }
    while (bad - good > 1) {
        int middle = good + (bad - good) / 2;
        bool fails;
        if (!fails_at(bisection, hunt, middle, &fails, error))
            return false;
        *(fails ? &bad : &good) = middle;
    }
    bisection->pass_number = bad;
    return bad == 0 || (keep_listings(bisection, hunt, false, error) &&
                        keep_listings(bisection, hunt, true, error));
}
