// Described structs to and from JSON.
#pragma once

#include "record/record.h"
#include "record/schema.h"

#include <json.h>

#define JSON_ONE_LINE (JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)

DEFINE_CLEANUP(json_object *, json_object_put)
#define AUTO_JSON CLEANUP(json_object_put_pointer)

// The JSON for one field of `object`; NULL, which is JSON's null, if it is unknown.
json_object *field_to_json(const struct field *field, const void *object);

void schema_add_to_json(const struct field *fields, const void *object, json_object *target);

// Fills a cleared `object`, skipping keys and choices that it does not know, and fails on a
// value of the wrong type. Texts are made printable. They and the lists belong to `pool`.
int schema_from_json(const struct field *fields, json_object *source, void *object,
                     struct pool *pool);

json_object *record_to_json(const struct record *record);

// Returns 1, or 0 for a record type that is not known.
int record_from_json(json_object *source, struct record *record, struct pool *pool);
