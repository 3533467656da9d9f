#define _GNU_SOURCE
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ALLOWED = 0, FAULT = 1, SKIPPED = 77, TROUBLE = 99 };
enum { SECONDS_PER_STEP = 60, ROUNDS_OF_A_RACE = 20 };

/* For a device that compiles and runs nothing. */
#ifndef COMPILE_ONLY
#define COMPILE_ONLY 0
#endif

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

struct buffer { const char *name; void *bytes; size_t length; };
struct constant { uint32_t id, size; uint64_t bits; };

/* What a dispatch may store in `count` scalars in a row: the `width` bits from bit `shift` up lie
 * between `low` and `high`. Rows with one place are alternatives. Other bytes keep their value. */
struct rule { int buffer; size_t offset, count; int bytes, shift, width; uint64_t low, high; };

/* No formula ties invocations to lanes, so there are results for each usual way to fill subgroups. */
enum filling { LINEAR, ROWS, QUADS };
struct mapping { uint32_t size; enum filling filling; };
struct results {
    size_t mapping_count;
    const struct mapping *mappings;
    size_t rule_count;
    const struct rule *rules;
    size_t location_count;
    const struct location *locations;
    const struct text *text;
};

struct dispatch;
struct step {
    const struct dispatch *dispatch; /* If null, `from` is copied to `to`. */
    int from, to;
    size_t result_count;
    const struct results *results;
    /* Results that a device gave, and that no legal order of the atomics explains. */
    const struct results *refuted;
    /* Each invocation's subgroup, lane and subgroup size, which a `probe` may have to find first. */
    int lane_buffer;
    size_t lane_offset, lane_count;
    const struct dispatch *probe;
};

/* A driver's exit handlers are not under test, so they do not run. */
__attribute__((noreturn, format(printf, 2, 3))) static void finish(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs(status == ALLOWED ? "pass: " : status == FAULT ? "FAULT: " : status == SKIPPED ? "skip: " : "error: ", stdout);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    fflush(NULL);
    _exit(status);
}

static uint64_t load(const void *bytes, size_t offset, int size)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)bytes + offset, size);
    return bits;
}

/*@*/
/* Counts the scalars and bytes that break the rules. */
static size_t count_wrong(const struct results *results, uint8_t *const before[], bool report)
{
    size_t wrong = 0;
    const struct rule *rule = results->rules, *end = rule + results->rule_count;
    for (int index = 0; index < (int)COUNT(buffers); index++) {
        const struct buffer *buffer = &buffers[index];
        for (size_t offset = 0;;) {
            bool is_last = rule == end || rule->buffer != index;
            for (; offset < (is_last ? buffer->length : rule->offset); offset++) {
                uint8_t now = load(buffer->bytes, offset, 1), was = before[index][offset];
                if (now != was && wrong++ < 16 && report)
                    printf("%s, byte %zu: 0x%02x was overwritten with 0x%02x\n", buffer->name, offset, was, now);
            }
            if (is_last)
                break;
            const struct rule *first = rule;
            while (rule < end && rule->buffer == index && rule->offset == first->offset && rule->shift == first->shift)
                rule++;
            for (offset = first->offset; offset < first->offset + first->count * first->bytes; offset += first->bytes) {
                uint64_t bits = load(buffer->bytes, offset, first->bytes) >> first->shift & UINT64_MAX >> (64 - first->width);
                const struct rule *each = first;
                while (each < rule && (bits < each->low || bits > each->high))
                    each++;
                if (each < rule || wrong++ >= 16 || !report)
                    continue;
                printf("%s, byte %zu: got 0x%" PRIx64 ", allowed", buffer->name, offset + first->shift / 8, bits);
                for (each = first; each < rule; each++) {
                    printf(" 0x%" PRIx64, each->low);
                    if (each->high != each->low)
                        printf("..0x%" PRIx64, each->high);
                }
                putchar('\n');
            }
        }
    }
#ifdef CHECKS_ATOMICS
    wrong += count_illegal(results, report);
#endif
#ifdef CHECKS_TEXT
    wrong += is_wrong_text(results->text, report);
#endif
    return wrong;
}

static uint32_t place_of(struct mapping mapping, uint32_t index, uint32_t width)
{
    uint32_t x = index % width, row = index / width;
    if (mapping.filling == ROWS)
        return row * ((width + mapping.size - 1) / mapping.size * mapping.size) + x;
    if (mapping.filling == QUADS)
        return (row / 2 * (width / 2) + x / 2) * 4 + row % 2 * 2 + x % 2;
    return index;
}

static uint32_t lane_word(const struct step *step, size_t invocation, int word)
{
    return load(buffers[step->lane_buffer].bytes, step->lane_offset + (invocation * 3 + word) * 4, 4);
}

