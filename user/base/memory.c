#include "base/memory.h"

#include <stdarg.h>
#include <string.h>

void *must_allocate(void *result)
{
    if (!result) {
        fputs("polystat-bpf: out of memory\n", stderr);
        exit(EXIT_ERROR);
    }
    return result;
}

void *xcalloc(size_t count, size_t size)
{
    return must_allocate(calloc(count ?: 1, size ?: 1));
}

char *xstrdup(const char *text)
{
    return text ? must_allocate(strdup(text)) : NULL;
}

char *xformat(const char *format, ...)
{
    char *text;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return must_allocate(length < 0 ? NULL : text);
}

void *list_make_room(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (count >= *capacity) {
        *capacity = MAX(8, count * 2);
        items = must_allocate(reallocarray(items, *capacity, item_size));
    }
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}

void *pool_keep(struct pool *pool, void *block)
{
    *LIST_ADD(pool->blocks) = block;
    return block;
}

void pool_release(struct pool *pool)
{
    FOR_EACH (block, pool->blocks)
        free(*block);
    free(pool->blocks.items);
    *pool = (struct pool){0};
}
