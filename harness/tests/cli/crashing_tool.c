/* Copies a module, but crashes on OpBitReverse: in one place if the module has the capability
 * Int16, and in another if not. SHIFT moves the code, as a new build would. */
#include <stdint.h>
#include <stdio.h>

enum { HEADER_WORDS = 5, OP_CAPABILITY = 17, OP_BIT_REVERSE = 204, INT16 = 22 };

static uint32_t words[1 << 20];
static int *volatile nowhere;

#if SHIFT
int padding(int x) { return x * x + 1; }
#endif
static void crash_narrow(void) { *nowhere = 1; }
static void crash_wide(void) { *nowhere = 2; }

int main(int argc, char **argv) {
    size_t count = fread(words, 4, sizeof words / 4, fopen(argv[1], "rb"));
    int is_narrow = 0;
    for (size_t at = HEADER_WORDS; at < count; at += words[at] >> 16) {
        uint16_t opcode = words[at];
        is_narrow |= opcode == OP_CAPABILITY && words[at + 1] == INT16;
        if (opcode == OP_BIT_REVERSE) is_narrow ? crash_narrow() : crash_wide();
    }
    return fwrite(words, 4, count, fopen(argv[2], "wb")) != count;
}
