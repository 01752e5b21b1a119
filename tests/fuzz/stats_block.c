// Seeds: tests/stats-blocks/*.ber
#include "runtime/stats_block.h"
#include "record/fields.h"
#include "record/json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(pool_release) struct pool pool = {0};
    AUTO_JSON json_object *json = json_object_new_object();
    struct stats stats;

    if (stats_from_block(data, size, &stats, &pool) == 0)
        schema_add_to_json(stats_fields, &stats, json);
    return 0;
}
