#include "record/reader.h"

#include "base/text.h"
#include "record/fields.h"
#include "record/json.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define READ_SIZE (128 << 10)
// 36 years in nanoseconds. It leaves room to add a few values without overflow.
#define VALUE_LIMIT (1LL << 60)

struct reader {
    char *name, *warning;
    gzFile file;
    json_tokener *tokener;
    struct pool pool;
    char *buffer; // [start, end) is read and not yet used
    size_t capacity, start, end, line_number, record_count;
    bool at_end, gzip_cut_off;
};

struct line {
    char *text;
    size_t size;
    bool whole; // it ends in a newline
};

int reader_open(const char *path, struct reader **result)
{
    bool is_stdin = strcmp(path, "-") == 0;
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return fail("cannot open %s: %m", path);

    struct reader *reader = xcalloc(1, sizeof *reader);
    reader->name = xstrdup(is_stdin ? "standard input" : path);
    reader->file = must_allocate(gzdopen(fd, "r"));
    reader->tokener = must_allocate(json_tokener_new());
    reader->buffer = xcalloc(reader->capacity = 1, 1);
    json_tokener_set_flags(reader->tokener, JSON_TOKENER_STRICT);
    *result = reader;
    return 0;
}

void reader_close(struct reader *reader)
{
    if (!reader)
        return;
    gzclose(reader->file);
    json_tokener_free(reader->tokener);
    pool_release(&reader->pool);
    free(reader->buffer);
    free(reader->warning);
    free(reader->name);
    free(reader);
}

const char *reader_warning(const struct reader *reader)
{
    return reader->warning;
}

static int read_more(struct reader *reader)
{
    if (reader->start) {
        reader->end -= reader->start;
        memmove(reader->buffer, reader->buffer + reader->start, reader->end);
        reader->start = 0;
    }

    if (reader->end + READ_SIZE >= reader->capacity) {
        reader->capacity = 2 * reader->end + READ_SIZE + 1;
        reader->buffer = must_allocate(realloc(reader->buffer, reader->capacity));
    }

    int size = gzread(reader->file, reader->buffer + reader->end, READ_SIZE), status;
    if (size > 0) {
        reader->end += size;
        return 0;
    }
    gzerror(reader->file, &status);
    if (status == Z_ERRNO)
        return fail("cannot read it: %m");
    if (status != Z_OK && status != Z_BUF_ERROR)
        return fail("the gzip data is damaged here or soon after");
    reader->gzip_cut_off = status == Z_BUF_ERROR;
    reader->at_end = true;
    return 0;
}

static int next_line(struct reader *reader, struct line *line)
{
    reader->line_number++;
    for (size_t searched = 0;;) {
        char *text = reader->buffer + reader->start;
        size_t held = reader->end - reader->start;
        char *newline = memchr(text + searched, '\n', held - searched);
        size_t size = newline ? (size_t)(newline - text) : held;

        if (size > READER_LINE_LIMIT)
            return fail("the line is longer than %s, which no record is",
                        format_bytes(READER_LINE_LIMIT).text);
        if (newline || reader->at_end) {
            text[size] = '\0';
            reader->start += size + (newline != NULL);
            *line = (struct line){text, size, newline != NULL};
            return newline || size;
        }
        searched = held;
        if (read_more(reader) < 0)
            return -1;
    }
}

static int check_format(json_object *json)
{
    const char *type = json_object_get_string(json_object_object_get(json, "type"));

    if (!type || strcmp(type, record_schemas[RECORD_HEADER].name) != 0)
        return 0;

    int64_t format = json_object_get_int64(json_object_object_get(json, "format"));
    const char *version = json_object_get_string(json_object_object_get(json, "version"));
    if (format > RECORD_FORMAT)
        return fail("the recording has format %" PRId64 " and this program reads format %d: use "
                    "polystat-bpf %.40s, which wrote it, or a later one",
                    format, RECORD_FORMAT, version ?: "of the version");
    return format < 1 ? fail("the header has no 'format'") : 0;
}

static int check_range(const struct field *fields, const void *object)
{
    FOR_EACH_FIELD (field, fields) {
        const int64_t *value = field_address(field, object);
        if (field->type == FIELD_OBJECT || field->type == FIELD_INLINE) {
            if (field->fields != stats_fields && check_range(field->fields, value) < 0)
                return -1;
        } else if (field->type == FIELD_INTEGER && known(*value) && llabs(*value) > VALUE_LIMIT) {
            return fail("'%s' is too large to be a measurement", field->name);
        }
    }
    return 0;
}

static int check_record(const struct record *record)
{
    const char *type = record_schemas[record->type].name;

    if (!known(record->time_us))
        return fail("the %s record has no 'time'", type);
    if (!known(record->pid) && record->type != RECORD_HEADER && record->type != RECORD_LOSS)
        return fail("the %s record has no 'pid'", type);
    if (record->type == RECORD_PAUSE && record->pause.duration_ns < 0)
        return fail("the pause record has no 'duration_ns', or a negative one");
    // A limit on memory may be any number.
    if (record->type == RECORD_PROCESS)
        return 0;
    return check_range(record_schemas[record->type].fields, record);
}

// Returns 1, or 0 for a line that holds nothing for us.
static int parse_line(struct reader *reader, struct line line, struct record *record)
{
    size_t skip = text_starts_with(line.text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

    skip += strspn(line.text + skip, " \t\r");
    if (skip == line.size)
        return 0;

    json_tokener_reset(reader->tokener);
    AUTO_JSON json_object *json =
        json_tokener_parse_ex(reader->tokener, line.text + skip, line.size - skip + 1);
    if (!json && !line.whole && reader->record_count) {
        reader->warning = xformat("The recording is cut off in line %zu, which is left out.",
                                  reader->line_number);
        return 0;
    }
    if (!json || json_tokener_get_parse_end(reader->tokener) < line.size - skip)
        return fail("not a JSON record (%s); %s",
                    json ? "a NUL byte"
                         : json_tokener_error_desc(json_tokener_get_error(reader->tokener)),
                    reader->record_count
                        ? "delete the line to read the rest"
                        : "a recording is the UTF-8 file that 'polystat-bpf -o FILE' writes");
    if (check_format(json) < 0)
        return -1;

    int result = record_from_json(json, record, &reader->pool);
    return result > 0 && check_record(record) < 0 ? -1 : result;
}

int reader_next(struct reader *reader, struct record *record)
{
    struct line line;
    int result;

    pool_release(&reader->pool);
    while ((result = next_line(reader, &line)) > 0 && !(result = parse_line(reader, line, record)))
        ;
    if (result < 0)
        return fail("%s, line %zu: %s", reader->name, reader->line_number, error_message());
    reader->record_count += result;
    if (!reader->record_count)
        return fail("%s holds no records; make a recording with 'polystat-bpf -o FILE'",
                    reader->name);
    if (!result && reader->gzip_cut_off && !reader->warning)
        reader->warning = xstrdup("The recording is cut off: its gzip data ends early.");
    return result;
}
