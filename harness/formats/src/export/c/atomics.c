#define CHECKS_ATOMICS

/* Nothing known, a constant, or what the device leaves in a buffer at an offset. */
struct value { enum { UNKNOWN, CONSTANT, RECORDED } kind; uint64_t bits_or_offset; int buffer; };
#define ANY {UNKNOWN}
#define IS(bits) {CONSTANT, bits}
#define AT(buffer, offset) {RECORDED, offset, buffer}

enum opcode {
    OpAtomicLoad, OpAtomicStore, OpAtomicExchange, OpAtomicCompareExchange, OpAtomicCompareExchangeWeak,
    OpAtomicIIncrement, OpAtomicIDecrement, OpAtomicIAdd, OpAtomicISub, OpAtomicSMin, OpAtomicUMin, OpAtomicSMax,
    OpAtomicUMax, OpAtomicAnd, OpAtomicOr, OpAtomicXor, OpAtomicFAddEXT, OpAtomicFMinEXT, OpAtomicFMaxEXT,
};

/* It happens after all of an earlier phase, and after the one that it `follows` in its invocation. */
struct atomic { enum opcode op; int phase, follows; struct value result, operand, comparator; };
/* The atomics on one location have a single order, in which each reads what the one before it left. */
struct location { const char *name; int bytes; bool is_float; struct value start, end; int count; const struct atomic *atomics; };

/*@*/
/* Floats are widened to doubles, and have one zero. */
struct number { bool is_known; union { uint64_t bits; double real; }; };
static const struct number unknown = {false};

static uint64_t bits_of(const struct location *at, struct value value)
{
    return value.kind == RECORDED ? load(buffers[value.buffer].bytes, value.bits_or_offset, at->bytes) : value.bits_or_offset;
}

static int fraction_bits(const struct location *at)
{
    return at->bytes == 2 ? 10 : at->bytes == 4 ? 23 : 52;
}

static struct number number_of(const struct location *at, struct value value)
{
    uint64_t bits = bits_of(at, value), sign = UINT64_C(1) << (at->bytes * 8 - 1), size = bits & ~sign;
    if (at->is_float) {
        uint64_t bias = (sign >> fraction_bits(at)) / 2 - 1;
        bits = size ? (uint64_t)(bits != size) << 63 | ((size << (52 - fraction_bits(at))) + ((1023 - bias) << 52)) : 0;
    }
    return (struct number){value.kind != UNKNOWN, {bits}};
}

static bool same(struct number a, struct number b)
{
    return a.is_known && b.is_known && a.bits == b.bits;
}

static bool differ(struct number a, struct number b)
{
    return a.is_known && b.is_known && a.bits != b.bits;
}

/* Sums of small whole numbers are the same under any rounding. */
static bool is_small_and_whole(const struct location *at, double real)
{
    double most = UINT64_C(1) << fraction_bits(at);
    return -most <= real && real <= most && real == (int64_t)real;
}

/* What an atomic leaves where it finds `old`. */
static struct number update(const struct location *at, const struct atomic *atomic, struct number old)
{
    struct number operand = number_of(at, atomic->operand), comparator = number_of(at, atomic->comparator);
    uint64_t a = old.bits, b = operand.bits, sign = UINT64_C(1) << (at->bytes * 8 - 1), mask = sign * 2 - 1;
    bool is_known = old.is_known && operand.is_known;
    switch (atomic->op) {
    case OpAtomicLoad: return old;
    case OpAtomicStore: case OpAtomicExchange: return operand;
    case OpAtomicCompareExchange: case OpAtomicCompareExchangeWeak:
        return same(old, comparator) ? operand : differ(old, comparator) ? old : unknown;
    case OpAtomicIIncrement: return (struct number){old.is_known, {(a + 1) & mask}};
    case OpAtomicIDecrement: return (struct number){old.is_known, {(a - 1) & mask}};
    case OpAtomicIAdd: return (struct number){is_known, {(a + b) & mask}};
    case OpAtomicISub: return (struct number){is_known, {(a - b) & mask}};
    case OpAtomicAnd: return (struct number){is_known, {a & b}};
    case OpAtomicOr: return (struct number){is_known, {a | b}};
    case OpAtomicXor: return (struct number){is_known, {a ^ b}};
    case OpAtomicUMin: return (struct number){is_known, {a < b ? a : b}};
    case OpAtomicUMax: return (struct number){is_known, {a > b ? a : b}};
    case OpAtomicSMin: return (struct number){is_known, {(a ^ sign) < (b ^ sign) ? a : b}};
    case OpAtomicSMax: return (struct number){is_known, {(a ^ sign) > (b ^ sign) ? a : b}};
    case OpAtomicFMinEXT: return (struct number){is_known, {old.real < operand.real ? a : b}};
    case OpAtomicFMaxEXT: return (struct number){is_known, {old.real > operand.real ? a : b}};
    case OpAtomicFAddEXT:
        is_known &= is_small_and_whole(at, old.real) && is_small_and_whole(at, operand.real);
        return (struct number){is_known, .real = old.real + operand.real};
    }
    return unknown;
}

