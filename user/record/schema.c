#include "record/schema.h"

#include "base/units.h"

void schema_clear(const struct field *fields, void *object)
{
    FOR_EACH_FIELD (field, fields) {
        void *value = field_address(field, object);
        switch (field->type) {
        case FIELD_TEXT:
            *(const char **)value = NULL;
            break;
        case FIELD_OBJECT:
        case FIELD_INLINE:
            schema_clear(field->fields, value);
            break;
        case FIELD_ARRAY:
            for (size_t i = 0; i < field->size; i++)
                ((int64_t *)value)[i] = UNKNOWN;
            break;
        case FIELD_LIST:
        case FIELD_OTHERS:
            *(any_list *)value = (any_list){0};
            break;
        default:
            *(int64_t *)value = UNKNOWN;
        }
    }
}

bool field_is_known(const struct field *field, const void *object)
{
    const void *value = field_address(field, object);

    switch (field->type) {
    case FIELD_TEXT:
        return *(const char *const *)value;
    case FIELD_OBJECT:
    case FIELD_INLINE:
        FOR_EACH_FIELD (inner, field->fields)
            if (field_is_known(inner, value))
                return true;
        return false;
    case FIELD_ARRAY:
        for (size_t i = 0; i < field->size; i++)
            if (known(((const int64_t *)value)[i]))
                return true;
        return false;
    case FIELD_LIST:
    case FIELD_OTHERS:
        return ((const any_list *)value)->count;
    default:
        return known(*(const int64_t *)value);
    }
}