static bool has_lanes(const struct step *step, const struct results *results)
{
    const uint32_t *local = step->dispatch->local, group_size = local[0] * local[1] * local[2];
    for (size_t m = 0; m < results->mapping_count; m++) {
        uint32_t size = results->mappings[m].size;
        bool same = true;
        for (size_t i = 0; i < step->lane_count; i++) {
            uint32_t place = place_of(results->mappings[m], i % group_size, local[0]);
            same &= lane_word(step, i, 0) == place / size && lane_word(step, i, 1) == place % size && lane_word(step, i, 2) == size;
        }
        if (same)
            return true;
    }
    return results->mapping_count == 0;
}

static void check_lanes(const struct step *step)
{
    const uint32_t *local = step->dispatch->local, group_size = local[0] * local[1] * local[2];
    for (size_t i = 0; i < step->lane_count; i++) {
        uint32_t subgroup = lane_word(step, i, 0), lane = lane_word(step, i, 1), size = lane_word(step, i, 2);
        if (lane >= size || subgroup >= group_size || !may_have_size(step->dispatch, size))
            finish(FAULT, "invocation %zu is lane %u of subgroup %u, whose size is %u", i, lane, subgroup, size);
        if (must_be_packed(step->dispatch, size) && subgroup * size + lane >= group_size)
            finish(FAULT, "invocation %zu is lane %u of subgroup %u, so an earlier subgroup is not full", i, lane, subgroup);
        for (size_t other = i - i % group_size; other < i; other++)
            if (lane_word(step, other, 0) == subgroup && lane_word(step, other, 1) == lane)
                finish(FAULT, "invocations %zu and %zu are both lane %u of subgroup %u", other, i, lane, subgroup);
    }
}

static void check(const struct step *step, uint8_t *const before[])
{
    const struct results *chosen = NULL;
    check_lanes(step);
    for (const struct results *each = step->results; each < step->results + step->result_count; each++) {
        if (has_lanes(step, each))
            chosen = each;
        /* A device may pick one size for the probe and another for the shader. */
        for (size_t m = 0; step->probe && m < each->mapping_count; m++) {
            uint32_t size = each->mappings[m].size;
            if (size != lane_word(step, 0, 2) && may_pick_size(step->dispatch, size) && !count_wrong(each, before, false))
                return;
        }
    }
    if (!chosen)
        finish(SKIPPED, "this program has no results for the way that the device fills subgroups");
    size_t wrong = count_wrong(chosen, before, true);
    if (wrong)
        finish(FAULT, "%zu wrong value%s", wrong, wrong == 1 ? "" : "s");
    if (step->refuted && !count_wrong(step->refuted, before, false))
        finish(FAULT, "these are the very results of the report, which no legal order of the atomics explains");
}

static void on_exit_call(void)
{
    finish(FAULT, "the driver ended the program");
}

static bool is_debugged(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    int tracer = 0;
    for (char line[256]; status && fgets(line, sizeof line, status);)
        sscanf(line, "TracerPid: %d", &tracer);
    if (status)
        fclose(status);
    return tracer != 0;
}

/* Returns in a child, and waits for it. A handler would miss a crash in a thread that blocks signals. */
static void watch_for_crashes(void)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return;
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        finish(TROUBLE, "cannot run a child process");
    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    switch (WTERMSIG(status)) {
    case SIGALRM:
        finish(FAULT, "the driver did not finish");
    case SIGSEGV: case SIGBUS: case SIGILL: case SIGFPE: case SIGABRT: case SIGTRAP:
        finish(FAULT, "the driver crashed");
    default:
        finish(TROUBLE, "stopped by signal %d", WTERMSIG(status));
    }
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    setenv("MESA_SHADER_CACHE_DISABLE", "true", 0);
    if (!is_debugged())
        watch_for_crashes();
    open_device(argc > 1 ? argv[1] : "");
    atexit(on_exit_call);
    uint8_t *before[COUNT(buffers)];
    for (size_t i = 0; i < COUNT(buffers); i++)
        if (!(before[i] = malloc(buffers[i].length + 1)))
            finish(TROUBLE, "out of memory");
    for (const struct step *step = steps; step < steps + COUNT(steps); step++) {
        alarm(SECONDS_PER_STEP);
        if (!step->dispatch) {
            memmove(buffers[step->to].bytes, buffers[step->from].bytes, buffers[step->to].length);
            continue;
        }
        if (step->probe)
            run(step->probe);
        for (size_t i = 0; i < COUNT(buffers); i++)
            memcpy(before[i], buffers[i].bytes, buffers[i].length);
        /* A race may take several tries to go wrong. */
        int rounds = step->refuted || step->results->location_count ? ROUNDS_OF_A_RACE : 1;
        while (rounds--) {
            alarm(SECONDS_PER_STEP);
            for (size_t i = 0; i < COUNT(buffers); i++)
                memcpy(buffers[i].bytes, before[i], buffers[i].length);
            run(step->dispatch);
            if (COMPILE_ONLY)
                break;
            check(step, before);
        }
    }
    if (steps->refuted && !steps->results->location_count)
        finish(ALLOWED, "the results of the report did not come back; `spirv-assay run` can judge those that did");
    finish(ALLOWED, COMPILE_ONLY ? "it compiled" : "every result is allowed");
}
