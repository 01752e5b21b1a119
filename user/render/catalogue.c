#include "render/catalogue.h"

#include "render/caveats.h"

#define VIEW(name) extern const struct view name##_view;
#include "render/views.def"
#undef VIEW
#define EXPORT(name) extern const struct export_format name##_export;
#include "render/exports.def"
#undef EXPORT

#define VIEW(name) &name##_view,
const struct view *const views[] = {
#include "render/views.def"
    NULL,
};
#undef VIEW

#define EXPORT(name) &name##_export,
const struct export_format *const export_formats[] = {
#include "render/exports.def"
    NULL,
};
#undef EXPORT

#define VIEW(name) #name,
#define EXPORT(name) #name,
const char *const view_names[] = {
#include "render/views.def"
    NULL,
};

const char *const export_names[] = {
#include "render/exports.def"
    NULL,
};

// Consumers that read one recording together.
struct reading {
    struct run run;
    struct view_request request;
    size_t count;
    const struct consumer *consumers[COUNT_OF(views)];
    struct run_listener listeners[COUNT_OF(views)];
};

static void release_reading(struct reading *reading)
{
    for (size_t i = 0; i < reading->count; i++) {
        if (reading->consumers[i]->release)
            reading->consumers[i]->release(reading->listeners[i].context);
        free(reading->listeners[i].context);
    }
    run_release(&reading->run);
}

static int add_consumer(struct reading *reading, const struct consumer *consumer)
{
    void *state = xcalloc(1, consumer->state_size);

    reading->consumers[reading->count] = consumer;
    reading->listeners[reading->count++] = (struct run_listener){consumer->add, state};
    return consumer->start ? consumer->start(state, &reading->request) : 0;
}

static int read_recording(struct reading *reading, const struct job *job)
{
    return run_read(&reading->run, job->path, job->filter, reading->listeners, reading->count);
}

static void repeat_warnings(struct display *display)
{
    FOR_EACH (block, display->blocks)
        if ((*block)->tone == TONE_WARNING)
            notice("warning: %s", (*block)->text);
}

int write_report(const struct job *job, const struct view *only, enum display_format format)
{
    bool whole_page = !only && format == DISPLAY_HTML;
    const struct view *const *shown =
        whole_page ? views : (const struct view *[]){only ?: views[0], NULL};
    CLEANUP(release_reading)
    struct reading reading = {
        .request = {&reading.run, job->limit, whole_page, .pictures = format == DISPLAY_HTML,
                    .for_scripts = format == DISPLAY_JSON || format == DISPLAY_XML}};
    AUTO_DISPLAY struct display display = {.name = shown[0]->consumer.name};

    for (size_t i = 0; shown[i]; i++)
        if (add_consumer(&reading, &shown[i]->consumer) < 0)
            return -1;
    if (read_recording(&reading, job) < 0)
        return -1;
    if (reading.run.cut_off)
        notice("warning: %s", reading.run.cut_off);

    display.subject = describe_subject(&reading.run, &display);
    show_caveats(&reading.run, &display);
    for (size_t i = 0; shown[i]; i++) {
        void *state = reading.listeners[i].context;
        if (whole_page && shown[i]->has_data && !shown[i]->has_data(state, &reading.request))
            continue;
        if (shown[i]->show(state, &reading.request, &display) < 0)
            return -1;
    }

    FILE *out = job->open_output();
    return out ? display_render(&display, format, out) : -1;
}

int write_export(const struct job *job, const struct export_format *format)
{
    CLEANUP(release_reading)
    struct reading reading = {.request = {&reading.run, .limit = job->limit}};
    AUTO_DISPLAY struct display caveats = {0};

    if (add_consumer(&reading, &format->consumer) < 0 || read_recording(&reading, job) < 0)
        return -1;
    show_caveats(&reading.run, &caveats);
    repeat_warnings(&caveats);

    FILE *out = reading.request.out = job->open_output();
    if (!out || format->finish(reading.listeners[0].context, &reading.request) < 0)
        return -1;
    return fflush(out) != 0 || ferror(out) ? fail("cannot write the export: %m") : 0;
}
