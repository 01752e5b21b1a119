#include "runtime/stats_block.h"

#include <criterion/criterion.h>
#include <string.h>

struct block {
    uint8_t bytes[512];
    size_t size;
};

// An entry with an id, the name "N" and then `rest`.
#define ADD(block, tag, id, ...)                                                                   \
    add(block, tag, id, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

static void append(struct block *block, const uint8_t *bytes, size_t size)
{
    block->size = block->size ?: 4;
    memcpy(block->bytes + block->size, bytes, size);
    block->size += size;
    memcpy(block->bytes, (uint8_t[]){0x60, 0x82, (block->size - 4) >> 8, block->size - 4}, 4);
}

static void add(struct block *block, uint8_t tag, uint8_t id, const uint8_t *rest, size_t size)
{
    append(block, (uint8_t[]){tag, 6 + size, 0x44, 1, id, 0x45, 1, 'N'}, 8);
    append(block, rest, size);
}

static struct stats decoded(const struct block *block, struct pool *pool)
{
    struct stats stats;

    cr_assert_eq(stats_from_block(block->bytes, block->size, &stats, pool), 0, "%s",
                 error_message());
    return stats;
}

Test(stats_block, reads_every_width_and_only_user_counters_as_signed)
{
    CLEANUP(pool_release) struct pool pool = {0};
    struct block block = {0};

    ADD(&block, 0x61, STAT_FULL_GCS, 0x46, 4, 0xff, 0xff, 0xff, 0xfe);
    ADD(&block, 0x61, STAT_PARTIAL_GCS, 0x46, 1, 9);
    ADD(&block, 0x62, STAT_HEAP, 0x47, 9, 0, 0, 0, 1, 0, 0, 0, 0, 0);
    ADD(&block, 0x62, STAT_CODE, 0x47, 9, 0, 0xff, 0, 0, 0, 0, 0, 0, 0);
    ADD(&block, 0x6b, STAT_USER_COUNTER, 0x46, 4, 0xff, 0xff, 0xff, 0xd6);
    ADD(&block, 0x6b, STAT_USER_COUNTER + 1, 0x46, 8, 0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0);
    ADD(&block, 0x63, STAT_GC_USER, 0x68, 7, 0x49, 1, 2, 0x4a, 2, 1, 0);

    struct stats stats = decoded(&block, &pool);
    cr_assert_eq(stats.by_id[STAT_FULL_GCS], 0xfffffffe);
    cr_assert_eq(stats.by_id[STAT_PARTIAL_GCS], 9);
    cr_assert_eq(stats.by_id[STAT_HEAP], 1LL << 40);
    cr_assert_eq(stats.by_id[STAT_CODE], UNKNOWN, "too large to be true");
    cr_assert_eq(stats.by_id[STAT_USER_COUNTER], -42);
    cr_assert_eq(stats.by_id[STAT_USER_COUNTER + 1], -(1LL << 32));
    cr_assert_eq(stats.by_id[STAT_GC_USER], 2000256000);
    cr_assert_eq(stats.by_id[STAT_STACKS], UNKNOWN);
}

Test(stats_block, skips_unknown_tags_and_passes_unknown_statistics_on)
{
    CLEANUP(pool_release) struct pool pool = {0};
    struct block block = {0};

    append(&block, (uint8_t[]){0x7f, 0x81, 0x01, 2, 0x61, 0}, 6);
    ADD(&block, 0x61, STAT_THREADS, 0x86, 1, 99, 0x46, 1, 5, 0x5e, 0);
    ADD(&block, 0x63, STAT_GC_REAL, 0x68, 8, 0x49, 1, 1, 0x5e, 0, 0x4a, 1, 0);
    ADD(&block, 0x61, 77, 0x46, 1, 6);

    struct stats stats = decoded(&block, &pool);
    cr_assert_eq(stats.by_id[STAT_THREADS], 5);
    cr_assert_eq(stats.by_id[STAT_GC_REAL], NS_PER_S);
    cr_assert_eq(stats.others.count, 1);
    cr_assert_str_eq(stats.others.items[0].name, "N");
    cr_assert_eq(stats.others.items[0].value, 6);
}

Test(stats_block, refuses_every_truncation)
{
    CLEANUP(pool_release) struct pool pool = {0};
    struct block block = {0};
    struct stats stats;

    ADD(&block, 0x61, STAT_THREADS, 0x46, 4, 0, 0, 0, 1);
    ADD(&block, 0x61, STAT_FULL_GCS, 0x46, 4, 0, 0, 0, 1);
    for (size_t size = 0; size < block.size; size++) {
        AUTO_FREE uint8_t *exact = memcpy(xcalloc(size, 1), block.bytes, size);
        cr_assert_lt(stats_from_block(exact, size, &stats, &pool), 0, "%zu bytes", size);
    }
}
