#define CHECKS_TEXT

/* What a kernel may print: these parts, with any text between two of them. Several invocations may mix their bytes. */
struct text { bool is_mixed; size_t part_count; const char *const *parts; };

/*@*/
static char heard[1 << 20];
static size_t heard_length;
static FILE *hearing;
static int own_output;

static void start_listening(void)
{
    fflush(NULL);
    if (!(hearing = tmpfile()) || (own_output = dup(1)) < 0 || dup2(fileno(hearing), 1) < 0)
        finish(TROUBLE, "cannot redirect standard output");
}

static void stop_listening(void)
{
    fflush(NULL);
    dup2(own_output, 1);
    close(own_output);
    rewind(hearing);
    heard_length = fread(heard, 1, sizeof heard, hearing);
    fclose(hearing);
}

static bool has_every_byte(const struct text *text)
{
    long spare[256] = {0};
    for (size_t i = 0; i < heard_length; i++)
        spare[(uint8_t)heard[i]]++;
    for (size_t i = 0; i < text->part_count; i++)
        for (const char *at = text->parts[i]; *at; at++)
            spare[(uint8_t)*at]--;
    for (int byte = 0; byte < 256; byte++)
        if (spare[byte] < 0 || (spare[byte] > 0 && text->part_count == 1))
            return false;
    return true;
}

static bool has_every_part(const struct text *text)
{
    const char *at = heard, *end = heard + heard_length;
    for (size_t i = 0; i < text->part_count; i++) {
        size_t length = strlen(text->parts[i]);
        if (i > 0 && i + 1 == text->part_count && (size_t)(end - at) > length)
            at = end - length;
        const char *found = memmem(at, end - at, text->parts[i], length);
        if (!found || (i == 0 && found != heard))
            return false;
        at = found + length;
    }
    return at == end;
}

static void show_text(const char *text, size_t length)
{
    putchar('"');
    for (const char *end = text + length; text < end; text++)
        printf(*text == '\n' ? "\\n" : *text >= ' ' && *text <= '~' && !strchr("\"\\", *text) ? "%c" : "\\x%02x", (uint8_t)*text);
    putchar('"');
}

static bool is_wrong_text(const struct text *text, bool report)
{
    bool is_wrong = text && !(text->is_mixed ? has_every_byte(text) : has_every_part(text));
    if (is_wrong && report) {
        printf("printed ");
        show_text(heard, heard_length);
        for (size_t i = 0; i < text->part_count; i++) {
            printf(i ? " <any> " : "\nallowed ");
            show_text(text->parts[i], strlen(text->parts[i]));
        }
        puts(text->is_mixed ? " in any order" : "");
    }
    return is_wrong;
}