#define BROKEN(format, ...) (report ? printf("%s: " format "\n", at->name, __VA_ARGS__) : 0, true)

/* Each value that is read was written, and no write is replaced twice. This needs every write to be known. */
static bool fails_to_add_up(const struct location *at, bool report)
{
    struct number read[at->count + 1], left[at->count], start = number_of(at, at->start);
    bool is_known = start.is_known;
    for (int i = 0; i < at->count; i++) {
        read[i] = number_of(at, at->atomics[i].result);
        left[i] = update(at, &at->atomics[i], read[i]);
        is_known &= left[i].is_known;
    }
    read[at->count] = number_of(at, at->end);
    for (int i = 0; is_known && i <= at->count; i++) {
        int written = same(start, read[i]), replaced = 0;
        for (int other = 0; other < at->count; other++) {
            if (!same(read[other], left[other])) {
                written += same(left[other], read[i]);
                replaced += same(read[other], read[i]);
            }
        }
        if (i == at->count)
            return read[i].is_known && written <= replaced &&
                BROKEN("a lost update: it ends as 0x%" PRIx64 ", which is not what the last atomic left", bits_of(at, at->end));
        uint64_t bits = bits_of(at, at->atomics[i].result);
        if (read[i].is_known && !written)
            return BROKEN("the record of an atomic's result holds 0x%" PRIx64 ", a value that nothing wrote", bits);
        if (replaced > written)
            return BROKEN("a repeated ticket: %d atomics replaced 0x%" PRIx64 ", and only %d could find it", replaced, bits, written);
    }
    return false;
}

struct search { const struct location *at; struct number end; bool *is_done; long budget; };

/* Whether the atomics that are left have an order from `now` to the end. Past its budget it takes it that they do. */
static bool has_order(struct search *search, struct number now)
{
    const struct location *at = search->at;
    int first = 0;
    while (first < at->count && search->is_done[first])
        first++;
    if (first == at->count)
        return !differ(now, search->end);
    if ((search->budget -= at->count) < 0)
        return true;
    /* One that finds what is there and leaves it can go at once, so nothing else needs trying. */
    for (int changes = 0; changes < 2; changes++) {
        for (int i = first; i < at->count && at->atomics[i].phase == at->atomics[first].phase; i++) {
            const struct atomic *atomic = &at->atomics[i];
            if (search->is_done[i] || (atomic->follows >= 0 && !search->is_done[atomic->follows]))
                continue;
            struct number read = number_of(at, atomic->result), next = update(at, atomic, now);
            if (changes ? differ(read, now) : !(same(read, now) && same(next, now)))
                continue;
            search->is_done[i] = true;
            bool is_found = has_order(search, next);
            search->is_done[i] = false;
            if (is_found || !changes)
                return is_found;
        }
    }
    return false;
}

static bool is_illegal(const struct location *at, long budget, bool report)
{
    if (fails_to_add_up(at, report))
        return true;
    bool is_done[at->count];
    struct search search = {at, number_of(at, at->end), memset(is_done, 0, sizeof is_done), budget};
    if (has_order(&search, number_of(at, at->start)))
        return false;
    search.end = unknown;
    search.budget = budget;
    if (has_order(&search, number_of(at, at->start)))
        return BROKEN("a lost update: it ends as 0x%" PRIx64 ", which no order of its atomics leaves", bits_of(at, at->end));
    return BROKEN("no order of its %d atomics explains what they returned", at->count);
}

static size_t count_illegal(const struct results *results, bool report)
{
    enum { STEPS_OF_SEARCH = 1 << 22 };
    size_t illegal = 0;
    for (size_t i = 0; i < results->location_count; i++)
        illegal += is_illegal(&results->locations[i], STEPS_OF_SEARCH / results->location_count, report && illegal < 16);
    return illegal;
}
